"""Point-based value iteration: walk forwards to find beliefs, then back them up in reverse."""

import math
from collections.abc import Callable, Iterable
from itertools import islice, takewhile
from typing import Any

from dfg.core.arrays import distinct
from dfg.core.interrupts import checkpoint
from dfg.planning.lookahead.backups import CALL, Backups, masses
from dfg.planning.lookahead.bounds import first_stages, informed_values
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.problem import Problem
from dfg.planning.lookahead.ties import Ties
from dfg.planning.lookahead.walks import Layer, Walks
from dfg.protocol.lookahead import SearchBackend

USUAL_WORK = 10.0
STALLED = 1e-4  # relative progress that counts as none
MOST_WALKERS = 32
BATCH_VALUES, WALK_VALUES = 100_000, 100_000_000  # in the beliefs of one step, and of all
IMPATIENCE, TIE_WORK, TIE_TOLERANCE = 0.95, 0.3, 1e-3  # for the problem that breaks ties
BOUNDS_SHARE, TIE_SHARE = 0.6, 0.2  # of the time that is left, at most

Progress = Callable[[float], Any] | None


class Search:
    """Tightens the bounds at a problem's openings.

    Attributes:
        stages: by the steps left; only one for an infinite horizon.
        lower, upper: the bounds on the value of the start.
    """

    def __init__(
        self, backend: SearchBackend, problem: Problem, horizon: int | None, budget: Budget
    ) -> None:
        self.budget, self.problem, self.backups = budget, problem, Backups(backend, problem)
        self.scale = self.backups.scale
        self.stages = first_stages(backend, problem, horizon, self.scale, budget.part(BOUNDS_SHARE))
        self._n_walkers = max(1, min(MOST_WALKERS, BATCH_VALUES // self.backups.n_states))
        self.lower, self.upper = -math.inf, math.inf
        self.ties = self._ties(horizon)
        self._walks = Walks(self.backups, self.stages[-1], self.ties)

    def _ties(self, horizon: int | None) -> Ties:
        problem, scale = self.problem, self.scale
        if horizon is None:
            return Ties(scale, self.stages[0].upper.informed)
        arriving = (problem.transition @ problem.final_reward).reshape(problem.reward.shape)
        discount = min(problem.discount, IMPATIENCE)
        soon = problem._replace(reward=problem.reward + arriving, discount=discount)
        budget = self.budget.part(TIE_SHARE)
        hurried = self.budget.spent() > TIE_SHARE
        if not problem.complete or problem.discount < 1 or horizon < 3 or hurried:
            return Ties(scale, informed_values(soon, scale, budget))
        search = Search(self.backups.backend, soon, None, budget)
        solved = search.run(TIE_TOLERANCE, work=TIE_WORK)
        return Ties(
            scale, search.ties.informed, (search.backups, search.stages[0]) if solved else None
        )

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
        return float(max(tolerance * self.scale.size(size), 8 * self.scale.rounding(size)))

    def run(
        self, tolerance: float, on_progress: Progress = None, work: float | None = None
    ) -> bool:
        """Search until the budget ends or the gap closes; whether it closed.

        The kinds of walk share the work, and one that brings nothing gets less of it.
        """
        self.budget = self.budget.part(1)
        walks: list[Any] = [self._walks.rehearse]
        if self.problem.complete:
            walks += [self._walks.probe] + [self._walks.revisit] * (len(self.stages) == 1)
        if self.ties.solved:  # let the hastiest policy be the first one known
            self.back_up(self._walks.rehearse(self._n_walkers, 0, hasty=True), ceiling=False)
        self._measure()
        spent, rounds = [0.0] * len(walks), [0] * len(walks)
        checked_at, last_gap, reported = 0.5, math.inf, 0.0
        while (gap := self.upper - self.lower) > self._enough(tolerance):
            checkpoint()
            kind, before = spent.index(min(spent)), self.backups.work
            rounds[kind] += 1
            target = max(gap / 2, 0.9 * self._enough(tolerance))
            self.back_up(walks[kind](min(rounds[kind], self._n_walkers), target), ceiling=kind > 0)
            self._measure()
            useful = gap - (self.upper - self.lower) > STALLED * gap
            spent[kind] += (self.backups.work - before + CALL) * (1 if useful else 4)

            done = self.backups.work / (work or USUAL_WORK)
            if self.budget.seconds is not None and work is None:
                done = self.budget.spent()
            elif self.backups.work > checked_at:
                if last_gap - gap < STALLED * (gap if self.problem.complete else abs(self.lower)):
                    break
                checked_at, last_gap = 2.5 * self.backups.work, gap
            if on_progress:
                on_progress(min(done, 1) - reported)
                reported = min(done, 1)
            if done >= 1 or self.budget.is_over():
                break
        return self.upper - self.lower <= self._enough(tolerance)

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
