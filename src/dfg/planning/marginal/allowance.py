"""`Allowance`: the time for a part of the search, and sharing it among threads."""

import math
import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from typing import NamedTuple, TypeVar

from dfg.core import interrupts
from dfg.core.threads import in_chunks, usable_threads
from dfg.planning.marginal.learners import Walker

Result = TypeVar("Result")


class Allowance(NamedTuple):
    """Seconds by the clock, or else counted ones, which repeat exactly."""

    seconds: float
    is_counted: bool

    def part(self, share: float) -> "Allowance":
        return self._replace(seconds=self.seconds * share)

    def ticks(self, walker: Walker, least: int) -> Iterator[int]:
        """One for each episode that there is time for."""
        clock = (lambda: walker.work) if self.is_counted else time.monotonic
        started, n = clock(), 0
        while n < least or (clock() - started) * (1 + 0.5 / n) < self.seconds:
            interrupts.checkpoint()
            yield n
            n += 1

    def n_jobs(self, least: int) -> int:
        """As many as keep the threads busy; but counted work must not depend on their number."""
        if self.is_counted:
            return least
        return math.ceil(least / usable_threads()) * usable_threads()

    def side_by_side(self, job: Callable[[int, "Allowance"], Result], n_jobs: int) -> list[Result]:
        """The jobs that have to wait for a thread share its time."""
        share = self.part(1 if self.is_counted else 1 / math.ceil(n_jobs / usable_threads()))
        contexts = [copy_context() for _ in range(n_jobs)]  # with the choice of backend
        return in_chunks(lambda i, _: contexts[i].run(job, i, share), n_jobs, 1)
