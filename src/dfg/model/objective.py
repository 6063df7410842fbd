"""What an episode is worth: the one score that look-ahead maximises and `play` reports."""

from typing import Any, NamedTuple, Self

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.model.flat import Model
from dfg.model.goals import Goal, by_state


def stated_goal(model: Model, override: Goal | None) -> Goal | None:
    """The goal to play for, or None for the reward or success of the rules."""
    return None if override is None and model.rules.scored else model.goal_or(override)


class Objective(NamedTuple):
    """The rules' reward, else their success, else a goal. Its methods take arrays of indices."""

    rules: Any  # `Rules`, or their like
    utility: Array | None  # (H|1, S) of a goal
    every_step: bool  # whether a goal pays for each move, or only for the last state
    horizon: int | None
    discount: float

    @classmethod
    def of(cls, model: Model, override: Goal | None, horizon: int | None, discount: float) -> Self:
        if (goal := stated_goal(model, override)) is None:
            return cls(model.rules, None, False, horizon, discount)
        check_bounded(horizon, discount)
        utility = _utility(goal, horizon or 1 / (1 - discount))
        return cls(model.rules, utility, goal.use.every_step or horizon is None, horizon, discount)

    def _goal_at(self, states: Array, thetas: Array) -> Array:
        if self.utility is None:
            return np.zeros(len(states))
        return self.utility[thetas % len(self.utility), states]

    def at_start(self, states: Array, thetas: Array) -> Array:
        """Where success is all that counts, an episode can start with it."""
        if self.utility is None and self.rules.reward is None:
            return 1.0 * self.rules.succeeds(states, thetas)
        return np.zeros(len(states))

    def for_move(self, states: Array, actions: Array, next_states: Array, thetas: Array) -> Array:
        if self.utility is None:
            return self.rules.pays(states, actions, next_states, thetas)
        return self._goal_at(next_states, thetas) if self.every_step else np.zeros(len(states))

    def arrival(self, states: Array, thetas: Array) -> Array | None:
        """How far these states are the ones to end in, from 0 to 1; None if no state is."""
        if self.utility is None:
            return None if self.rules.success is None else self.rules.succeeds(states, thetas)
        return None if self.every_step else self._goal_at(states, thetas)

    def at_horizon(self, states: Array, thetas: Array) -> Array:
        return np.zeros(len(states)) if self.every_step else self._goal_at(states, thetas)

    def after_ending(self, states: Array, thetas: Array, steps: Array) -> Array:
        """A goal goes on counting, up to a finite horizon, where an episode has ended."""
        discount, horizon = self.discount, float(self.horizon or np.inf)
        if not self.every_step:
            weight = discount**horizon
        elif discount == 1:
            weight = horizon - steps
        else:
            weight = (discount**steps - discount**horizon) / (1 - discount)
        return weight * self._goal_at(states, thetas)


def check_bounded(horizon: int | None, discount: float) -> None:
    if horizon is None and discount == 1:
        raise InvalidInputError(
            "The discount is 1, so a goal's weights can add up without end. Give a horizon."
        )


def _utility(goal: Goal, n_steps: float) -> Array:
    """A terminal goal's weight, or the log of a per-step one's. The largest weight counts as 1."""
    logs = by_state(goal).log_table[0] - goal.log_table.max()
    if not goal.use.every_step:
        return np.exp(logs)
    return with_zeros_finite(logs, logs.min(initial=0, where=logs > -np.inf), n_steps)


def with_zeros_finite(logs: Array, worst: float, n_steps: float) -> Array:
    """A step on a zero costs more than all other steps together, each at its `worst`."""
    return np.maximum(logs, (worst - 1) * (n_steps + 1))
