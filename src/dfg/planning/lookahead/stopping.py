"""When a search with no time budget has done enough."""

from bisect import bisect_right

from dfg.planning.lookahead.scale import Scale
from dfg.protocol.lookahead import Process

USUAL_WORK = 2e9  # the most, for each thread
# Gains come ever more slowly, so the search is compared with itself at this share of its work.
LOOK_BACK = 0.35
LEAST_WORK, LEAST_TRIALS = 2e8, 30  # a policy may be poor for a while, before a better one is found
LEAST_WORK_FOR_HASTE = 5e7
NO_GAIN = 4e-3  # of the value
NARROWING = 0.8  # a gap that shrinks to this share of what it was is worth more work


class Stall:
    """Remembers how the bounds have moved."""

    def __init__(self, scale: Scale, process: Process, wants_bounds: bool) -> None:
        self._scale, self._wants_bounds = scale, wants_bounds
        self._history: list[tuple[float, float, float]] = []
        self._haste, self._discount = process.haste, process.discount

    def one_step(self, value: float) -> float:
        """About the least that arriving one step sooner adds to a value."""
        if len(self._haste) == 1:
            return 0.5 * (1 - self._discount) * self._scale.size(value)
        return 0.002 * self._haste[-1] / len(self._haste)

    def _earlier(self, work: float) -> tuple[float, float]:
        return self._history[bisect_right(self._history, LOOK_BACK * work, key=lambda h: h[0]) - 1][
            1:
        ]

    def is_reached(self, lower: float, upper: float, work: float, n_trials: int) -> bool:
        self._history.append((work, lower, upper))
        old_lower, old_upper = self._earlier(work)
        improves = lower - old_lower > NO_GAIN * self._scale.size(lower)
        narrows = self._wants_bounds and upper - lower < NARROWING * (old_upper - old_lower)
        return work >= LEAST_WORK and n_trials >= LEAST_TRIALS and not (improves or narrows)

    def is_quick(self, lower: float, upper: float, work: float) -> bool:
        """Whether a policy that is as good as any is also as quick as it will get."""
        if upper - lower <= (one_step := self.one_step(lower)):
            return True
        return work >= LEAST_WORK_FOR_HASTE and lower - self._earlier(work)[0] <= one_step
