"""What every inference engine is asked, and what it answers."""

import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import TooLargeError
from dfg.graph.limits import MAX_MEMORY
from dfg.schemes.graphs.loopy import Schedule


class Strategy(NamedTuple):
    method: str
    iterations: int | None
    damping: float | None
    tolerance: float | None
    max_memory: float

    def schedule(self, usual: Schedule, precision: type) -> Schedule:
        floor = 64 * float(np.finfo(precision).eps)
        tolerance = max(usual.tolerance, floor) if self.tolerance is None else self.tolerance
        return Schedule(
            self.iterations or usual.iterations, self.damping or usual.damping, tolerance
        )

    @property
    def room(self) -> float:
        """The bytes that any engine may use. A lower `max_memory` binds only exact messages."""
        return max(self.max_memory, MAX_MEMORY)

    def require(self, what: str, n_bytes: float) -> None:
        if n_bytes > self.room:
            raise TooLargeError(
                f"{what} would need about {n_bytes / 2**30:.3g} GiB, and the limit is "
                f"{self.room / 2**30:.3g}. Raise max_memory if the machine has more."
            )

    def refuse_if_exact(self, log2_bytes: float) -> None:
        """For when exact inference will not fit."""
        if self.method == "exact":
            gib = log2_bytes - 30
            size = f"{2**gib:.3g}" if gib < 1000 else f"1e+{gib * math.log10(2):.0f}"
            raise TooLargeError(
                f"Exact inference would need about {size} GiB with the best order found, and "
                f'max_memory allows {self.max_memory / 2**30:.3g}. Use method="loopy" for an '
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
