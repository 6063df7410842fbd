"""Small tasks that active-inference researchers set, and subjects who play them."""

import numpy as np

import dfg


def bandit(counts=None, **settings):
    arm = dfg.Variable(
        ["left", "right"], step=lambda state, action: action, start="left", seen=True
    )
    payout = dfg.Categorical(
        dfg.Dirichlet(np.ones((2, 2)) if counts is None else counts), given=["arm"]
    )
    return dfg.FactoredModel(
        variables={"arm": arm},
        actions=["left", "right"],
        sensors={"payout": payout},
        outcomes={"payout": ["loss", "win"]},
        preferences={"payout": [0.0, 3.0]},
        **settings,
    )


def random_tables(seed):
    rng = np.random.default_rng(seed)
    return {
        "step": rng.dirichlet(np.ones(3), (3, 2)),
        "sensor": rng.dirichlet(np.ones(2), (3, 2)),
        "start": rng.dirichlet(np.ones(3)),
        "liking": rng.normal(size=2),
    }


def drifting(tables, learns=False, **settings):
    """A hidden place that the actions move, and a hidden kind that stays. One sensor reads both."""
    step, sensor = (
        dfg.Dirichlet(4 * tables[k]) if learns else tables[k] for k in ("step", "sensor")
    )
    place = dfg.Variable(
        3, start=tables["start"], step=dfg.Categorical(step, given=["place", "action"])
    )
    return dfg.FactoredModel(
        variables={"place": place, "kind": dfg.Variable(2)},
        actions=[0, 1],
        sensors={"light": dfg.Categorical(sensor, given=["place", "kind"])},
        preferences={"light": tables["liking"]},
        goal=dfg.lookup(np.array([1.0, 0.7, 0.4]), "place"),
        **settings,
    )
