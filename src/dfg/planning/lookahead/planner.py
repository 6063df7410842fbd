"""Look-ahead as a `Planner`."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dfg.core import checks
from dfg.errors import DfgError
from dfg.filtering.flat import FlatBelief
from dfg.model import Model
from dfg.model.objective import stated_goal
from dfg.planning.diagnosis import unreachable
from dfg.planning.lookahead.api import Span, read_seconds, solve_first
from dfg.planning.lookahead.solution import Solution
from dfg.planning.planner import Choice, OnProgress, Planner

LOOKAHEAD = "lookahead"
LONG_EPISODE = 1000  # steps; a longer one is planned as if it had no end
REMEMBERED = 4  # solutions for each model, which later agents and episodes reuse

_SHELVES: WeakKeyDictionary[Any, Callable[[Hashable], list[Solution]]] = WeakKeyDictionary()


def _shelf(owner: Any, key: Hashable) -> list[Solution]:
    """A list that holds this request's solution, if the owner has met it lately."""
    return _SHELVES.setdefault(owner, lru_cache(REMEMBERED)(lambda _: []))(key)


class LookaheadPlanner(Planner):
    """Solves once for a whole episode, and then chooses by one backup from each belief."""

    recedes = False

    def __init__(
        self,
        model: Model,
        *,
        seconds: float | None = None,
        horizon: int | None = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
    ) -> None:
        self._model, self._seconds = model, read_seconds(seconds)
        self._horizon = None if horizon is None else checks.count("horizon", horizon, 1)
        self._override = model.read_goal(goal, terminal_goal, cautious_goal)
        self._goal = stated_goal(model, self._override)
        # A Pomdp is solved on its own states, which are fewer than those of its model.
        self._pomdp = None if self._override else model.pomdp

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> "LookaheadPlanner":
        problem = self._pomdp or self._model
        start = belief.on_all_states(np.exp(belief.log_joint))
        if self._pomdp:
            start = belief.state_marginals()
        places = np.flatnonzero(start)
        request = observes_first, steps_left, self._horizon, self._seconds
        key = places.tobytes(), start.flat[places].tobytes(), request
        if not (shelf := _shelf(self if self._override else problem, key)):
            task = problem, self._override, start[0], observes_first, self._spans(steps_left)
            shelf.append(solve_first(*task, self._seconds, on_progress=on_progress))
        started = copy(self)
        started.solution = shelf[0]
        return started

    def _spans(self, steps: int | None) -> list[Span]:
        """The episode as it is, and one without an end for when its stages would not fit."""
        discount = self._model.rules.discount
        finite = [Span(steps, discount)] if steps and steps <= LONG_EPISODE else []
        if discount == 1:  # about a tenth of the value is lost over the episode, if it is long
            discount = min(1 - 0.1 / (steps or self._horizon or LONG_EPISODE), 0.99)
        return [*finite, Span(None, discount)]

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()
        actions, ceilings = self.solution.decide(*self._weights(belief), steps_left)
        if self._goal and not self._goal.use.every_step:
            actions = np.where(ceilings > 0, actions, -1)
        actions = actions[position]
        return Choice(actions, 1.0 * (actions[:, None] == np.arange(self._model.n_actions)))

    def _weights(self, belief: FlatBelief) -> tuple[Any, Any]:
        """Some places in the solution's flattened belief, and each item's weights on them."""
        if self._pomdp:
            weights = belief.state_marginals()
            return np.arange(weights.shape[1]), weights
        n_hypotheses = self._model.n_hypotheses
        places = belief.states[:, None] * np.int64(n_hypotheses) + np.arange(n_hypotheses)
        return places.ravel(), np.exp(belief.log_joint, dtype=np.float64).reshape(len(belief), -1)

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        goal, horizon = self._model.goal_or(self._override), steps_left or 2 * self._model.n_states
        return unreachable(self._model, goal, horizon, *belief.possible())

    def facts(self) -> dict[str, Any]:
        if (solution := self.solution) is None:
            return {}
        summary = f"best possible from {solution.value:.4g} to {solution.upper_bound:.4g}"
        if solution.discount < 1:
            summary += f" at discount {solution.discount:g}"
        names = "horizon", "value", "upper_bound", "discount"
        return {"summary": summary, **{name: getattr(solution, name) for name in names}}
