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
from dfg.schemes.marginal.values import Values

FEWEST_JOBS, MOST_EPISODES = 2, 1000  # the latter for each job


class Scorer:
    """Attributes:
    walkers: one for each job.
    """

    def __init__(self, openings: Openings) -> None:
        self.openings, task = openings, openings.task
        self.walkers = defaultdict[int, Walker](partial(Walker, task, task.n_steps))

    def scores(
        self, listed: list[Values], luck: tuple[int, ...], allowance: Allowance, fewest: int = 2
    ) -> Array:
        """A row of returns for each value function, with the same luck in each column."""

        n_jobs = allowance.n_jobs(FEWEST_JOBS)

        def job(i: int, share: Allowance) -> list[list[float]]:
            walker = self.walkers[i]
            starts = islice(self.openings.endless(*luck, i), MOST_EPISODES)
            return [
                [
                    walker.score(values, start, seed) if isinstance(start, Point) else start
                    for values in listed
                ]
                for _, (start, seed) in zip(
                    share.ticks(walker, math.ceil(fewest / n_jobs)), starts, strict=False
                )
            ]

        return np.concatenate(allowance.side_by_side(job, n_jobs)).T
