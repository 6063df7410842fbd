"""Acting on a look-ahead solution."""

from contextlib import suppress

import numpy as np

from dfg.backend import active
from dfg.core import Array
from dfg.errors import InvalidInputError, TooLargeError
from dfg.filtering.flat import Beliefs
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.model.objective import stated_goal
from dfg.planning.lookahead.api import Progress, Solution, read_seconds, solve_model
from dfg.planning.messages.planner import Choice

MOST_STAGES = 1000  # a longer episode is planned as if it had no end
REMEMBERED = 4


class Lookahead:
    """Solves once for a whole episode, and then chooses by one backup from each belief."""

    def __init__(
        self, model: Model, goal: Goal | None, horizon: int | None, seconds: float | None
    ) -> None:
        self._model, self._override, self._horizon = model, goal, horizon
        self._seconds, self.goal = read_seconds(seconds), stated_goal(model, goal)
        self._solutions: dict[object, Solution] = {}

    def solve(
        self, start: Array, observe_first: bool, steps: int | None, on_progress: Progress = None
    ) -> Solution:
        """The solution from a joint belief. The model keeps the last few, for other agents."""
        discount = self._model.rules.discount
        if steps is not None and steps <= MOST_STAGES:
            with suppress(TooLargeError):
                return self._remembered(start, (observe_first, steps, discount), on_progress)
        if discount == 1:
            discount = min(1 - 0.1 / (steps or self._horizon or MOST_STAGES), 0.99)
        return self._remembered(start, (observe_first, None, discount), on_progress)

    def _remembered(
        self, start: Array, task: tuple[bool, int | None, float], on_progress: Progress
    ) -> Solution:
        model = self._model
        known = self._solutions if self._override else model.placed(active(), "solutions", dict)
        places = np.flatnonzero(start)
        request = *task, self._seconds
        key = places.tobytes(), start.flat[places].tobytes(), request
        if (solution := known.get(key)) is None:
            solution = solve_model(model, self._override, start, *request, on_progress=on_progress)
            if len(known) >= REMEMBERED:
                known.clear()
            known[key] = solution
        return solution

    def choose(self, solution: Solution, beliefs: Beliefs, steps_left: int | None) -> Choice:
        """Action -1 stands where no policy can reach a terminal goal."""
        n, n_hypotheses = len(beliefs.joint), self._model.n_hypotheses
        places = beliefs.states[:, None] * np.int64(n_hypotheses) + np.arange(n_hypotheses)
        weights = np.exp(beliefs.joint, dtype=np.float64).reshape(n, -1)
        actions, hopes = solution.decide(places.ravel(), weights, steps_left)
        if self.goal and not self.goal.use.every_step:
            actions = np.where(hopes > 0, actions, -1)
        chosen = 1.0 * (actions[:, None] == np.arange(self._model.n_actions))
        return Choice(actions, chosen, np.full(n, steps_left or 2 * self._model.n_states))


def refuse_unused(method: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InvalidInputError(f"{given[0]} has no effect on the method {method!r}. Leave it out.")
