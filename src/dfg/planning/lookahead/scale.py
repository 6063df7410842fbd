"""What counts as a small difference in value.

Every tolerance is relative to the value at hand. A state that is avoidable, however much it costs,
must not blur the values of the rest.
"""

from typing import NamedTuple, Self

import numpy as np

from dfg.planning.lookahead.problem import FlatProblem
from dfg.schemes.lookahead.lower import ROUNDING

ROUNDINGS = 8  # a gap of this many backups' rounding cannot be closed
LEAST_SHARE = 1e-3  # of the smallest reward: values near zero are measured against this
USUAL_SPREAD = 1000  # rewards up to this many times the start's value need no special care


class Scale(NamedTuple):
    floor: float
    largest: float  # reward, or the cost of an action that only some states forbid

    @classmethod
    def of(cls, problem: FlatProblem) -> Self:
        reward = problem.mdp.reward[:, problem.is_open.any(axis=0)]
        sizes = np.abs(np.concatenate([reward.ravel(), problem.final[0]]))
        least = sizes.min(initial=1e100, where=sizes > 0)
        return cls(LEAST_SHARE * (least if least < 1e100 else 1.0), float(sizes.max()))

    def size(self, value: float) -> float:
        return max(abs(value), self.floor)

    def enough(self, value: float, tolerance: float) -> float:
        """A gap that counts as closed."""
        return max(tolerance, ROUNDINGS * ROUNDING) * self.size(value)

    def negligible(self, usual: float, value: float) -> float:
        """A probability too small to change `value`: the usual one, unless the stakes are huge."""
        return usual * min(1.0, USUAL_SPREAD * self.size(value) / (self.largest or 1.0))
