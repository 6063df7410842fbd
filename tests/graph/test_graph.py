"""The chains, grids, maxima and counts of data/chains.json, and the structural rules."""

import json

import numpy as np
import pytest

import dfg
from dfg import Normal
from tests.problems import DATA

SPEC = json.loads((DATA / "chains.json").read_bytes())


def cases(*models):
    chosen = [case for case in SPEC["cases"] if case["model"] in models]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


def check(setup, block, **found):
    compared = found.keys() & block.keys()
    assert compared
    rtol, atol = (1e-3, 1e-3) if setup.single else (block["rtol"], block["atol"])
    for name in compared:
        np.testing.assert_allclose(np.ravel(found[name]), np.ravel(block[name]), rtol, atol)


def gaussian_model(g, model, shape, m0, v0, v=None, w=None, **_):
    x, base = g.real("x", shape), Normal(m0, variance=v0)
    if model == "backward_walk":
        g.define(x[-1], base)
        g.define(x[:-1], Normal(x[1:], variance=v))
    elif model == "second_order":
        g.define(x[0], base)
        g.define(x[1:][:1], Normal(x[:-1][:1], variance=v))
        g.define(x[2:], Normal(x[1:-1] + x[:-2], variance=v))
    elif model == "constraint_walk":
        g.define(x, base)
        g.constrain(x[1:] - x[:-1], Normal(0, variance=w))
    elif model == "jagged":
        g.define(x.unpaired(offset=(1, 0)), base)
        below, above = x.pairs(offset=(1, 0))
        g.define(below, Normal(above, variance=v))
    else:
        g.define(x[0], base)
        g.define(x[1:], Normal(x[:-1], variance=v))
    if model in ("grid", "grid8", "jagged"):
        g.constrain(x[:, 1:] - x[:, :-1], Normal(0, variance=w))
    if model == "grid" and len(shape) == 3:
        g.constrain(x[..., 1:] - x[..., :-1], Normal(0, variance=w))
    if model == "grid8":
        g.constrain(x[1:, 1:] - x[:-1, :-1], Normal(0, variance=w))
        g.constrain(x[1:, :-1] - x[:-1, 1:], Normal(0, variance=w))
    return x


def check_gaussian(setup, case, g, x, **inputs):
    exact = g.infer(**inputs)
    assert exact.exact
    check(setup, case["exact"], log_z=exact.log_z, **exact[x]._asdict())
    loopy = g.infer(method="loopy", **inputs)
    assert loopy.converged
    check(setup, case.get("approximate", case["exact"]), log_z=loopy.log_z, **loopy[x]._asdict())
    assert loopy.exact == (case["message_passing"] == "exact" or inputs.get("n", 3) < 3)


@cases("walk", "backward_walk", "second_order", "constraint_walk", "grid", "grid8", "jagged")
def test_gaussian_models(backend, case):
    g, inputs = dfg.Graph(), case["inputs"]
    shape = inputs.get("n") or inputs.get("shape") or dfg.Jagged(inputs["row_lengths"])
    x = gaussian_model(g, case["model"], **inputs | {"shape": shape})
    for index, y, variance in inputs["evidence"]:
        g.observe(x[tuple(index)], Normal(y, variance=variance))
    check_gaussian(backend, case, g, x)


@cases("resize")
def test_lengths_and_data_at_run_time(backend, case):
    g = dfg.Graph()
    x = gaussian_model(g, case["inputs"]["model"], g.size("n"), **case["steps"][0]["inputs"])
    g.observe(x[g.data("at")], Normal(g.data("y"), variance=g.data("noise")))
    for step in case["steps"]:
        at, y, noise = ([entry[i] for entry in step["inputs"]["evidence"]] for i in range(3))
        check_gaussian(
            backend, step, g, x, n=step["inputs"]["n"], at=np.ravel(at), y=y, noise=noise
        )


def running_maximum(g, means, variances):
    x, top = g.real("x", len(means)), g.real("top", len(means))
    g.define(x, Normal(means, variance=variances))
    g.define(top[0], x[0])
    g.define(top[1:], dfg.maximum(top[:-1], x[1:]))
    return x, top[-1]


@cases("max")
def test_the_maximum_of_an_array(backend, case):
    g, (means, variances, observation) = dfg.Graph(), case["inputs"].values()
    x, top = running_maximum(g, means, variances)
    if observation:
        g.observe(top, Normal(observation[0], variance=observation[1]))
    result = g.infer()
    assert (result.converged, result.exact) == (True, case["message_passing"] == "exact")
    names = ["max_mean", "max_variance", "x_mean", "x_variance"]
    found = dict(zip(names, [*result[top], *result[x]], strict=True))
    check(backend, case.get("approximate", case["exact"]), **found)
    if not observation:
        backend.close(result.log_z, 0, 1e-7)


def counter(g, p, values=None):
    n = len(p)
    bits = g.discrete("bits", n)
    total = g.discrete("total", n, values=values or g.arange(n) + 2)
    g.define(bits, dfg.Bernoulli(p))
    g.define(total[0], bits[0])
    g.define(total[1:], total[:-1] + bits[1:])
    return bits, total[-1]


@cases("count")
def test_counting(backend, case):
    g, (p, allowed) = dfg.Graph(), case["inputs"].values()
    bits, count = counter(g, p)
    check(backend, case["exact"], count_prior=g.infer()[count].probs)
    if allowed:
        g.factor([count], np.isin(np.arange(len(p) + 1), allowed))
        result = g.infer()
        found = {"p_true": result[bits].probs[:, 1], "count_posterior": result[count].probs}
        check(backend, case["exact"], log_z=result.log_z, **found)


@cases("run")
def test_runs_of_heads(backend, case):
    g, (n, cap, p, observed) = dfg.Graph(), case["inputs"].values()
    flips, run = g.discrete("flips", n), g.discrete("run", n + 1, values=cap + 1)
    g.define(flips, dfg.Bernoulli(p))
    g.define(run[0], 0)
    g.define(run[1:], dfg.run_length(run[:-1], flips, cap=cap))
    check(backend, case["exact"], p_run=g.infer()[run[-1]].probs[cap])
    if observed is not None:
        g.factor([run[-1]], (np.arange(cap + 1) == cap) == observed)
        result = g.infer()
        check(backend, case["exact"], log_z=result.log_z, p_heads=result[flips].probs[:, 1])


def test_a_long_count_needs_no_dense_tables():
    g = dfg.Graph()
    _, count = counter(g, [0.25] * 1500)
    assert g.infer(max_memory=1)[count].mean == pytest.approx(375)


def steps(*statements, n=5):
    def program(g):
        x = g.real("x", n)
        for target, mean in statements:
            g.define(target(x), Normal(mean(x), variance=1))
        g.infer()

    return program


def stale(g):
    x = g.real("x", g.size("n"))
    g.define(x, Normal(0, variance=1))
    g.observe(x, Normal(np.zeros(10), variance=1))
    g.infer(n=10)
    g.infer(n=12)


def impossible_count(g):
    g.observe(counter(g, [0.5, 0, 0.5])[1], 3)
    g.infer()


FIRST, LATER, ALL = (lambda x: x[0], lambda x: 0), lambda x: x[1:], lambda x: x
BROKEN = {
    "unguarded_offset": steps(FIRST, (LATER, lambda x: x[np.arange(1, 5) + 1])),
    "negative_gather": steps((ALL, lambda x: x[np.arange(5) - 1])),
    "unequal_slices": steps(FIRST, (LATER, lambda x: x[:-2])),
    "length_one_slice": steps(FIRST, (LATER, lambda x: x[:-2]), n=3),
    "missing_base": steps((LATER, lambda x: x[:-1])),
    "missing_second_base": steps(FIRST, (lambda x: x[2:], lambda x: x[1:-1] + x[:-2])),
    "base_after_step": steps((LATER, lambda x: x[:-1]), FIRST),
    "defined_twice": steps((ALL, lambda x: 0), (LATER, lambda x: x[:-1])),
    "cycle": steps((ALL, lambda x: x[::-1]), n=4),
    "range_too_small": lambda g: counter(g, [0.5] * 3, [2, 3, 3]),
    "stale_evidence": stale,
    "empty_max": lambda g: running_maximum(g, [], []),
    "impossible_count": impossible_count,
}


@pytest.mark.parametrize("case", SPEC["errors"], ids=lambda case: case["id"])
def test_structural_errors(backend, case):
    with pytest.raises(dfg.GraphError, match=r"\b(x|total)\b") as caught:
        BROKEN[case["id"]](dfg.Graph())
    assert caught.value.code == case["code"]


def test_a_cycle_through_two_arrays():
    g = dfg.Graph()
    x, y = g.real("x"), g.real("y")
    g.define(x, Normal(y, variance=1))
    g.define(y, Normal(x, variance=1))
    with pytest.raises(dfg.GraphError, match=r"x is defined in terms of itself.*\[cycle\]"):
        g.infer()


def test_jagged_rows_must_line_up():
    g = dfg.Graph()
    s = g.real("s", dfg.Jagged([3, 5, 3]))
    with pytest.raises(dfg.GraphError, match=r"row lengths.*\[shape\]"):
        g.constrain(s[1:] - s[:-1], Normal(0, variance=1))


def test_jagged_arrays_of_any_depth():
    g = dfg.Graph()
    s = g.real("s", dfg.Jagged([[2, 1], [3]]))
    g.define(s, Normal(np.arange(6), variance=1))
    result = g.infer()
    assert result[s[:, :, -1]].mean.tolist() == [1, 2, 5]
    assert result[s[..., 1:]].mean.tolist() == [1, 4, 5]
    assert [result[side].mean.tolist() for side in s.pairs(offset=(1, 0, 0))] == [[3, 4], [0, 1]]


def test_a_refused_statement_leaves_the_graph_as_it_was():
    g = dfg.Graph()
    x = g.real("x", 2)
    with pytest.raises(ValueError, match="must be positive"):
        g.define(x, Normal(0, variance=-1))
    g.define(x, Normal(0, variance=2))
    np.testing.assert_allclose(g.infer()[x].variance, 2)
