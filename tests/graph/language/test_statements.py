"""What statements take: states by name, operators, arrays of the caller, and single factors."""

import enum
import itertools
import json
import operator
import tracemalloc
from array import array

import numpy as np
import pytest
from typer.testing import CliRunner

import dfg
from dfg.cli import app
from dfg.core import limits
from tests.problems import distribution


class Size(enum.IntEnum):
    SMALL, LARGE = 1, 0


def by_evidence(g, x, value):
    return g.infer(evidence={"x": value})


def by_observing(g, x, value):
    g.observe(x, value)
    return g.infer()


def by_defining(g, x, value):
    g.define(x, value)
    return g.infer()


def by_data(g, x, value):
    g.observe(x, g.data("seen"))
    return g.infer(seen=value)


ROUTES = [by_evidence, by_observing, by_defining, by_data]
STARS = ["1", "2", "3"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("states", "value", "expected"),
    [
        (STARS, 1, 0),
        (STARS, "3", 2),
        (STARS, 2.0, 1),
        (STARS, np.int32(3), 2),
        (STARS, [3, "1"], [2, 0]),
        (STARS, (3, 1), [2, 0]),
        (STARS, np.array([3, 1]), [2, 0]),
        (["1", "0"], 0, 1),
        (["0.5", "1.5"], [1.5, 0.5], [1, 0]),
        (["TRUE", "FALSE"], True, 0),
        ([True, False], np.array([False, True]), [1, 0]),
        (list(Size), Size.SMALL, 0),
        (list(Size), [Size.LARGE, Size.SMALL], [1, 0]),
        (["(1, 0)", "(0, 1)"], (0, 1), 1),
        (["(1, 0)", "(0, 1)"], [(0, 1), (1, 0)], [1, 0]),
        (["no", "yes"], 1, 1),
        (["no", "yes"], np.array(["yes", "no"]), [1, 0]),
        (3, [2, True], [2, 1]),
    ],
)
def test_a_value_is_a_name_unless_it_can_only_be_a_position(route, states, value, expected):
    g = dfg.Graph()
    x = g.discrete("x", np.shape(expected), values=states)
    assert route(g, x, value)[x].probs.argmax(axis=-1).tolist() == expected


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("value", [0, 4, 1.5, "one", [1, 0]])
def test_a_value_that_names_no_state_is_refused(route, value):
    g = dfg.Graph()
    with pytest.raises(dfg.GraphError, match=r"no state of x.*'1', '2', '3'.*\[value_range\]"):
        route(g, g.discrete("x", np.shape(value), values=STARS), value)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", [lambda v: v, lambda v: v.tolist(), list, lambda v: v[1]])
def test_the_best_assignment_means_the_same_when_handed_back(route, form):
    g = dfg.Graph()
    x = g.discrete("x", 2, values=STARS)
    g.factor([x], [[2, 1, 1], [1, 2, 1]])
    best = form(g.most_probable()[x])
    assert (route(g, x, best)[x].probs.argmax(axis=-1) == np.asarray(best)).all()


def test_a_lookup_gives_names_and_a_run_gives_positions():
    g = dfg.Graph()
    flip, before = g.discrete("flip"), g.discrete("before", values=3)
    stars, run = g.discrete("stars", values=STARS), g.discrete("run", values=STARS)
    g.define(stars, dfg.lookup([2, 1], flip))
    g.define(run, dfg.run_length(before, flip, cap=2))
    best = g.most_probable(evidence={flip: 1, before: 0})
    assert (best[stars], best[run]) == (0, 1)


def test_states_that_are_numbers_on_the_command_line(tmp_path):
    path = tmp_path / "stars.bif"
    path.write_text(
        "network n {} variable Stars { type discrete [3] { 1, 2, 3 }; }"
        "probability (Stars) { table 0.2, 0.3, 0.5; }"
    )
    run = CliRunner().invoke(app, ["infer", str(path), "--observe", "Stars=1.0", "--map", "--json"])
    report = json.loads(run.stdout)
    assert (report["marginals"], report["map_states"]) == ({"Stars": [1, 0, 0]}, {"Stars": "1"})


def expressions():
    g = dfg.Graph()
    x, s = g.real("x", 2), g.discrete("s", 2)
    rules = [dfg.Normal(0, variance=1), dfg.Bernoulli(0.5), dfg.lookup([1, 0], s)]
    return g, [x, s, x + 1, g.data("y"), *rules, dfg.maximum(x, x)]


def refused(call, *arguments):
    try:
        call(*arguments)
    except dfg.GraphError:
        return True
    return False


def test_every_operator_works_or_raises_a_graph_error():
    _, parts = expressions()
    data = [2, 0.0, np.float64(2), np.ones(2), np.ones((2, 2)), [1, 2], None]
    pairs = [*itertools.product(parts, parts + data), *itertools.product(data, parts)]
    names = "add sub mul truediv floordiv pow mod matmul and_ or_ xor lshift rshift lt ge eq ne"
    working = {n for n in names.split() for p in pairs if not refused(getattr(operator, n), *p)}
    assert working == {"add", "sub", "mul", "truediv", "floordiv", "pow"}
    functions = abs, round, float, bool, sum, range, operator.invert, np.exp, np.sum, np.diff
    assert all(refused(function, part) for function in functions for part in parts)


def test_an_expression_is_refused_where_data_belongs():
    g, parts = expressions()
    x, s, *_, lookup, maximum = parts
    uses = [
        dfg.Bernoulli,
        dfg.Categorical,
        lambda part: dfg.Normal(0, variance=part),
        lambda part: dfg.lookup([0, part], s),
        lambda part: g.factor([s], part),
        lambda part: g.observe(s, part),
        lambda part: g.infer(evidence={s: part}, y=0),
        lambda part: g.real("z", part),
        lambda part: x[part],
    ]
    assert all(refused(use, part) for use in uses for part in (s, x + 1, lookup, maximum))
    with pytest.raises(dfg.GraphError, match=r"<LookupRule> stands where only numbers.*\[kind\]"):
        dfg.Normal(lookup, variance=1)


def test_numpy_on_the_left_and_inputs_within_lists():
    g = dfg.Graph()
    x, y = g.real("x", 2), g.real("y", 2)
    g.define(x, dfg.Normal([g.data("a"), 2], variance=1))
    g.define(y, dfg.Normal(np.array([1, 2]) - np.float64(3) * x, variance=1))
    np.testing.assert_allclose(g.infer(a=1)[y].mean, [-2, -4])


@pytest.mark.parametrize("container", [np.array, list, lambda values: array("d", values)])
@pytest.mark.parametrize("inputs", [{}, {"n": 1}])
def test_changing_an_array_afterwards_changes_nothing(container, inputs):
    g, given = dfg.Graph(), container([0.25, 0.75])
    if inputs:
        g.discrete("spare", g.size("n"))
    s, x = g.discrete("s"), g.real("x", 2)
    rules = dfg.Categorical(given), dfg.Normal(given, variance=given)
    g.factor([s], given)
    g.constrain(given, dfg.Normal(x, variance=given))
    given[0] = 0.75
    g.define(s, rules[0])
    g.define(x, rules[1])
    result = g.infer(**inputs)
    np.testing.assert_allclose(result[s].probs, [0.1, 0.9])
    np.testing.assert_allclose(result[x], [[0.25, 0.75], [0.125, 0.375]])
    with pytest.raises(dfg.GraphError, match="changes"):
        rules[1].variance = 1


@pytest.mark.parametrize("method", ["exact", "loopy"])
@pytest.mark.parametrize("width", [1, 2])
def test_a_statement_for_each_element_equals_one_for_all(method, width):
    n, rng = 60, np.random.default_rng(0)
    tables, seen = distribution(rng, (n - 1, 3, 3), 2, zeros=0.1), rng.normal(size=(n, 3))
    tables[::3] = tables[0]
    results = []
    for pieces in [np.arange(1, n)], range(1, n) if width == 1 else np.array_split(range(1, n), 30):
        g = dfg.Graph()
        x, odd = g.discrete("x", n, values=3), g.discrete("odd", n - 1)
        g.define(x[0], dfg.Categorical([0.2, 0.3, 0.5]))
        for i in pieces:
            g.define(x[i], dfg.Categorical(tables[i - 1], given=[x[i - 1]]))
            g.define(odd[i - 1], dfg.lookup([0, 1, 0], x[i]))
            g.factor([x[i]], log_table=seen[i])
            g.factor([odd[i - 1]], [1, 2])
        results.append(g.infer(method=method))
    np.testing.assert_allclose(results[0]["x"].probs, results[1]["x"].probs, atol=1e-12)
    assert results[0].log_z == pytest.approx(results[1].log_z)


@pytest.mark.parametrize(
    ("arcs", "code"),
    [
        ([("a", "a")], "cycle"),
        ([("a", "b"), ("b", "a")], "cycle"),
        ([("a", "b"), ("a", "b")], "redefined"),
        ([(0, 1), ("a", 0)], "order"),
        ([("a", 0)], "undefined"),
    ],
)
def test_single_definitions_follow_the_rules(arcs, code):
    g = dfg.Graph()
    x = g.discrete("x", 2)
    named = {"a": g.discrete("a"), "b": g.discrete("b"), 0: x[0], 1: x[-1]}

    def run():
        for parent, child in arcs:
            g.define(named[child], dfg.Categorical(np.eye(2), given=[named[parent]]))
        g.infer()

    with pytest.raises(dfg.GraphError, match=rf"\[{code}\]"):
        run()


def test_a_small_statement_does_not_visit_the_whole_array():
    g, rule = dfg.Graph(), lambda parents: dfg.Categorical(np.eye(2), given=[parents])
    x = g.discrete("x", 1_000_000)
    g.define(x[[0, 9]], rule(x[[1, 8]]))
    tracemalloc.start()
    g.define(x[[999_999, 2]], rule(x[[0, 9]]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_many_small_statements_become_few_batches():
    g, rng = dfg.Graph(), np.random.default_rng(0)
    x = g.discrete("x", (200, 2))
    for i in range(1, 200):
        g.factor([x[i - 1], x[i]], rng.random((2, 2)))
        g.factor([x[i, 0], x[i, 1]], rng.random((2, 2)))
    assert len(g._bound({}).discrete.as_tables) == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (lambda g, x: g.factor([x], [1, np.nan]), r"table\[1\] is NaN"),
        (lambda g, x: g.factor([x], [1, -1]), "negative"),
        (lambda g, x: g.factor([x], np.ones((2, 2))), r"needs shape \(2,\).*\(3, 2\)"),
        (lambda g, x: g.define(x, dfg.Categorical([3, 1])), "sums to 4"),
        (
            lambda g, x: g.define(x[1], dfg.Categorical([[0.9, 0.3], [0.1, 0.7]], given=[x[0]])),
            "transpose",
        ),
        (lambda g, x: g.observe(x[0], 7), "from 0 to 1"),
        (lambda g, x: g.observe(x[0], 0.5), "from 0 to 1"),
        (lambda g, x: g.observe(x, dfg.Normal(0, variance=1)), "x is not real"),
        (lambda g, x: g.real("y", (10**5, 10**5)), "pass the limit"),
        (lambda g, x: g.infer(n=3), "inputs are"),
        (lambda g, x: g.infer(method="gibbs"), "Unknown method"),
    ],
)
def test_bad_statements_are_named(statement, message):
    g = dfg.Graph()
    with pytest.raises(dfg.InvalidInputError, match=message):
        statement(g, g.discrete("x", 3))


def links_past_the_limit(g):
    x = g.discrete("x", 1_000_000, values=1)
    g.factor([x] * 61, np.ones([1] * 61))


@pytest.mark.parametrize(
    "statement",
    [
        lambda g: [g.real(name, limits.REAL_VARIABLES.most // 2 + 1) for name in "xy"],
        lambda g: g.discrete("x", limits.DISCRETE_VARIABLES.most + 1, values=1),
        lambda g: [g.discrete(name, values=limits.GRAPH_VALUES.most // 2 + 1) for name in "xy"],
        lambda g: g.factor([g.discrete("x")], np.broadcast_to(1.0, (10**10, 2))),
        links_past_the_limit,
    ],
)
def test_a_graph_past_a_limit_is_refused(statement):
    with pytest.raises(dfg.TooLargeError, match="pass the limit of"):
        statement(dfg.Graph())


def test_inference_that_would_not_fit_is_refused():
    g = dfg.Graph()
    x = g.discrete("x", 20_000, values=1000)
    for step in range(1, 9):
        g.factor([x[step:], x[:-step]], np.ones((1000, 1000)))
    with pytest.raises(dfg.TooLargeError, match=r"Loopy.*bytes.*max_memory"):
        g.infer(method="loopy")
    with pytest.raises(dfg.TooLargeError, match=r"pairs=True.*pass the limit"):
        dfg.smooth(np.full(500, 0.002), np.eye(500), np.zeros((500, 500)), pairs=True)
