"""Learning several kinds of value function side by side, and keeping the one that plays best."""

import itertools
import math
import time
from collections.abc import Callable

from dfg.core import Array
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.learners import KINDS, Kind, copied, new_values
from dfg.planning.marginal.openings import LEARNING, SELECTING
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.marginal.scoring import Scorer
from dfg.planning.marginal.task import Point
from dfg.schemes.marginal.values import Values

# The share of the budget that is spent when each round ends, and the share of a round for scoring.
ROUNDS, SCORING = (0.03, 0.08, 0.16, 0.28, 0.44, 0.62, 0.8, 1.0), 0.12
FIRST_CUT, LAST_CUT = 0.08, 0.44  # when laggards begin to leave the race, and when all have
# A counted race ends once its last rounds have gained less than this, relative to the score.
STALLED_ROUNDS, LEAST_GAIN = 2, 0.003
VERBOSE = False


class Runner:
    """One kind of value function as it learns. Its threads write to it without a lock."""

    def __init__(self, kind: Kind, values: Values) -> None:
        self.kind, self.values = kind, values
        self.means: list[float] = []
        self.error = math.inf

    def scored(self, returns: Array) -> None:
        self.means.append(float(returns.mean()))
        self.error = float(returns.std(ddof=1) / math.sqrt(len(returns)))

    @property
    def promise(self) -> float:
        """Its best score, and as much again as its last round gained."""
        gain = self.means[-1] - max(self.means[:-1], default=-math.inf)
        return max(self.means) + max(gain, 0.0)

    def calibrate(self, score: float) -> None:
        tangents = self.values.tangents._replace(doubt=self.kind.doubt / abs(score or math.inf))
        self.values = self.values._replace(tangents=tangents)


def race(
    scorer: Scorer,
    allowance: Allowance,
    earlier: MarginalPolicy | None,
    advance: Callable[[float], object],
) -> MarginalPolicy:
    """An `earlier` policy goes on learning, and is kept unless another beats it."""
    task, started = scorer.openings.task, time.monotonic()
    runners = [
        Runner(
            kind,
            copied(earlier.values) if earlier and earlier.kind == kind else new_values(task, kind),
        )
        for kind in KINDS
    ]
    best, records = earlier, [-math.inf]
    if earlier:
        records = [scorer.scores([earlier.values], SELECTING, allowance.part(ROUNDS[0]))[0].mean()]
    for number, (begin, end) in enumerate(itertools.pairwise((0, *ROUNDS))):
        spent = begin if allowance.is_counted else (time.monotonic() - started) / allowance.seconds
        if spent < end or best is None:
            share = allowance.part(max(end - spent, 0))
            _learn(scorer, runners, number, share.part(1 - SCORING))
            listed = [runner.values for runner in runners]
            for runner, own in zip(
                runners, scorer.scores(listed, SELECTING, share.part(SCORING)), strict=True
            ):
                runner.scored(own)
            leader = max(runners, key=lambda runner: runner.means[-1])
            if leader.means[-1] > records[-1] or best is None:
                best = MarginalPolicy(task, leader.kind, copied(leader.values))
            records.append(max(records[-1], leader.means[-1]))
            if VERBOSE:
                print(
                    f"  {end:.2f}",
                    *(
                        f"{r.kind.name} [{r.values.clock[0]}] {r.means[-1]:.4g}±{r.error:.2g}"
                        for r in runners
                    ),
                    sep="  ",
                )
            for runner in runners:
                runner.calibrate(records[-1])
            runners = _still_running(runners, end)
        advance(end - begin)
        if allowance.is_counted and _has_stalled(records):
            advance(1 - end)
            break
    assert best is not None
    return best


def _learn(scorer: Scorer, runners: list[Runner], number: int, allowance: Allowance) -> None:
    def job(i: int, share: Allowance) -> None:
        runner, walker = runners[i % len(runners)], scorer.walkers[i]
        luck = scorer.openings.endless(LEARNING, number, i, int(runner.values.clock[0]))
        for _, (start, seed) in zip(share.ticks(walker, 1), luck, strict=False):
            if isinstance(start, Point):
                walker.learn(runner.values, runner.kind, start, seed)

    allowance.side_by_side(job, allowance.n_jobs(len(runners)))


def _still_running(runners: list[Runner], spent: float) -> list[Runner]:
    if spent >= LAST_CUT:
        return [max(runners, key=lambda runner: runner.promise)]
    bar = max(max(runner.means) - runner.error for runner in runners)
    return [
        runner for runner in runners if spent < FIRST_CUT or runner.promise + runner.error >= bar
    ]


def _has_stalled(records: list[float]) -> bool:
    earlier = records[max(len(records) - 1 - STALLED_ROUNDS, 0)]
    return len(records) > STALLED_ROUNDS + 1 and records[-1] - earlier <= LEAST_GAIN * abs(earlier)
