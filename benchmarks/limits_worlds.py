"""The limits on bundled worlds and sweeps, each from just below and from just above.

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
}
