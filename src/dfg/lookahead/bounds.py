"""Bounds on the optimal value of every belief, with a given number of steps left."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from dfg.errors import TooLargeError
from dfg.lookahead.ceiling import Ceiling
from dfg.lookahead.problem import Problem
from dfg.lookahead.scale import Scale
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


class _Steps:
    """R + γ T v, of shape (A, Z), for the two agents whose values bound all others."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _own_moves(self) -> Any:
        """The moves from each action's rows to that action's own columns."""
        moves, (n_actions, n_states) = self._problem.transition, self._problem.reward.shape
        counts = np.diff(moves.indptr[::n_states])
        columns = moves.indices + np.repeat(np.arange(n_actions) * n_states, counts)
        return type(moves)((moves.data, columns, moves.indptr), (moves.shape[0],) * 2)

    def _with_reward(self, later: Array) -> Array:
        later = later.reshape(self._problem.reward.shape)
        later *= self._problem.discount
        later += self._problem.reward
        return later

    def informed(self, later: Array) -> Array:
        """Of an agent that sees the state from the next step on."""
        return self._with_reward(self._problem.transition @ later.max(axis=0))

    def blind(self, later: Array) -> Array:
        """Of one that never changes action."""
        return self._with_reward(self._own_moves @ later.ravel())


def settle(
    problem: Problem, informed: bool, scale: Scale, out_of_time: Callable[[], bool]
) -> Array:
    """From above, the action values if the state is seen; or from below, of never changing action.

    They have axes (Z, A). Whatever the iterations have yet to add is bounded by their last change.
    """
    values, tail = np.zeros(problem.reward.shape), problem.discount / (1 - problem.discount)
    steps, start = _Steps(problem), problem.openings.sum(axis=0)
    for _ in range(MOST_SWEEPS):
        old, values = values, steps.informed(values) if informed else steps.blind(values)
        change = values - old
        slack = tail * (change.max(initial=0) if informed else change.min(initial=0))
        unsettled = tail * max(change.max(), -change.min())
        if unsettled <= 1e-9 * scale.size((values @ start).max()) or out_of_time():
            break
    return (values + slack).T.copy()


def first_stages(
    backend: Backend,
    problem: Problem,
    horizon: int | None,
    scale: Scale,
    out_of_time: Callable[[], bool],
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
        blind, informed = (settle(problem, seen, scale, out_of_time) for seen in (False, True))
        return [Stage(Vectors(backend, blind, most), Ceiling(backend, informed), math.inf)]
    blind = informed = problem.final_reward[None].repeat(n_actions, axis=0)
    steps, stages = _Steps(problem), list[Stage]()
    for steps_left in range(n_stages):
        if steps_left > 0:
            blind, informed = steps.blind(blind), steps.informed(informed)
        bounds = Vectors(backend, blind.T, most), Ceiling(backend, informed.T)
        stages.append(Stage(*bounds, steps_left, stages[-1] if stages else None))
    return stages
