"""When a search with no time budget has done enough."""

from bisect import bisect_right

from dfg.planning.lookahead.scale import Scale
from dfg.protocol.lookahead import Process

# For each thread. Only a policy that is still improving quickly gets more than the usual work.
USUAL_WORK, MOST_TIMES_USUAL = 1.25e9, 4
# Gains come ever more slowly, so the search is compared with itself at this share of its work.
LOOK_BACK = 0.35
NO_GAIN, QUICK_GAIN = 0.007, 0.05  # of the value, since then
NARROWING = 0.8  # a gap that has shrunk to this share of what it was is worth more work
# A policy may be poor for a while, before a better one is found.
LEAST_WORK, LEAST_TRIALS, TRIALS_BY_STATE = 2e8, 30, 4
LEAST_WORK_FOR_HASTE = 5e7


def most_work() -> float:
    return MOST_TIMES_USUAL * USUAL_WORK


class Stall:
    """Remembers how the bounds have moved."""

    def __init__(self, scale: Scale, process: Process, wants_bounds: bool) -> None:
        self._scale, self._wants_bounds = scale, wants_bounds
        self._haste, self._discount = process.haste, process.discount
        self._n_trials = TRIALS_BY_STATE * len(process.reward)
        self._works: list[float] = []
        self._bounds: list[tuple[float, float]] = []

    def note(self, work: float, lower: float, upper: float) -> None:
        self._works.append(work)
        self._bounds.append((lower, upper))

    def _then_and_now(self) -> tuple[float, ...]:
        earlier = bisect_right(self._works, LOOK_BACK * self._works[-1]) - 1
        return *self._bounds[earlier], *self._bounds[-1]

    def is_reached(self, n_trials: int) -> bool:
        (old_lower, old_upper, lower, upper), work = self._then_and_now(), self._works[-1]
        gain = (lower - old_lower) / self._scale.size(lower)
        if work >= USUAL_WORK:
            return work >= most_work() or (gain < QUICK_GAIN and n_trials >= LEAST_TRIALS)
        narrows = self._wants_bounds and upper - lower < NARROWING * (old_upper - old_lower)
        has_looked = work >= LEAST_WORK and n_trials >= max(LEAST_TRIALS, self._n_trials)
        return has_looked and gain < NO_GAIN and not narrows

    def one_step(self) -> float:
        """About the least that arriving one step sooner adds to the value."""
        if len(self._haste) == 1:
            return 0.5 * (1 - self._discount) * self._scale.size(self._bounds[-1][0])
        return 0.002 * self._haste[-1] / len(self._haste)

    def is_quick(self) -> bool:
        """Whether a policy that is as good as any is also as quick as it will get."""
        (old_lower, _, lower, upper), work = self._then_and_now(), self._works[-1]
        has_stalled = work >= LEAST_WORK_FOR_HASTE and lower - old_lower <= self.one_step()
        return upper - lower <= self.one_step() or has_stalled or work >= USUAL_WORK
