"""Each limit on graphs, `smooth` and `infer_policy`: a call just below it, and one just above.

The first must work in 8 GiB of address space. The second must be refused quickly.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import dfg
from dfg.core import limits


def sticky(values):
    return (np.eye(values) + 1) / (values + 1)


def hidden_markov(steps, values, query="infer"):
    """With a table of evidence for each step, and one observation."""
    g = dfg.Graph()
    x = g.discrete("x", steps, values=values)
    g.define(x[0], dfg.Categorical(np.full(values, 1 / values)))
    g.define(x[1:], dfg.Categorical(sticky(values), given=[x[:-1]]))
    g.factor([x], np.broadcast_to(np.arange(values) + 1.0, (steps, values)))
    return getattr(g, query)(evidence={x[-1]: 0})[x]


def unlinked(sizes):
    g = dfg.Graph()
    for i, size in enumerate(sizes):
        g.discrete(str(i), values=size)
    return g.infer()["0"]


def observed(n):
    g = dfg.Graph()
    x = g.discrete("x", n)
    g.factor([x[1:], x[:-1]], sticky(2))
    g.observe(x, np.arange(n) % 2)
    return g.infer()[x]


def tree(n, **options):
    g, child = dfg.Graph(), np.arange(1, n)
    x = g.discrete("x", n)
    g.factor([x[child], x[child // 3]], sticky(2))
    return g.infer(iterations=2, **options)[x]


def grid(rows, columns, table, evidence=False, **options):
    g = dfg.Graph()
    s = g.discrete("s", (rows, columns), values=len(table))
    g.factor([s[1:], s[:-1]], table)
    g.factor([s[:, 1:], s[:, :-1]], table)
    if evidence:
        g.factor([s], np.ones((rows, columns, len(table))))
    return g.infer(iterations=2, **options)[s]


def chain_of_tables(entries):
    g, n = dfg.Graph(), entries // 100
    x = g.discrete("x", n + 1, values=10)
    g.define(x[0], 0)
    g.define(x[1:], dfg.Categorical(np.broadcast_to(sticky(10), (n, 10, 10)), given=[x[:-1]]))
    return g.infer()[x]


def one_table(entries):
    g = dfg.Graph()
    x = g.discrete("x", 3, values=[entries // 10_000, 100, 100])
    g.factor([x[0], x[1], x[2]], np.broadcast_to(1.0, (entries // 10_000, 100, 100)))
    return g.infer()[x[0]]


def expanded_lookup(entries):
    g, rows = dfg.Graph(), entries // 250_000
    a, b, c = (g.discrete(n, values=k) for n, k in zip("abc", (rows, 500, 500), strict=True))
    g.define(c, dfg.lookup(np.add.outer(np.arange(rows), np.arange(500)) % 500, a, b))
    g.factor([a, b], np.ones((rows, 500)))
    return g.infer()[c]


def counter(steps):
    g = dfg.Graph()
    flips, run = g.discrete("flips", steps), g.discrete("run", steps + 1, values=1000)
    g.define(run[0], 0)
    g.define(run[1:], dfg.run_length(run[:-1], flips, cap=999))
    return g.infer()[run[-1]]


def joints(steps):
    g = dfg.Graph()
    x = g.discrete("x", steps, values=10)
    g.factor([x[1:], x[:-1]], sticky(10))
    return g.infer().pair_probs(x[1:], x[:-1])


def random_walk(n, **options):
    g = dfg.Graph()
    x = g.real("x", n)
    g.define(x[0], dfg.Normal(0, variance=1))
    g.define(x[1:], dfg.Normal(x[:-1], variance=1))
    g.observe(x, dfg.Normal(np.zeros(n), variance=1))
    return g.infer(iterations=2, **options)[x]


def real_grid(rows, columns, **options):
    g = dfg.Graph()
    x = g.real("x", (rows, columns))
    g.define(x, dfg.Normal(0, variance=1))
    g.constrain(x[1:] - x[:-1], dfg.Normal(0, variance=1))
    g.constrain(x[:, 1:] - x[:, :-1], dfg.Normal(0, variance=1))
    return g.infer(iterations=2, **options)[x]


def smooth(steps, states, pairs=False):
    evidence = np.zeros((steps, states))
    missing = np.arange(steps) % 2
    start = np.full(states, 1 / states)
    return dfg.smooth(start, sticky(states), evidence, missing=missing, pairs=pairs)


def smooth_by_step(entries):
    moves = np.broadcast_to(sticky(10), (entries // 100, 10, 10))
    return dfg.smooth(np.full(10, 0.1), moves, np.zeros((len(moves) + 1, 10)))


def policy(steps, states, learn=False, **options):
    moves = np.array([np.roll(np.eye(states), shift, axis=0) for shift in range(4)])
    return dfg.infer_policy(
        A=np.full((2, states), 0.5),
        B=dfg.Dirichlet(moves + 1) if learn else moves,
        d=np.full(states, 1 / states),
        goals=[0.3, 0.7],
        horizon=steps,
        iterations=1,
        **options,
    )


def clamped(states):
    return policy(7, states, point_mass="clamped")


def around(call, below, above):
    return partial(call, below), partial(call, above)


def at(call, limit):
    return around(call, limit - limit // 1000, limit + limit // 100)


N_DISCRETE, N_REAL = limits.DISCRETE_VARIABLES.most, limits.REAL_VARIABLES.most
N_VALUES, N_ENTRIES = limits.GRAPH_VALUES.most, limits.GRAPH_ENTRIES.most

CASES: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
    "discrete variables: a chain": at(partial(hidden_markov, values=2), N_DISCRETE),
    "discrete variables: all observed": at(observed, N_DISCRETE),
    "discrete variables: a tree": at(tree, N_DISCRETE),
    "discrete values: a chain": at(partial(hidden_markov, values=10), N_VALUES // 10),
    "discrete values: the best path": at(
        partial(hidden_markov, values=10, query="most_probable"), N_VALUES // 10
    ),
    "discrete values: two variables": at(lambda n: unlinked([n - 2, 2]), N_VALUES),
    "discrete links: a grid": at(
        lambda n: grid(n, 3000, sticky(2)), limits.DISCRETE_LINKS.most // 12_000
    ),
    "table entries: one for each step": at(chain_of_tables, N_ENTRIES),
    "table entries: one table": at(one_table, N_ENTRIES),
    "entries of expanded lookups": at(expanded_lookup, limits.EXPANDED_ENTRIES.most),
    "real variables: a chain": at(random_walk, N_REAL),
    "real variables: a loopy chain": at(partial(random_walk, method="loopy"), N_REAL),
    "real links: a grid": at(lambda n: real_grid(n, 2000), limits.REAL_LINKS.most // 10_000),
    "memory: exact, a wide grid": around(lambda n: grid(n, 22, sticky(2), method="exact"), 24, 25),
    "memory: exact, a large tree": around(partial(tree, method="exact"), 1_800_000, 1_900_000),
    "memory: exact, real": around(lambda n: real_grid(n, 14, method="exact"), 420_000, 430_000),
    "memory: loopy": around(lambda n: grid(n, 1000, sticky(16), evidence=True), 2190, 2210),
    "memory: loopy on hard zeros": around(lambda n: grid(n, 1000, 1 - np.eye(3)), 10_900, 11_000),
    "memory: a counter": around(counter, 38_000, 39_000),
    "memory: pair_probs": around(joints, 1_070_000, 1_080_000),
    "smooth: steps × states": at(lambda n: smooth(n, 2), limits.SMOOTHED.most // 2),
    "smooth: pairs": at(lambda n: smooth(n, 4, pairs=True), limits.SMOOTHED.most // 16),
    "smooth: a table for each step": at(smooth_by_step, N_ENTRIES),
    "infer_policy: steps": around(lambda n: policy(n, 230), 99_000, 101_000),
    "infer_policy: states": around(lambda n: policy(10_000, n), 2000, 2100),
    "infer_policy: learning B": around(lambda n: policy(n, 100, learn=True), 4100, 4200),
    "infer_policy: clamped": around(clamped, 97, 99),
}
