"""The upper bound on the optimal value of every belief."""

import numpy as np

from dfg.core import Array
from dfg.protocol.lookahead import Rows, SearchBackend

SAME_DIGITS = 12  # beliefs that agree to this many are one point


class Ceiling:
    """An upper bound: the value if the state were seen, lowered near the beliefs backed up."""

    def __init__(self, backend: SearchBackend, informed: Array) -> None:
        self._backend, self.informed = backend, informed  # (Z, A)
        self.corners = informed.max(axis=1, keepdims=True)
        self._number_of: dict[bytes, int] = {}
        self.points = Rows(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0))
        self._gains = np.zeros(0)

    @property
    def count(self) -> int:
        return len(self._number_of)

    def value(self, beliefs: Rows) -> Array:
        informed = self._backend.best_vectors(beliefs, self.informed, self.informed.shape[1])[0]
        if (n := self.count) == 0:
            return informed
        gains = self._backend.sawtooth(beliefs, self._listed(), self._gains[:n], len(self.corners))
        return np.minimum(informed, self._backend.best_vectors(beliefs, self.corners, 1)[0] - gains)

    def add(self, beliefs: Array, values: Array) -> None:
        certain = (beliefs > 0).sum(axis=1) == 1
        if certain.any():
            self._lower_corners(beliefs[certain].argmax(axis=1), values[certain])
        beliefs, values = beliefs[~certain], values[~certain]
        for belief, gain in zip(beliefs, beliefs @ self.corners[:, 0] - values, strict=True):
            states = np.flatnonzero(belief > 0)
            digits, exponents = np.frexp(belief[states])  # a tiny chance may matter too
            key = states.tobytes() + digits.round(SAME_DIGITS).tobytes() + exponents.tobytes()
            n = self.count
            if (point := self._number_of.setdefault(key, n)) < n:
                self._gains[point] = max(self._gains[point], gain)
                continue
            # The likeliest states come first, since they are the quickest to rule a point out.
            states = states[np.argsort(-belief[states])]
            start, column, value = self.points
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
