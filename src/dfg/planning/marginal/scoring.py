"""`Scorer`: episodes in belief space, played in earnest."""

from collections import defaultdict
from functools import partial

import numpy as np

from dfg.core import Array
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.learners import Walker
from dfg.planning.marginal.openings import Openings
from dfg.planning.marginal.task import Point
from dfg.schemes.marginal.values import Values

FEWEST_EPISODES, MOST_EPISODES = 2, 1000  # for each job


class Scorer:
    """Attributes:
    walkers: one for each job.
    """

    def __init__(self, openings: Openings) -> None:
        self.openings, task = openings, openings.task
        self.walkers = defaultdict[int, Walker](partial(Walker, task, task.n_steps))

    def scores(self, listed: list[Values], purpose: int, allowance: Allowance) -> list[Array]:
        """The returns of each value function. All have the same luck, for the same purpose."""

        def job(i: int, share: Allowance) -> list[float]:
            turn, which = divmod(i, len(listed))
            walker, luck = self.walkers[i], self.openings.endless(purpose, turn)
            ticks = zip(
                range(MOST_EPISODES), share.ticks(walker, FEWEST_EPISODES), luck, strict=False
            )
            return [
                walker.score(listed[which], start, seed) if isinstance(start, Point) else start
                for _, _, (start, seed) in ticks
            ]

        found = allowance.side_by_side(job, allowance.n_jobs(len(listed)))
        return [np.concatenate(found[i :: len(listed)]) for i in range(len(listed))]
