"""Bounds on the optimal value of every belief, with a given number of steps left."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.ceiling import Ceiling
from dfg.planning.lookahead.problem import FlatProblem
from dfg.planning.lookahead.scale import Scale
from dfg.planning.lookahead.vectors import Vectors
from dfg.protocol.lookahead import SearchBackend

MOST_SWEEPS = 20_000
SETTLED = 1e-9  # of the start's value: what further sweeps may still add to a first bound
ROW_ROUNDING = 1e-14  # a row of moves that lacks less than this ends no episode


class Stage:
    """Both bounds, and the stage that follows: itself, if the horizon is infinite.

    A short search of a large problem reaches few stages, so each is laid out on first use.
    """

    def __init__(
        self,
        backend: SearchBackend,
        blind: "_Bound",
        informed: "_Bound",
        most: int,
        steps_left: float,
        after: "Stage | None" = None,
    ) -> None:
        self._backend, self._blind, self._informed, self._most = backend, blind, informed, most
        self.steps_left, self.after = steps_left, after or self

    @cached_property
    def lower(self) -> Vectors:
        return Vectors(self._backend, self._blind.table(), self._most)

    @cached_property
    def upper(self) -> Ceiling:
        return Ceiling(self._backend, self._informed.table())

    @property
    def is_full(self) -> bool:
        return "lower" in vars(self) and self.lower.is_full


class _Bound(NamedTuple):
    """Action values (A, Z) after some iterations, and the most that later ones can add."""

    values: Array
    slack: float = 0.0
    floor: float = -math.inf  # what the worst reward at every step adds up to

    def table(self) -> Array:
        """With axes (Z, A)."""
        return np.add(self.values.T, self.slack, order="C").clip(min=self.floor)


class _Steps:
    """R + γ T v, of shape (A, Z), for the two agents whose values bound all others."""

    def __init__(self, problem: FlatProblem) -> None:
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

    def range_of(self, values: Array) -> tuple[float, float]:
        """Bounds on the expectation of these after any move. An ending counts as 0."""
        least, most = float(values.min()), float(values.max())
        return (min(least, 0.0), max(most, 0.0)) if self._can_end else (least, most)

    @cached_property
    def _can_end(self) -> bool:
        return bool(self._problem.transition.sum(axis=1).min() < 1 - ROW_ROUNDING)

    def informed(self, later: Array) -> Array:
        """Of an agent that sees the state from the next step on."""
        return self._with_reward(self._problem.transition @ later.max(axis=0))

    def blind(self, later: Array) -> Array:
        """Of one that never changes action."""
        return self._with_reward(self._own_moves @ later.ravel())


def _settled(problem: FlatProblem, informed: bool, scale: Scale, budget: Budget) -> _Bound:
    values, tail = np.zeros(problem.reward.shape), problem.discount / (1 - problem.discount)
    steps, start = _Steps(problem), problem.openings.sum(axis=0)
    for _ in range(MOST_SWEEPS):
        old, values = values, steps.informed(values) if informed else steps.blind(values)
        least, most = steps.range_of(values - old)
        unsettled = tail * max(most, -least)
        if unsettled <= SETTLED * scale.size((values @ start).max()) or budget.is_over():
            break
    return _Bound(values, tail * (most if informed else least))


def informed_values(problem: FlatProblem, scale: Scale, budget: Budget) -> Array:
    """From above, the action values (Z, A) without a horizon, if the state were seen."""
    return _settled(problem, True, scale, budget).table()


def _by_steps_left(problem: FlatProblem, budget: Budget) -> Iterator[tuple[_Bound, _Bound]]:
    """The blind and the informed values, which are only bounded once time has run out."""
    steps = _Steps(problem)
    blind = informed = problem.final_reward[None].repeat(len(problem.reward), axis=0)
    yield _Bound(blind), _Bound(informed)
    while True:
        old_blind, old_informed = blind, informed
        blind, informed = steps.blind(blind), steps.informed(informed)
        yield _Bound(blind), _Bound(informed)
        if budget.is_over():
            break
    least, most = steps.range_of(blind - old_blind)[0], steps.range_of(informed - old_informed)[1]
    tail, floor, worst = 0.0, float(blind.min()), float(problem.reward.min())
    while True:
        tail = problem.discount * (1 + tail)
        floor = worst + problem.discount * steps.range_of(np.array(floor))[0]
        yield _Bound(blind, tail * least, floor), _Bound(informed, tail * most)


def _values_needed(problem: FlatProblem, horizon: int | None) -> int:
    """Half of a stage's vectors are at hand: one for each action, and at least two to search."""
    n_actions, n_states = problem.reward.shape
    return n_states * ((horizon or 0) + 1) * 2 * (n_actions + 2)


def stages_fit(problem: FlatProblem, horizon: int | None) -> bool:
    return _values_needed(problem, horizon) <= limits.SEARCH_VALUES.most


def first_stages(
    backend: SearchBackend, problem: FlatProblem, horizon: int | None, scale: Scale, budget: Budget
) -> list[Stage]:
    """The stages before any search, by the steps left; or the only one."""
    limits.SEARCH_VALUES.check(_values_needed(problem, horizon), "Look-ahead")
    n_stages = (horizon or 0) + 1
    most = limits.SEARCH_VALUES.most // (len(problem.states) * n_stages)
    if horizon is None:
        blind = _settled(problem, False, scale, budget.part(0.5))
        informed = _settled(problem, True, scale, budget.part(1))
        return [Stage(backend, blind, informed, most, math.inf)]
    stages: list[Stage] = []
    for steps_left, bounds in zip(range(n_stages), _by_steps_left(problem, budget), strict=False):
        stages.append(Stage(backend, *bounds, most, steps_left, stages[-1] if stages else None))
    return stages
