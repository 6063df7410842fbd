"""The limits on factored models, each from just below and from just above."""

from collections.abc import Callable
from functools import partial

import numpy as np

import dfg
from dfg.core import limits


def observed(variables, actions=("wait",), **parts):
    agent = dfg.Agent(dfg.FactoredModel(variables=variables, actions=actions, **parts))
    agent.observe(last_action=0)
    return agent.marginals


def variables(extra, n_actions=1, most=limits.FACTORED_VARIABLES.most):
    return observed({i: dfg.Variable(2) for i in range(most + extra)}, range(n_actions))


def values(extra):
    return observed({"x": dfg.Variable(limits.FACTORED_VALUES.most + extra)})


def table(extra):
    n_rows = limits.FACTORED_TABLE.most // 10_000 + extra
    chances = np.random.default_rng(0).dirichlet(np.ones(10_000), n_rows)
    return observed(
        {"x": dfg.Variable(n_rows)}, sensors={"y": dfg.Categorical(chances, given=["x"])}
    )


def reads(extra):
    """Each case reads both variables."""
    sizes = {"x": 1000, "y": limits.FUNCTION_READS.most // 2000 - 5 + 10 * extra}
    stated = {name: dfg.Variable(size) for name, size in sizes.items()}
    return observed(stated, rewards=lambda state, _: state["x"] * state["y"])


def marginals(extra):
    """A walk along a thousand cells, beside coins."""
    walk = dfg.Variable(1000, start=0, step=lambda state, _: (state["x"] + 1) % 1000, seen=True)
    coins = {i: dfg.Variable(2) for i in range(limits.MARGINAL_VALUES.most // 2000 + extra)}
    stated = {"actions": ["walk"], "rewards": lambda state, _: state[state["x"]], "discount": 0.9}
    return dfg.solve(dfg.FactoredModel(variables={"x": walk} | coins, **stated), seconds=5)


def drifting(name, size, reach):
    """A variable that moves up to `reach` places round a ring."""
    chances = sum(np.roll(np.eye(size), i + 1, 1) for i in range(reach)) / reach
    return dfg.Variable(size, step=dfg.Categorical(chances, given=[name]))


def flattened(sizes, reach):
    stated = {
        name: drifting(name, size, reach) if reach else dfg.Variable(size)
        for name, size in zip("xy", sizes, strict=True)
    }
    return dfg.FactoredModel(variables=stated, actions=["wait"]).flatten()


def flat_values(reach, extra):
    return flattened([1000, limits.FLAT_VALUES.most // 1000 + extra], reach)


def flat_entries(extra):
    return flattened([1000, limits.FLAT_ENTRIES.most // 25_000 + extra], 5)


def by_efe(variables, horizon=1, n_actions=1, **stated):
    model = dfg.FactoredModel(variables=variables, actions=range(n_actions), **stated)
    return dfg.Agent(model, method="efe", horizon=horizon).step()


def circuit_states(extra):
    sizes = {"x": 1000, "y": limits.CIRCUIT_STATES.most // 1000 + extra}
    stated = {name: dfg.Variable(size) for name, size in sizes.items()}
    return by_efe(stated, rewards=dfg.lookup(np.eye(*sizes.values()), "x", "y"))


def circuit_links(extra):
    size = limits.CIRCUIT_LINKS.most // 210_000 + 10 * extra
    stated = {"x": drifting("x", 1000, 200), "y": dfg.Variable(size)}
    return by_efe(stated, rewards=dfg.lookup(np.eye(1000, size), "x", "y"))


def predictions(extra):
    """Two actions whose predictions never merge."""
    step = dfg.Categorical(
        np.random.default_rng(0).random((6, 2, 1)) * 0.02 * (1 - 6 * np.eye(6))[:, None]
        + np.eye(6)[:, None],
        given=["x", "action"],
    )
    horizon = int(np.log2(limits.EFE_VALUES.most / 20)) + extra
    return by_efe({"x": dfg.Variable(6, start=0, step=step)}, horizon, 2)


CASES: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
    name: (partial(case, 0), partial(case, 1))
    for name, case in {
        "factored variables": variables,
        "factored values": values,
        "factored roots": partial(variables, n_actions=10_000, most=5000),
        "factored table": table,
        "factored reads": reads,
        "factored marginals": marginals,
        "flattened states": partial(flat_values, 1),
        "flattened hypotheses": partial(flat_values, 0),
        "flattened entries": flat_entries,
        "efe states": circuit_states,
        "efe links": circuit_links,
        "efe predictions": predictions,
    }.items()
}
