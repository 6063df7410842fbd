"""The limits on bundled worlds, sweeps and pymdp, each from just below and from just above.

A case makes its input in the current folder. Below the limit it must work in 8 GiB of address
space; above, it must be refused at once.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import dfg
from dfg.core import limits
from dfg.experiments import grid, play, results, summarise, sweep


def first_steps(name, **options):
    """Whole episodes of the largest worlds take long, and no more memory than their first steps."""
    world = dfg.envs.make(name, **options)
    world.max_steps = 2
    return play(world, 16)  # a whole batch, at this size


def first_filtering(name, **options):
    """Simulate and filter two steps of a batch, with an action that is allowed at the start."""
    world = dfg.envs.make(name, **options)
    playing, actions = np.arange(16), np.zeros(16, int)
    ongoing, belief = world.begin(playing), world.first_belief().select(actions)
    for _ in range(2):
        ongoing.act(playing, actions)
        belief = belief.advanced(actions, ongoing.observe(playing))[0]
    return belief


def combinations(count):
    """One episode of each, in a world where one takes a millisecond."""
    dampings = np.linspace(0.1, 1, count)
    settings = grid("wumpus", size=2, method="dyn-channel", iterations=1, damping=dampings)
    return len(summarise(sweep(settings, "combinations.csv", 1)))


def episodes(count):
    """Resume a file that lacks only its last job, since playing the others would take hours."""
    (setting,), path = grid("wumpus"), Path("episodes.csv")
    if count <= limits.EPISODES.most:
        made_up = (
            results.EpisodeResult(setting, i, i % 25, True, 1.0, 9, "") for i in range(count - 250)
        )
        results.write(path, results.Sheet(made_up))
    return len(summarise(sweep([setting], path, count)))


def imported(a, b, **options):
    from pymdp.agent import Agent

    model = dfg.io.from_pymdp(Agent(A=a, B=b, **options))
    # One short plan, since settling a channel of 25 million entries takes minutes.
    return dfg.Agent(model, iterations=2, joint=False).step([0] * len(a))


def drifting(size, reach):
    """A factor that moves up to `reach` - 1 places round a ring."""
    return sum(np.roll(np.eye(size), i + 1, 0) for i in range(reach))[:, :, None] / reach


def static(size):
    return np.eye(size)[:, :, None]


def noisy(*shape):
    return np.moveaxis(np.random.default_rng(0).dirichlet(np.ones(shape[0]), shape[1:]), -1, 0)


def pymdp_values(factor, extra):
    b = [factor(1000), factor(limits.PYMDP_VALUES.most // 1000 + extra)]
    return imported([noisy(2, 1000)], b, A_dependencies=[[0]])


def pymdp_transitions(extra):
    b = [drifting(1000, 5), drifting(limits.PYMDP_ENTRIES.most // 25_000 + extra, 5)]
    return imported([noisy(2, 1000)], b, A_dependencies=[[0]])


def pymdp_channels(extra):
    n_outcomes = limits.PYMDP_ENTRIES.most // 250_000 + extra
    return imported([noisy(n_outcomes, 500, 500)], [drifting(500, 1), static(500)])


def pymdp_factor(extra):
    """A factor that depends on one part of θ, and so is written out for all of θ."""
    moves = np.stack([drifting(1000, 1), drifting(1000, 1)[::-1]], axis=2)
    b = [moves, static(2), static(limits.PYMDP_FACTOR.most // 2_000_000 + extra)]
    return imported([noisy(2, 1000)], b, A_dependencies=[[0]], B_dependencies=[[0, 1], [1], [2]])


def _either_side(case, below=0):
    return partial(case, below), partial(case, below + 1)


def _by_size(name, size, **options):
    return _either_side(lambda side: first_steps(name, size=side, **options), size)


def _factored(name, option, limit, **options):
    return _either_side(lambda n: first_filtering(name, **options, **{option: n}), limit.most)


CASES: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
    "frozen-lake side": _by_size("frozen-lake", limits.GRID_SIDE.most),
    "wumpus side": _by_size("wumpus", limits.GRID_SIDE.most),
    "rocksample side": _by_size("rocksample", limits.GRID_SIDE.most),
    "doorkey side": _by_size("doorkey", limits.DOORKEY_SIDE.most),
    "rocksample rocks": _either_side(
        lambda n: first_steps("rocksample", size=5, rocks=n), limits.ROCKS.most
    ),
    "rocksample states": _by_size("rocksample", 12, rocks=10),
    "rocksample states × cells": _either_side(
        lambda n: first_steps("rocksample", size=limits.GRID_SIDE.most, rocks=n), 4
    ),
    "factored lake side": _by_size("lake", limits.GRID_SIDE.most),
    "factored rocks": _factored(
        "rocks", "rocks", limits.FACTORED_ROCKS, size=limits.GRID_SIDE.most
    ),
    "factored plant": _factored("plant", "size", limits.UNITS),
    "factored ring": _factored("ring", "size", limits.UNITS),
    "factored hunt": _factored("hunt", "size", limits.HUNT_SIDE, things=limits.THINGS.most),
    "factored things": _factored("hunt", "things", limits.THINGS),
    "sweep combinations": _either_side(combinations, limits.COMBINATIONS.most),
    "sweep episodes": _either_side(episodes, limits.EPISODES.most),
    "pymdp states": _either_side(partial(pymdp_values, lambda size: drifting(size, 1))),
    "pymdp hypotheses": _either_side(partial(pymdp_values, static)),
    "pymdp transitions": _either_side(pymdp_transitions),
    "pymdp channels": _either_side(pymdp_channels),
    "pymdp factor": _either_side(pymdp_factor),
}
