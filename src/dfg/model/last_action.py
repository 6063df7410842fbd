"""A flat model whose states also record the last action, since a sensor sees only the state."""

from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index
from dfg.errors import InvalidInputError
from dfg.model.flat import Model
from dfg.model.goals import Goal, read_goal
from dfg.model.names import Axis
from dfg.protocol import Backend


class LastActionModel(Model):
    """It takes and gives beliefs and goals on the `stated` states, of which it has several copies.

    The first copy is for before any action.
    """

    def __init__(self, stated: Axis, pomdp: Any = None, **tables: Any) -> None:
        self._stated, self.pomdp = stated, pomdp
        super().__init__(**tables)

    @property
    def n_stated(self) -> int:
        return len(self._stated)

    def _stated_index(self) -> Array:
        return np.arange(self.n_states) % self.n_stated

    def as_stated(self, weights: Array) -> Array:
        return weights.reshape(len(weights), -1, self.n_stated, *weights.shape[2:]).sum(axis=1)

    def from_stated(self, weights: Array) -> Array:
        if weights.shape[1] != self.n_stated:
            raise InvalidInputError(
                f"The belief has {weights.shape[1]} states, not {self.n_stated}."
            )
        before_any_action = np.indices((1, self.n_states, *weights.shape[2:]))[1] < self.n_stated
        return weights[:, self._stated_index()] * before_any_action

    def spread(self, state_belief: Any, theta_belief: Any) -> tuple[Any, Any]:
        if state_belief is not None:
            stated = self._stated.spread("state_belief", state_belief)
            stated = stated if hasattr(stated, "shape") else checks.numbers("state_belief", stated)
            rows = self.from_stated(stated.reshape(-1, *stated.shape[-1:] or (1,)))
            state_belief = rows.reshape(*stated.shape[:-1], -1)
        return super().spread(state_belief, theta_belief)

    def read_goal(self, *goals: Any, backend: Backend | None = None) -> Goal | None:
        if (goal := read_goal(self.n_stated, *goals, backend=backend)) is None:
            return None
        index = self._stated_index()
        column = index[None] if goal.column is None else goal.column[:, index]
        return goal._replace(column=as_index(column))
