"""Bounds on the optimal value of every belief, with a given number of steps left."""

import math
from collections.abc import Callable

import numpy as np

from dfg.belief_records import Rows
from dfg.errors import TooLargeError
from dfg.lookahead.problem import Problem
from dfg.protocol import Backend
from dfg.records import Array

MOST_VALUES = 100_000_000  # in the vectors of all stages
LEAST_ROOM = 32
MOST_SWEEPS = 20_000


def as_rows(table: Array) -> Rows:
    row, column = np.nonzero(table)
    start = np.searchsorted(row, np.arange(len(table) + 1))
    return Rows(start, np.ascontiguousarray(column), table[row, column])


class Vectors:
    """A lower bound: the values α(z) of policies, of which a belief takes the best.

    The room grows with the work done. When it is full, those least recently chosen make way.
    """

    def __init__(self, backend: Backend, first: Array, most: int) -> None:
        self._backend, self._most, self._n_added, self._clock = backend, most, 0, 0
        self.count = self._n_first = first.shape[1]
        self.table, self._used = first.copy(), np.zeros(self.count, int)

    def best(self, beliefs: Rows) -> tuple[Array, Array]:
        return self._backend.best_vectors(beliefs, self.table, self.count)

    def touch(self, chosen: Array) -> None:
        self._clock += 1
        self._used[chosen] = self._clock

    def add(self, vectors: Array) -> None:
        self._n_added += len(vectors)
        room = min(self._n_first + LEAST_ROOM + int(16 * math.sqrt(self._n_added)), self._most)
        vectors = vectors[: room // 4]
        if self.count + len(vectors) > room:
            kept = np.sort(np.argsort(-self._used[: self.count], kind="stable")[: room * 3 // 4])
            self.count = len(kept)
            self.table[:, : self.count] = self.table[:, kept]
            self._used[: self.count] = self._used[kept]
        end = self.count + len(vectors)
        if end > len(self._used):
            # Rows whose length is a power of two would all compete for the same cache lines.
            extra = min(2 ** end.bit_length() + 8, self._most) - len(self._used)
            self.table = np.pad(self.table, ((0, 0), (0, extra)))
            self._used = np.pad(self._used, (0, extra))
        self.table[:, self.count : end], self._used[self.count : end] = vectors.T, self._clock
        self.count = end


class Ceiling:
    """An upper bound: the value if the state were seen, lowered near the beliefs backed up."""

    def __init__(self, backend: Backend, informed: Array) -> None:
        self._backend, self.informed = backend, informed  # (Z, A)
        self.corners = informed.max(axis=1, keepdims=True)
        self._number_of: dict[bytes, int] = {}
        self.points = Rows(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0))
        self._gains = np.zeros(0)

    @property
    def count(self) -> int:
        return len(self._number_of)

    def informed_value(self, beliefs: Rows) -> Array:
        """If the state were seen from the next step on."""
        return self._backend.best_vectors(beliefs, self.informed, self.informed.shape[1])[0]

    def value(self, beliefs: Rows) -> Array:
        informed, n = self.informed_value(beliefs), self.count
        if n == 0:
            return informed
        points = self._listed()
        gains = self._backend.sawtooth(beliefs, points, self._gains[:n], len(self.corners))
        return np.minimum(informed, self._backend.best_vectors(beliefs, self.corners, 1)[0] - gains)

    def add(self, beliefs: Array, values: Array) -> None:
        certain = np.count_nonzero(beliefs, axis=1) == 1
        if certain.any():
            self._lower_corners(beliefs[certain].argmax(axis=1), values[certain])
        beliefs, values = beliefs[~certain], values[~certain]
        for belief, gain in zip(beliefs, beliefs @ self.corners[:, 0] - values, strict=True):
            states = np.flatnonzero(belief)
            key, n = states.tobytes() + belief[states].round(12).tobytes(), self.count
            if (point := self._number_of.setdefault(key, n)) < n:
                self._gains[point] = max(self._gains[point], gain)
                continue
            # The likeliest states come first, since they are the quickest to rule a point out.
            states, (start, column, value) = states[np.argsort(-belief[states])], self.points
            self._gains = _written(self._gains, n, [gain])
            self.points = Rows(
                _written(start, n + 1, [start[n] + len(states)]),
                _written(column, start[n], states),
                _written(value, start[n], belief[states]),
            )

    def _lower_corners(self, states: Array, values: Array) -> None:
        fall = np.zeros_like(self.corners)
        fall[states, 0] = self.corners[states, 0] - values
        self.corners -= fall
        if self.count:
            self._gains[: self.count] -= self._backend.best_vectors(self._listed(), fall, 1)[0]

    def _listed(self) -> Rows:
        (start, column, value), n = self.points, self.count
        return Rows(start[: n + 1], column[: start[n]], value[: start[n]])


def _written(array: Array, at: int, values: Array) -> Array:
    """The array with values put in place, made longer if need be."""
    if at + len(values) > len(array):
        array = np.pad(array, (0, at + 2 * len(values)))
    array[at : at + len(values)] = values
    return array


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
    if most < n_actions + 4:
        raise TooLargeError(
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
