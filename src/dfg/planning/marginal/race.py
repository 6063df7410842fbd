"""Learning several kinds of value function side by side, and keeping the one that plays best."""

import itertools
import math
import time
from collections.abc import Callable

import numpy as np

from dfg.core import Array
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.learners import KINDS, Kind, copied, new_values
from dfg.planning.marginal.openings import LEARNING, SELECTING
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.marginal.scoring import Scorer
from dfg.planning.marginal.task import Point
from dfg.schemes.marginal.values import ValueFunction

# The share of the budget that is spent when each round ends, and the share of a round for scoring.
ROUNDS, SCORING = (0.03, 0.08, 0.16, 0.28, 0.44, 0.62, 0.8, 1.0), 0.15
FIRST_CUT, LAST_CUT = 0.08, 0.44  # when laggards begin to leave the race, and when all have
# A counted race ends once its last rounds have gained less than this, relative to the score.
STALLED_ROUNDS, LEAST_GAIN = 2, 0.003


class Contestant:
    """One kind of value function as it learns.

    Attributes:
        standings: its score in each round, from how it did beside the best so far.
        error: the standard error of the last such difference.
    """

    def __init__(self, kind: Kind, values: ValueFunction) -> None:
        self.kind, self.values = kind, values
        self.standings: list[float] = []
        self.error = math.inf

    def compared(self, record: float, differences: Array) -> None:
        self.standings.append(record + float(differences.mean()))
        self.error = float(differences.std(ddof=1) / math.sqrt(len(differences)))

    @property
    def promise(self) -> float:
        """Its best score, and as much again as its last round gained."""
        gain = self.standings[-1] - max(self.standings[:-1], default=-math.inf)
        return max(self.standings) + max(gain, 0.0)

    def calibrate(self, score: float) -> None:
        tangents = self.values.tangents._replace(doubt=self.kind.doubt / abs(score or math.inf))
        self.values = self.values._replace(tangents=tangents)


class Race:
    """Attributes:
    best: the policy that has played best. An earlier one goes on learning, and has to be beaten.
    """

    def __init__(self, scorer: Scorer, earlier: MarginalPolicy | None) -> None:
        self._scorer, self._task, self.best = scorer, scorer.openings.task, earlier
        self._records: list[float] = []  # the standing of the best, after each round
        self._contestants = [
            Contestant(
                kind,
                copied(earlier.values)
                if earlier and earlier.kind == kind
                else new_values(self._task, kind),
            )
            for kind in KINDS
        ]

    def run(self, allowance: Allowance, advance: Callable[[float], object]) -> MarginalPolicy:
        started = time.monotonic()
        for begin, end in itertools.pairwise((0, *ROUNDS)):
            spent = (
                begin if allowance.is_counted else (time.monotonic() - started) / allowance.seconds
            )
            is_done = allowance.is_counted and self._has_stalled()
            if self.best is None or (spent < end and not is_done):
                self._learn(allowance.part(max(end - spent, 0) * (1 - SCORING)))
                self._judge(allowance.part(max(end - spent, 0) * SCORING))
                self._cut(end)
            advance(end - begin)
        assert self.best is not None
        return self.best

    def _learn(self, allowance: Allowance) -> None:
        """The threads of one contestant write to it without a lock."""

        def job(i: int, share: Allowance) -> None:
            contestant, walker = (
                self._contestants[i % len(self._contestants)],
                self._scorer.walkers[i],
            )
            luck = self._scorer.openings.endless(LEARNING, i, int(contestant.values.clock[0]))
            for _, (start, seed) in zip(share.ticks(walker, 1), luck, strict=False):
                if isinstance(start, Point):
                    walker.learn(contestant.values, contestant.kind, start, seed)

        allowance.side_by_side(job, allowance.n_jobs(len(self._contestants)))

    def _judge(self, allowance: Allowance) -> None:
        listed = [contestant.values for contestant in self._contestants]
        listed += [self.best.values] if self.best else []
        returns = self._scorer.scores(listed, (SELECTING, len(self._records)), allowance)
        record = self._records[-1] if self._records else float(returns[-1].mean())
        for contestant, own in zip(self._contestants, returns, strict=False):
            contestant.compared(record, own - returns[-1])
        leader = max(self._contestants, key=lambda contestant: contestant.standings[-1])
        if leader.standings[-1] >= record:
            self.best = MarginalPolicy(self._task, leader.kind, copied(leader.values))
        self._records.append(max(record, leader.standings[-1]))
        for contestant in self._contestants:
            contestant.calibrate(float(np.mean(returns, axis=1).max()))

    def _cut(self, spent: float) -> None:
        if spent >= LAST_CUT:
            self._contestants = [max(self._contestants, key=lambda contestant: contestant.promise)]
        elif spent >= FIRST_CUT:
            bar = max(
                max(contestant.standings) - contestant.error for contestant in self._contestants
            )
            self._contestants = [own for own in self._contestants if own.promise + own.error >= bar]

    def _has_stalled(self) -> bool:
        if len(self._records) <= STALLED_ROUNDS:
            return False
        earlier = self._records[-1 - STALLED_ROUNDS]
        return self._records[-1] - earlier <= LEAST_GAIN * abs(earlier)
