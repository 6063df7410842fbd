"""Choosing among equally good actions. With steps to spare, waiting is often one of them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.planning.lookahead.backups import Backups
from dfg.planning.lookahead.bounds import Stage, informed_values
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.scale import Scale
from dfg.protocol.lookahead import Branches

if TYPE_CHECKING:
    from dfg.planning.lookahead.search import Search

DISCOUNT = 0.95
TIME_SHARE = 0.2  # of what is left, at most
WORK, TOLERANCE = 1.5e9, 1e-3  # 3% of a usual search: a harder problem is not worth solving
LEAST_HORIZON = 3  # with fewer steps there are none to spare
SAME_VALUE = 1e-5  # relative; discounted values are not exact enough to be told apart below it


class Ties(NamedTuple):
    """Ties go to the action that is best once rewards are discounted, and then to the lowest."""

    scale: Scale
    informed: Array  # (Z, A) the discounted action values, if the state were seen
    solved: tuple[Backups, Stage] | None = None  # the discounted problem, if it was easy to solve

    def discounted_values(self, beliefs: Array, branches: Branches) -> Array:
        if self.solved is None:
            return beliefs @ self.informed
        backups, stage = self.solved
        return backups.lower_values(stage, beliefs, branches)

    def choose(self, values: Array, discounted: Array) -> Array:
        best = values.max(axis=1, keepdims=True)
        discounted = np.where(values >= best - self.scale.tie(best), discounted, -np.inf)
        top = discounted.max(axis=1, keepdims=True)
        return (discounted >= top - SAME_VALUE * np.abs(top)).argmax(axis=1)


def solve_discounted(backups: Backups, horizon: int, budget: Budget, using: type["Search"]) -> Ties:
    """Break a finite horizon's ties by the same problem with no end, where sooner pays more."""
    problem, scale = backups.problem, backups.scale
    arriving = (problem.transition @ problem.final_reward).reshape(problem.reward.shape)
    discount = min(problem.discount, DISCOUNT)
    discounted = problem._replace(reward=problem.reward + arriving, discount=discount)
    can_dawdle = problem.discount == 1 and horizon >= LEAST_HORIZON
    if not (can_dawdle and problem.complete) or budget.spent() > TIME_SHARE:
        return Ties(scale, informed_values(discounted, scale, budget.part(TIME_SHARE)))
    search = using(backups.backend, discounted, None, budget.part(TIME_SHARE))
    solved = (search.backups, search.stages[0]) if search.run(TOLERANCE, work=WORK) else None
    return Ties(scale, search.ties.informed, solved)
