"""General graphs against enumeration and dense algebra."""

import itertools
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings

import dfg
from dfg.graph.engines import junction
from tests.problems import distribution, in_float64, on_each_backend, seeds

SIZES = [2, 3, 1, 3, 2]
SCOPES = {
    "chain": [(0, 1), (2, 1), (3, 4)],
    "shuffled chain": [(3, 0), (0, 4), (1, 4)],
    "tree": [(0, 1, 3), (3, 4), (3, 2)],
    "loops": [(0, 1), (1, 3), (4, 3, 0), (1, 4), (3, 3), (0, 1)],
}


def random_graph(seed, scopes, zeros=0.25):
    """A graph, its variables, and its full joint table."""
    rng, g = np.random.default_rng(seed), dfg.Graph()
    x, joint = g.discrete("x", len(SIZES), values=SIZES), np.ones(SIZES)
    for scope in [*scopes, *itertools.combinations(range(len(SIZES)), 1)]:
        table = 3 * distribution(rng, [SIZES[i] for i in scope], -1, zeros)
        g.factor([x[i] for i in scope], table)
        joint = np.einsum(joint, range(5), table, scope, range(5))
    return g, x, joint


def marginals_of(joint):
    rows = [np.einsum(joint, range(joint.ndim), [i]) / joint.sum() for i in range(joint.ndim)]
    return [np.pad(row, (0, max(joint.shape) - len(row))) for row in rows]


def check_against(setup, g, x, joint, **options):
    if not joint.any():
        for query in (g.infer, g.most_probable):
            with pytest.raises(dfg.ZeroEvidenceError):
                query(**options)
        return
    result, best = g.infer(**options), g.most_probable(**options)
    assert result.exact == (options.get("method") != "loopy")
    setup.close(result[x].probs, marginals_of(joint), 1e-7)
    setup.close(result.log_z, np.log(joint.sum()), 1e-7)
    setup.close([best.log_weight, np.log(joint[tuple(best[x])])], [np.log(joint.max())] * 2)


@on_each_backend("shape", SCOPES)
@given(seed=seeds)
def test_exact_inference_equals_enumeration(backend, shape, seed):
    g, x, joint = random_graph(seed, SCOPES[shape])
    check_against(backend, g, x, joint)
    check_against(backend, g, x, joint * (np.arange(3) == 1)[:, None], evidence={x[3]: 1})


@settings(max_examples=10)
@given(seed=seeds)
def test_loopy_propagation_is_right_on_a_tree(backend, seed):
    check_against(backend, *random_graph(seed, SCOPES["tree"]), method="loopy")


@pytest.mark.parametrize("spread", [1, 900])
@settings(max_examples=5)
@given(seed=seeds)
def test_loopy_iterations_agree_with_the_oracle(fast_backend, spread, seed):
    rng, g = np.random.default_rng(seed), dfg.Graph()
    s = g.discrete("s", (20, 15), values=5)
    g.factor([s], log_table=rng.normal(size=(20, 15, 5)) * (1 if fast_backend.single else spread))
    g.factor([s[1:], s[:-1]], distribution(rng, (5, 5), zeros=0) + np.eye(5))
    g.factor([s[:, 1:], s[:, :-1]], rng.random((20, 14, 5, 5)))
    with dfg.use_backend("reference"):
        expected = g.infer(method="loopy", iterations=3)
    result = g.infer(method="loopy", iterations=3)
    fast_backend.close(result[s].probs, expected[s].probs)
    fast_backend.close(result.log_z, expected.log_z)


@on_each_backend("linked", [False, True])
@settings(max_examples=10)
@given(seed=seeds)
def test_counters_equal_enumeration(backend, linked, seed):
    """With linked inputs the sum is no automaton, and goes through the junction tree."""
    rng, g = np.random.default_rng(seed), dfg.Graph()
    x = g.discrete("x", 6, values=[2, 2, 2, 2, 3, 4])
    bits, total, pair = x[:3], x[3:], rng.random((2, 2))
    weights, wanted = rng.random((3, 2)), distribution(rng, 4)
    g.define(bits, dfg.Categorical(weights / weights.sum(1, keepdims=True)))
    g.define(total[0], bits[0])
    g.define(total[1:], bits[1:] + total[:-1])
    g.factor([total[-1]], wanted)
    if linked:
        g.factor([bits[0], bits[2]], pair)
    joint = np.zeros((2, 2, 2, 2, 3, 4))
    for b in np.ndindex(2, 2, 2):
        weight = (weights[range(3), b] / weights.sum(1)).prod() * wanted[sum(b)]
        joint[(*b, *np.cumsum(b))] = weight * (pair[b[0], b[2]] if linked else 1)
    check_against(backend, g, x, joint)


@in_float64
def test_a_clique_of_many_blocks_equals_enumeration(backend):
    rng, g = np.random.default_rng(0), dfg.Graph()
    s, unary = g.discrete("s", 13), rng.normal(size=(13, 2))
    first, second = np.triu_indices(13, 1)
    pairs = rng.normal(size=(len(first), 2, 2))
    g.factor([s], log_table=unary)
    g.factor([s[first], s[second]], log_table=pairs)
    values = np.indices([2] * 13)
    logs = sum(unary[i][values[i]] for i in range(13))
    logs += sum(t[values[i], values[j]] for t, i, j in zip(pairs, first, second, strict=True))
    result = g.infer()
    backend.close(result[s].probs, marginals_of(np.exp(logs)))


def chain(start, transition, log_likelihoods):
    g = dfg.Graph()
    x = g.discrete("x", len(log_likelihoods), values=len(start))
    g.define(x[0], dfg.Categorical(start))
    g.define(x[1:], dfg.Categorical(transition, given=[x[:-1]]))
    g.factor([x], log_table=log_likelihoods)
    return g, x


@pytest.mark.parametrize("n_states", [2, 4, 9])
@settings(max_examples=8)
@given(seed=seeds)
def test_chains_with_extreme_evidence_agree_with_the_oracle(fast_backend, n_states, seed):
    rng = np.random.default_rng(seed)
    transition = distribution(rng, (n_states,) * 2, 1, zeros=rng.choice([0, 0.6]))
    spread = 1 if fast_backend.single else rng.choice([1, 600])
    g, x = chain(distribution(rng, n_states), transition, spread * rng.normal(size=(30, n_states)))
    with dfg.use_backend("reference"):
        expected = g.infer()
    result = g.infer()
    assert result.method == "chain"
    fast_backend.close(result[x].probs, expected[x].probs)
    fast_backend.close(result.log_z, expected.log_z)


def test_evidence_that_reverses_after_400_steps(backend):
    g, x = chain([0.5, 0.5], np.eye(2), np.log([[0.9, 0.1]] * 400 + [[0.1, 0.9]] * 401))
    result = g.infer()
    backend.close(result[x].probs, [[0.1, 0.9]] * 801)
    backend.close(result.log_z, -963.871391, 1e-9)


def test_awkward_chains(backend):
    g, x = chain([1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]], np.zeros((3, 3)))
    backend.close(g.infer()[x].probs, [[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.5, 0.25]])
    g, x = chain([1, 0], np.eye(2), [[0, 0], [-800, 0]])
    backend.close([g.infer().log_z, *g.infer()[x].probs[:, 0]], [-800, 1, 1])
    g, x = chain([1, 0], [np.eye(2), 1 - np.eye(2)], np.zeros((3, 2)))
    assert g.most_probable()[x].tolist() == [0, 0, 1]
    with pytest.raises(dfg.ImpossibleObservationError, match=r"x\[2\]"):
        g.infer(evidence={x[2]: 0})


def test_rounding_does_not_pile_up(fast_backend):
    g, _ = chain([0.5, 0.5], [[0.7, 0.3], [0.2, 0.8]], np.full((100_000, 2), np.log(0.25)))
    assert g.infer().log_z == pytest.approx(-138629.436, rel=1e-6)


@pytest.mark.parametrize("method", ["exact", "loopy"])
def test_the_best_assignment_is_not_the_best_of_each(backend, method):
    for table, best in (([[4, 0], [3, 3]], [[0, 0]]), ([[0, 1], [1, 0]], [[0, 1], [1, 0]])):
        g = dfg.Graph()
        x = g.discrete("x", 2)
        g.factor([x[0], x[1]], table)
        assert g.most_probable(method=method)[x].tolist() in best


def test_a_triangle_is_exact_unless_asked_otherwise(backend):
    g = dfg.Graph()
    x = g.discrete("x", 3)
    g.factor([x, x[[1, 2, 0]]], [[2, 1], [1, 2]])
    g.factor([x[0]], [3, 1])
    result = g.infer()
    backend.close([*result[x].probs[:2, 0], np.exp(result.log_z)], [0.75, 17 / 28, 56])
    assert (result.exact, g.infer(method="loopy").exact, g.infer(max_memory=8).exact) == (1, 0, 0)


def test_frustrated_spins_need_damping(backend):
    g, spin = dfg.Graph(), np.array([-1, 1])
    x, (first, second) = g.discrete("x", 4), np.triu_indices(4, 1)
    g.factor([x[first], x[second]], log_table=-2 * np.outer(spin, spin))
    g.factor([x], log_table=0.1 * spin)
    assert not g.infer(method="loopy", iterations=200, damping=1).converged
    settled = g.infer(method="loopy")
    assert settled.converged
    assert not g.infer(method="loopy", iterations=settled.iterations - 10).converged


@pytest.mark.parametrize("side", [40, 150])
def test_a_grid_too_wide_is_refused_with_its_size(side):
    g = dfg.Graph()
    s = g.discrete("s", (side, side))
    g.factor([s[1:], s[:-1]], [[2, 1], [1, 2]])
    g.factor([s[:, 1:], s[:, :-1]], [[2, 1], [1, 2]])
    with pytest.raises(dfg.TooLargeError, match=r'need about \S+e\+\d+ GiB.*method="loopy"'):
        g.infer(method="exact")
    assert g.infer().method == "loopy"


def test_unlinked_variables_of_any_size():
    for shape, values in ((100_000, 2), (1, 100_000)):
        g = dfg.Graph()
        g.discrete("s", shape, values=values)
        assert g.infer().log_z == pytest.approx(shape * np.log(values))


def test_large_trees_are_exact():
    g, child = dfg.Graph(), np.arange(1, 8000)
    s, x = g.discrete("s", 8000), g.real("x", 8000)
    g.factor([s[child], s[child // 50]], [[2, 1], [1, 2]])
    g.define(x[0], dfg.Normal(0, variance=1))
    g.define(x[child], dfg.Normal(x[child // 50], variance=1))
    result = g.infer(max_memory=2**22)
    assert result.exact
    assert result.log_z == pytest.approx(np.log(2) + 7999 * np.log(3))
    assert result[x[-1]].variance == pytest.approx(4)


@settings(max_examples=10)
@given(seed=seeds)
def test_gaussians_equal_dense_algebra(backend, seed):
    rng, g = np.random.default_rng(seed), dfg.Graph()
    x, scope = g.real("x", 7), np.random.default_rng(0).integers(7, size=(3, 6))
    a, b, v = rng.normal(size=(3, 6)), rng.normal(size=13), rng.uniform(0.1, 2, 13)
    g.define(x, dfg.Normal(b[:7], variance=v[:7]))
    g.constrain(sum(a[i] * x[scope[i]] for i in range(3)), dfg.Normal(b[7:], variance=v[7:]))
    rows = np.vstack([np.eye(7), (np.eye(7)[scope] * a[:, :, None]).sum(axis=0)])
    covariance = np.linalg.inv(rows.T / v @ rows)
    mean = covariance @ (rows.T / v @ b)
    log_z = -(np.log(2 * np.pi * v) + (rows @ mean - b) ** 2 / v).sum() / 2
    result = g.infer()
    backend.close(result[x], [mean, covariance.diagonal()])
    backend.close(result.log_z, log_z + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2)


def test_variances_that_grow_exponentially_stay_exact():
    g, fibonacci = dfg.Graph(), [1.0, 1.0]
    x = g.real("x", 120)
    g.define(x[0], dfg.Normal(0, variance=1))
    g.define(x[1], dfg.Normal(x[0], variance=1))
    g.define(x[2:], dfg.Normal(x[1:-1] + x[:-2], variance=1))
    while len(fibonacci) < 120:
        fibonacci.append(sum(fibonacci[-2:]))
    np.testing.assert_allclose(g.infer()[x].variance, np.cumsum(np.square(fibonacci)))


@pytest.mark.parametrize("query", ["infer", "most_probable"])
def test_the_status_says_whether_messages_settled(query):
    ask = getattr(random_graph(0, SCOPES["loops"], zeros=0)[0], query)
    exact, cut_short = ask(), ask(method="loopy", iterations=1)
    assert (exact.status, exact.ok, exact.converged) == (dfg.Status.OK, True, True)
    assert cut_short.status == dfg.Status.NOT_CONVERGED
    assert (cut_short.ok, cut_short.converged) == (True, False)


def test_a_junction_tree_is_kept_until_other_variables_are_observed(monkeypatch):
    g, x, _ = random_graph(0, SCOPES["loops"], zeros=0)
    monkeypatch.setattr(junction, "_plan", plan := Mock(wraps=junction._plan))
    n_plans = []
    for evidence in {x[0]: 0}, {x[0]: 1}, {x[1]: 1}:
        g.infer(evidence=evidence)
        n_plans.append(plan.call_count)
    assert n_plans == [1, 1, 2]
