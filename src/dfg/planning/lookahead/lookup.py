"""The policy of a problem in which nothing that matters is hidden: an action for each state."""

import numpy as np

from dfg.core import Array
from dfg.planning.lookahead import dynamic
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.dynamic import BestActions
from dfg.planning.lookahead.problem import FlatProblem
from dfg.planning.lookahead.vectors import Held, first_best


class Lookup:
    method = "dynamic-programming"

    def __init__(self, problem: FlatProblem, horizon: int | None, table: BestActions) -> None:
        self._problem, self._horizon, self.table = problem, horizon, table

    def _values(self, steps_left: int | None) -> Array:
        """(Z, A). Only the actions of the later steps are kept, so their values are made again."""
        table, (mdp, final) = self.table, self._problem[:2]
        if self._horizon and steps_left and steps_left < self._horizon:
            table = dynamic.by_stage(mdp, final, steps_left, Budget(None))
        return table.values + table.slack[0]

    def action_values(self, held: Held, steps_left: int | None) -> Array:
        """(N, A), if the agent knows the state from the next step on."""
        return held.sums(held.weight[:, None] * self._values(steps_left)[held.state])

    def choose(self, held: Held, steps_left: int | None, is_open: Array | None) -> Array:
        own = self.table.at(steps_left)[held.state]
        actions = np.zeros(held.n_items, np.int64)
        actions[held.item] = own
        if len(own) == 1 or not (differs := own != actions[held.item]).any():
            return actions
        best = first_best(self.action_values(held, steps_left), is_open)
        return np.where(np.bincount(held.item, differs, held.n_items) > 0, best, actions)

    def listed(self, steps_left: int | None, worst: float) -> tuple[Array, Array]:
        values = self._values(steps_left).T
        return values, np.arange(len(values))
