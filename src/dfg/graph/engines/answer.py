"""What every inference engine is asked, and what it answers."""

import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.errors import TooLargeError
from dfg.schemes.graphs.loopy import Schedule

ROUNDING_STEPS = 64  # in units of the last place: a smaller residual may never be reached
BYTES_PER_JOINT_ENTRY = 40.0  # the joints of pairs pass through five arrays


class Strategy(NamedTuple):
    method: str
    iterations: int | None
    damping: float | None
    tolerance: float | None
    max_memory: float

    def schedule(self, usual: Schedule, precision: type) -> Schedule:
        floor = ROUNDING_STEPS * float(np.finfo(precision).eps)
        tolerance = max(usual.tolerance, floor) if self.tolerance is None else self.tolerance
        iterations, damping = self.iterations or usual.iterations, self.damping or usual.damping
        return Schedule(iterations, damping, tolerance)

    @property
    def room(self) -> float:
        """The bytes that any engine may use. A lower `max_memory` binds only exact messages."""
        return max(self.max_memory, limits.ENGINE_BYTES.most)

    def require(self, what: str, n_bytes: float) -> None:
        limits.ENGINE_BYTES._replace(most=int(self.room)).check(n_bytes, what)

    def refuse_if_exact(self, log2_bytes: float) -> None:
        """For when exact inference will not fit."""
        if self.method == "exact":
            gib = log2_bytes - 30
            size = f"{2**gib:.3g}" if gib < 1000 else f"1e+{gib * math.log10(2):.0f}"
            raise TooLargeError(
                f"Exact inference would need about {size} GiB with the best order found, and "
                f'max_memory allows {self.max_memory / limits.GIB:.3g}. Use method="loopy" for an '
                "approximate answer."
            )


class Answer(NamedTuple):
    values: Array  # flat marginals; or the best values; or means and variances, (2, n)
    log_z: float
    method: str
    exact: bool = True
    converged: bool = True
    iterations: int = 0
    residual: float = 0.0
    skipped: int = 0


class Impossible(Exception):
    """Nothing has positive weight. The argument, if any, is the variable where that showed."""


def total_log(log_scales: Array, variables: Array) -> float:
    """The sum, in float64, of each variable's part of log Z."""
    total = float(np.sum(log_scales, dtype=np.float64))
    if total == -np.inf:
        raise Impossible(variables[np.argmin(log_scales)])
    return total
