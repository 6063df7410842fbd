"""Point-based value iteration: walk forwards to find beliefs, then back them up in reverse."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice, takewhile

from dfg.core.arrays import distinct
from dfg.core.interrupts import checkpoint
from dfg.planning.lookahead.backups import CALL, Backups, masses
from dfg.planning.lookahead.bounds import first_stages
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.problem import FlatProblem
from dfg.planning.lookahead.ties import Ties, solve_discounted
from dfg.planning.lookahead.walks import Layer, Walks
from dfg.planning.planner import OnProgress
from dfg.protocol.lookahead import SearchBackend

USUAL_WORK = 5e10  # operations, as `Backups` counts them
STALLED = 1e-4  # relative progress that counts as none
# Gains come ever more slowly, so each check for a stall waits longer than all the work before it.
FIRST_CHECK, CHECK_GROWTH = 2.5e9, 2.5
USELESS_COST = 4  # a walk that brings nothing counts as this many, so its kind is tried less
# A probe aims to halve the gap, but no further than just inside the tolerance.
TARGET_OF_GAP, TARGET_OF_TOLERANCE = 0.5, 0.9
ROUNDINGS = 8  # a gap of this many backups' rounding cannot be closed
MOST_WALKERS = 32
BATCH_VALUES, WALK_VALUES = 100_000, 100_000_000  # in the beliefs of one step, and of all
BOUNDS_SHARE = 0.6  # of the time that is left, at most, for the first bounds


@dataclass
class _WalkKind:
    walk: Callable[[int, float], Iterable[Layer]]
    lowers_ceiling: bool
    turns: int = 0
    cost: float = 0.0


class Search:
    """Tightens the bounds at a problem's openings.

    Attributes:
        stages: by the steps left; only one for an infinite horizon.
        lower, upper: the bounds on the value of the start.
    """

    def __init__(
        self, backend: SearchBackend, problem: FlatProblem, horizon: int | None, budget: Budget
    ) -> None:
        self.budget, self.problem, self.backups = budget, problem, Backups(backend, problem)
        self.scale = self.backups.scale
        self.stages = first_stages(backend, problem, horizon, self.scale, budget.part(BOUNDS_SHARE))
        self._n_walkers = max(1, min(MOST_WALKERS, BATCH_VALUES // self.backups.n_states))
        self.lower, self.upper = -math.inf, math.inf
        self._next_check, self._checked_gap = FIRST_CHECK, math.inf
        if horizon is None:
            self.ties = Ties(self.scale, self.stages[0].upper.informed)
        else:
            self.ties = solve_discounted(self.backups, horizon, budget, Search)
        self._walks = Walks(self.backups, self.stages[-1], self.ties)

    def run(
        self, tolerance: float, on_progress: OnProgress = None, work: float | None = None
    ) -> bool:
        """Search until the gap closes, the budget ends or progress stalls; whether it closed."""
        self.budget = self.budget.part(1)
        is_timed = self.budget.seconds is not None and work is None
        kinds, reported = self._kinds_of_walk(), 0.0
        if self.ties.solved:  # let the quickest policy be the first one known
            self.back_up(self._walks.rehearse(self._n_walkers, 0, discounted=True), ceiling=False)
        self._measure()
        while (gap := self.upper - self.lower) > self._enough(tolerance):
            checkpoint()
            self._take_turn(min(kinds, key=lambda kind: kind.cost), gap, tolerance)
            if not is_timed and self._has_stalled(gap):
                break
            done = self.budget.spent() if is_timed else self.backups.work / (work or USUAL_WORK)
            if on_progress:
                on_progress(min(done, 1) - reported)
                reported = min(done, 1)
            if done >= 1 or self.budget.is_over():
                break
        return self.upper - self.lower <= self._enough(tolerance)

    def _kinds_of_walk(self) -> list[_WalkKind]:
        kinds = [_WalkKind(self._walks.rehearse, lowers_ceiling=False)]
        if self.problem.complete:
            kinds.append(_WalkKind(self._walks.probe, lowers_ceiling=True))
            if len(self.stages) == 1:
                kinds.append(_WalkKind(self._walks.revisit, lowers_ceiling=True))
        return kinds

    def _take_turn(self, kind: _WalkKind, gap: float, tolerance: float) -> None:
        """Walk and back up, with one more walker than last time, and charge the kind for it."""
        kind.turns += 1
        before = self.backups.work
        target = max(TARGET_OF_GAP * gap, TARGET_OF_TOLERANCE * self._enough(tolerance))
        self.back_up(kind.walk(min(kind.turns, self._n_walkers), target), kind.lowers_ceiling)
        self._measure()
        useful = gap - (self.upper - self.lower) > STALLED * gap
        kind.cost += (self.backups.work - before + CALL) * (1 if useful else USELESS_COST)

    def _has_stalled(self, gap: float) -> bool:
        if self.backups.work <= self._next_check:
            return False
        gain = self._checked_gap - gap
        self._next_check, self._checked_gap = CHECK_GROWTH * self.backups.work, gap
        # Where the sensors are cut short the ceiling never falls, so the gap says little.
        return gain < STALLED * (gap if self.problem.complete else abs(self.lower))

    def _measure(self) -> None:
        root, openings = self.stages[-1], self._walks.openings
        values, best = root.lower.best(openings)
        root.lower.touch(best)
        if any(stage.is_full for stage in self.stages):
            reach = dict(zip(root.lower.numbers[best], masses(openings), strict=True))
            for stage in reversed(self.stages):
                reach = stage.lower.forget(reach.items(), stage.after is stage)
        if self.problem.complete:
            upper = root.upper.value(openings)
        else:  # only an agent that sees the state is sure to know as much as the real sensors tell
            upper = self.problem.openings @ root.upper.corners
        self.lower = max(self.lower, float(values.sum()))
        self.upper = max(self.lower, min(self.upper, float(upper.sum())))
        self._walks.value = self.lower

    def _enough(self, tolerance: float) -> float:
        """A gap this small counts as closed."""
        size = max(abs(self.lower), abs(self.upper))
        return float(max(tolerance * self.scale.size(size), ROUNDINGS * self.scale.rounding(size)))

    def back_up(self, walk: Iterable[Layer], ceiling: bool) -> None:
        most = WALK_VALUES // (self._n_walkers * self.backups.n_states)
        layers = list(takewhile(lambda _: not self.budget.is_over(), islice(walk, most)))
        while layers and not self.budget.is_over():
            stage, beliefs = layers.pop()
            beliefs = distinct(beliefs)[0]
            branches = self.backups.branch(beliefs)
            self.backups.raise_lower(stage, beliefs, branches)
            if ceiling:
                self.backups.lower_ceiling(stage, beliefs, branches)
