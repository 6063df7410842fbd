"""`Scorer`: episodes in belief space, played in earnest."""

import math
from collections import defaultdict
from functools import partial
from itertools import islice

import numpy as np

from dfg.core import Array
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.learners import Walker
from dfg.planning.marginal.openings import Openings
from dfg.planning.marginal.task import Point
from dfg.schemes.marginal.values import ValueFunction

FEWEST_JOBS, MOST_EPISODES = 2, 1000  # the latter for each job
CHECKED_EVERY, SURE, SAME = 12, 4.0, 5e-4  # episodes; standard errors; and a relative difference


class Scorer:
    """Attributes:
    walkers: one for each job.
    """

    def __init__(self, openings: Openings) -> None:
        self.openings, task = openings, openings.task
        self.walkers = defaultdict[int, Walker](partial(Walker, task, task.n_steps))

    def scores(
        self,
        listed: list[ValueFunction],
        luck: tuple[int, ...],
        allowance: Allowance,
        fewest: int = 2,
    ) -> Array:
        """A row of returns for each value function, with the same luck in each column. Several are
        played only until it is clear how they compare."""
        n_jobs = allowance.n_jobs(FEWEST_JOBS)

        def job(i: int, share: Allowance) -> list[list[float]]:
            walker, columns = self.walkers[i], []
            starts = islice(self.openings.endless(*luck, i), MOST_EPISODES)
            for n, (start, seed) in zip(
                share.ticks(walker, math.ceil(fewest / n_jobs)), starts, strict=False
            ):
                columns.append(
                    [
                        walker.score(own, start, seed) if isinstance(start, Point) else start
                        for own in listed
                    ]
                )
                if (
                    len(listed) > 1
                    and (n + 1) % CHECKED_EVERY == 0
                    and _is_clear(np.array(columns))
                ):
                    break
            return columns

        return np.concatenate(allowance.side_by_side(job, n_jobs)).T


def _is_clear(columns: Array) -> bool:
    """Whether each is surely worse than the best, or as good as equal to it."""
    best = columns[:, columns.mean(axis=0).argmax()]
    losses = best[:, None] - columns
    errors = losses.std(axis=0) / math.sqrt(len(columns))
    return bool((errors <= np.maximum(losses.mean(axis=0) / SURE, SAME * abs(best.mean()))).all())
