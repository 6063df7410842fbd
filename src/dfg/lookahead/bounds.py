"""Bounds on the optimal value of every belief, with a given number of steps left."""

import math
from collections.abc import Callable

import numpy as np

from dfg.errors import TooLargeError
from dfg.lookahead.ceiling import Ceiling
from dfg.lookahead.problem import Problem
from dfg.lookahead.vectors import Vectors
from dfg.protocol import Backend
from dfg.records import Array

MOST_VALUES = 100_000_000  # in the vectors of all stages
MOST_SWEEPS = 20_000


class TooManyStagesError(TooLargeError):
    """The problem might fit with a discount in place of its horizon."""


class Stage:
    """Both bounds, and the stage that follows: itself, if the horizon is infinite."""

    def __init__(
        self, lower: Vectors, upper: Ceiling, steps_left: float, after: "Stage | None" = None
    ) -> None:
        self.lower, self.upper, self.steps_left = lower, upper, steps_left
        self.after = after or self


def _one_step(problem: Problem, later: Array) -> Array:
    """R + γ T v, of shape (Z, A), for one v (Z,) or for each action's own (Z, A)."""
    moves, (n_actions, n_states) = problem.transition, problem.reward.shape
    if later.ndim == 1:
        expected = moves @ later
    else:
        row = np.repeat(np.arange(moves.shape[0]), np.diff(moves.indptr))
        flow = moves.data * later[moves.indices, row // n_states]
        expected = np.bincount(row, flow, moves.shape[0])
    return (problem.reward + problem.discount * expected.reshape(n_actions, n_states)).T.copy()


def settle(problem: Problem, informed: bool, out_of_time: Callable[[], bool]) -> Array:
    """From above, the action values if the state is seen; or from below, of never changing action.

    Whatever the iterations have yet to add is bounded by their last change.
    """
    values, tail = np.zeros(problem.reward.T.shape), problem.discount / (1 - problem.discount)
    for _ in range(MOST_SWEEPS):
        old, values = values, _one_step(problem, values.max(axis=1) if informed else values)
        if tail * np.abs(values - old).max() <= 1e-9 * np.abs(values).max() or out_of_time():
            break
    change = values - old
    return values + tail * (change.max(initial=0) if informed else change.min(initial=0))


def first_stages(
    backend: Backend, problem: Problem, horizon: int | None, out_of_time: Callable[[], bool]
) -> list[Stage]:
    """The stages before any search, by the steps left; or the only one."""
    (n_actions, n_states), n_stages = problem.reward.shape, (horizon or 0) + 1
    most = MOST_VALUES // (n_states * n_stages)
    if most < 2 * n_actions + 4:
        raise TooManyStagesError(
            f"{n_states:,} states × {n_stages:,} stages × {n_actions:,} actions is too much for "
            f"look-ahead, which keeps {MOST_VALUES:,} values. Shorten the horizon, or discount."
        )
    if horizon is None:
        blind, informed = (settle(problem, seen, out_of_time) for seen in (False, True))
        return [Stage(Vectors(backend, blind, most), Ceiling(backend, informed), math.inf)]
    blind = informed = problem.final_reward[:, None].repeat(n_actions, axis=1)
    stages: list[Stage] = []
    for steps_left in range(n_stages):
        bounds = Vectors(backend, blind, most), Ceiling(backend, informed)
        stages.append(Stage(*bounds, steps_left, stages[-1] if stages else None))
        blind, informed = _one_step(problem, blind), _one_step(problem, informed.max(axis=1))
    return stages
