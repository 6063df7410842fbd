"""A flat model as it was stated: its structure, apart from the numbers that fill it.

Nothing here is merged by value, so each number is one parameter, whatever it happens to equal.
Only what was stated as shared, by `Shared` or by a θ axis of length 1, is tied.
"""

from typing import NamedTuple

from dfg.core import Array
from dfg.model.goals import Goal


class Structure(NamedTuple):
    n_states: int
    n_actions: int
    n_hypotheses: int
    row: Array  # (E,) u · S + x of each edge, ascending
    target: Array  # (E,) x'
    sensor_index: tuple[Array, ...]  # (S,) each state's table; for a noiseless channel, its outcome
    planner_channels: tuple[int, ...]


class Parameters(NamedTuple):
    transition: Array  # (E, H|1) each edge's probability
    sensors: tuple[Array | None, ...]  # (tables, Y, H|1), or None for a noiseless channel
    goal: Goal | None
    action_prior: Array
