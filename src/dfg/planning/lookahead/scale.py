"""What counts as a small difference in value.

Every tolerance is relative to the value at hand. A state that is avoidable, however much it costs,
must not blur the values of the rest.
"""

from typing import NamedTuple, Self

import numpy as np

from dfg.core import Array

ROUNDING = 16 * np.finfo(float).eps  # what a backup can lose
TIE = 1e-12
LEAST_SHARE = 1e-3  # of the smallest reward: values near zero are measured against this
USUAL_SPREAD = 1000  # rewards up to this many times the start's value need no special care


class Scale(NamedTuple):
    floor: float
    largest: float  # reward

    @classmethod
    def of(cls, rewards: list[Array]) -> Self:
        sizes = np.abs(np.concatenate([reward.ravel() for reward in rewards]))
        largest = float(sizes.max())
        least = float(sizes.min(initial=largest, where=sizes > 0))
        return cls(LEAST_SHARE * least, largest)

    def size(self, values: Array) -> Array:
        return np.maximum(np.abs(values), self.floor)

    def rounding(self, values: Array) -> Array:
        return ROUNDING * self.size(values)

    def tie(self, values: Array) -> Array:
        """How far below each value another may lie, and be as good."""
        return TIE * self.size(values)

    def negligible(self, usual: float, value: float) -> float:
        """A probability too small to change `value`: the usual one, unless the stakes are huge."""
        if self.largest == 0:
            return usual
        return usual * min(1.0, USUAL_SPREAD * float(self.size(value)) / self.largest)
