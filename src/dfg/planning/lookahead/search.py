"""Searching on two threads, in rounds. After each they trade their new vectors.

Nothing else is shared, and a round is a counted amount of work. So the result depends neither on
the number of cores nor on which thread is quicker.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dfg.backend import searching
from dfg.core import Array, threads
from dfg.core.interrupts import checkpoint
from dfg.planning.lookahead import informed, memory, passes, rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.problem import FlatProblem
from dfg.planning.lookahead.scale import Scale
from dfg.planning.lookahead.stopping import Stall, most_work
from dfg.planning.lookahead.vectors import Vectors
from dfg.planning.lookahead.worker import NO_NEWS, Worker
from dfg.planning.planner import OnProgress
from dfg.schemes.lookahead.trials import Bounds

# A round is this share of all the work so far, within limits. Short ones are not worth a thread.
ROUND_SHARE, SHORTEST_ROUND, LONGEST_ROUND, THREADED_ROUND = 0.1, 1e5, 2e7, 1e6
TARGET_OF_GAP, TARGET_OF_TOLERANCE = 0.5, 0.9  # a probe aims to halve the gap, or just to close it
REHEARSED_SHARE = 0.01  # of the gap: a rehearsal with no horizon ends where less is to be gained
LEAST_STATE, LEAST_ROUGH_STATE = 1e-12, 1e-3  # chances that count as none; with sensors cut short
# A tighter informed bound is computed once the search has done this share of its work, if it is at
# most this share of the whole budget.
EARLIEST_TIGHTENING, TIGHTENING_AFTER, TIGHTENING_SHARE = 5e7, 0.1, 0.4
FINISHING_SHARE = 0.02  # of the time, to put the result together


class Search:
    """Tightens the bounds of a policy, of which it leaves the original as it was.

    The first worker rehearses, and keeps the archive. The second probes, unless the sensors are cut
    short: only an agent that sees the state is then sure to know as much as the real ones tell.

    Attributes:
        lower, upper: the bounds on the value of the start, with what haste adds.
    """

    def __init__(self, problem: FlatProblem, policy: Vectors, upper: float) -> None:
        self._process, self._problem, self._hastened = policy.process, problem, policy.hastened
        self.lower, self.upper, self._scale = -np.inf, upper, Scale.of(problem)
        own = policy.copy() if policy.clock else policy  # before any search, no one else has it
        vectors, archive, ceiling = own.bounds
        others = Bounds(memory.copied(vectors), archive._replace(growth=0.0), ceiling)
        self._rehearser = Worker(self._process, own.bounds, policy.clock, seed=1)
        self._prober = Worker(self._process, others, policy.clock, seed=2)
        self._prober.walker.probes = problem.sensing.is_complete
        self._workers = self._rehearser, self._prober
        self._news, self._work = (NO_NEWS, NO_NEWS), 0.0
        openings = rows.as_beliefs(problem.sensing.openings, self._process.block_of)
        horizon = len(self._process.haste) - 1
        is_long = horizon >= passes.LEAST_HORIZON
        self._rehearser.start_from(openings, horizon, is_long * passes.N_REMEMBERED)
        self._prober.start_from(openings, horizon)
        self._passes = passes.Passes(self._rehearser)

    def run(
        self, budget: Budget, tolerance: float, wants_bounds: bool, on_progress: OnProgress
    ) -> Vectors:
        """Search until the gap closes or the budget ends; with no time given, while it improves."""
        budget, slowness = budget.part(1 - FINISHING_SHARE), searching().SLOWNESS
        self._is_timed, reported = budget.seconds is not None, 0.0
        whole = 1e9 * budget.left() if self._is_timed else most_work()
        tightening = self._work_to_tighten(whole / slowness) if wants_bounds else np.inf
        stall = Stall(self._scale, self._process, wants_bounds)
        self._round(0.0)
        while not budget.is_over():
            checkpoint()
            done = min(
                budget.spent() if self._is_timed else (self._work * slowness / whole) ** 0.5, 1
            )
            if on_progress:
                on_progress(done - reported)
            reported = done
            if (target := self._target(stall, tolerance)) is None:
                break
            self._aim(target)
            self._passes.attend()
            if self._work >= max(TIGHTENING_AFTER * tightening, EARLIEST_TIGHTENING):
                self._round(tightening, partial(self._tighten, budget))
                budget, tightening = budget.again(), np.inf
            longest = min(LONGEST_ROUND, 1e9 * budget.left() / 4 if self._is_timed else np.inf)
            self._round(min(max(ROUND_SHARE * self._work, SHORTEST_ROUND), longest / slowness))
        return self._result()

    def _target(self, stall: Stall, tolerance: float) -> float | None:
        """The gap to work towards, or None if the search is over."""
        stall.note(self._work * searching().SLOWNESS, self.lower, self.upper)
        enough = self._scale.enough(max(abs(self.lower), abs(self.upper)), tolerance)
        if self.upper - self.lower <= enough:
            return None if stall.is_quick() else stall.one_step() / 2
        # A pass is worth nothing to the start until it is finished.
        if self._is_timed or self._passes.is_in_first:
            return enough
        return None if stall.is_reached(self._rehearser.walker.n_trials) else enough

    def _aim(self, enough: float) -> None:
        gap, is_endless = self.upper - self.lower, len(self._process.haste) == 1
        usual = LEAST_STATE if self._problem.sensing.is_complete else LEAST_ROUGH_STATE
        for walker in self._rehearser.walker, self._prober.walker:
            walker.negligible = self._scale.negligible(usual, self.lower)
            if walker.probes:
                walker.target = max(TARGET_OF_GAP * gap, TARGET_OF_TOLERANCE * enough)
            else:
                walker.target = (
                    is_endless * REHEARSED_SHARE * min(gap, self._scale.size(self.upper))
                )

    def _round(self, work: float, instead: Callable[[], None] | None = None) -> None:
        """Let both work. The prober may do something else `instead`."""

        def job(i: int, _: int) -> tuple[float, float, Array]:
            worker = self._workers[i]
            if instead and worker is self._prober:
                instead()
                return worker.run(0.0, self._news[1 - i])
            # With a clock to go by, each gets the work that it can do in the same time.
            return worker.run(work * (worker.pace() if self._is_timed else 1), self._news[1 - i])

        with threads.at_most(2 if work >= THREADED_ROUND else 1):
            lowers, uppers, self._news = zip(*threads.in_chunks(job, 2, 1), strict=True)
        self._work += work
        self.lower = max(self.lower, *lowers)
        self.upper = max(self.lower, min(self.upper, *uppers))

    def _work_to_tighten(self, whole: float) -> float:
        if len(self._process.haste) > 1 or not self._prober.walker.probes:
            return np.inf
        work = informed.work_needed(self._process)
        return work if work <= TIGHTENING_SHARE * whole else np.inf

    def _tighten(self, budget: Budget) -> None:
        process, bounds = self._process, self._prober.bounds
        gap = self.upper - self.lower
        values = informed.tightened(process, bounds.ceiling.informed[0], gap, budget.part(0.5))
        fresh = memory.bounds_from(values[None, :, :0], values[None], len(process.first) - 1)
        self._prober.bounds = bounds._replace(ceiling=fresh.ceiling)

    def _result(self) -> Vectors:
        self._rehearser.run(0.0, self._news[1])
        (vectors, archive, _), ceiling = self._rehearser.bounds, self._prober.bounds.ceiling
        ceiling = ceiling._replace(points=memory.trimmed(ceiling.points))
        bounds = Bounds(memory.trimmed(vectors), memory.trimmed(archive), ceiling)
        clock = max(worker.clock for worker in self._workers)
        return Vectors(self._process, bounds, self._hastened, clock)
