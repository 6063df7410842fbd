"""One thread's share of a search."""

import time

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.planning.lookahead import memory
from dfg.protocol.lookahead import Beliefs, Process
from dfg.schemes.lookahead import trials
from dfg.schemes.lookahead.trials import WALKER, Bounds, Trials

LONGEST_WALK = 1000  # steps, with no horizon; or twice the blocks, if that is more
PATH_ENTRIES, MET_ENTRIES, NEWS_VALUES = 20_000_000, 500_000, 400_000
PRIOR_WORK = 1e7  # is taken to have gone at the usual pace
NO_NEWS = np.zeros(0)


class Worker:
    """Runs trials from some openings, and changes the bounds that it is given.

    Attributes:
        walker: where its trial stands; see `WALKER`.
    """

    def __init__(self, process: Process, bounds: Bounds, clock: float, seed: int) -> None:
        self._backend, self._process, self.bounds = searching(), process, bounds
        self._desk, self.walker = memory.new_desk(process, clock), memory.records(1, WALKER)[0]
        self.walker.seed = 1 + (seed * 1_000_003 + int(clock)) % 2_147_483_646
        self._first_clock, self._nanoseconds = clock, 0.0
        depth = len(process.haste) - 1 or max(LONGEST_WALK, 2 * len(process.first))
        self._largest = int(np.diff(process.first).max())
        self._path = memory.new_beliefs(depth, min(depth * self._largest, PATH_ENTRIES))
        self._news = np.empty(NEWS_VALUES + len(process.reward))

    @property
    def clock(self) -> float:
        return float(self._desk.work[0])

    def pace(self) -> float:
        """How much quicker than usual its work has been."""
        return (self.clock - self._first_clock + PRIOR_WORK) / (self._nanoseconds + PRIOR_WORK)

    def start_from(self, openings: Beliefs, stage: int, n_remembered: int = 0) -> None:
        """It will remember so many of the beliefs that it meets, in `trial.met`."""
        own = openings._replace(rows=openings.rows.copy())
        met = memory.new_beliefs(n_remembered, min(n_remembered * self._largest, MET_ENTRIES))
        self.trial = Trials(self.walker, own, self._path, met, met, self._news)
        self.walker.root, self.walker.depth = stage, 0

    def run(self, work: float, heard: Array = NO_NEWS) -> tuple[float, float, Array]:
        """The bounds on the openings, the upper one only if it probes; and the new vectors."""
        process, (vectors, archive, ceiling) = self._process, self.bounds
        vectors = memory.with_room(vectors, process)
        archive = memory.with_room(archive, process) if archive.growth else archive
        if self.walker.probes:
            ceiling = ceiling._replace(points=memory.with_room(ceiling.points, process))
        self.bounds = Bounds(vectors, archive, ceiling)
        tables = process, self.bounds, self.trial, self._desk, heard, self.clock + work
        started = time.perf_counter_ns()
        lower, upper = self._backend.run(trials.search, *tables)
        self._nanoseconds += (time.perf_counter_ns() - started) / self._backend.SLOWNESS
        return (
            lower,
            upper if self.walker.probes else np.inf,
            self._news[: self.walker.n_news].copy(),
        )
