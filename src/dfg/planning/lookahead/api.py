"""`dfg.solve`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from dfg.backend import get_backend, searching
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.model.names import Axis
from dfg.model.objective import Objective
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.problem import FlatProblem, from_model, from_pomdp
from dfg.planning.lookahead.search import Progress, Search
from dfg.planning.lookahead.solution import Solution

MOST_STEPS = 10_000
MOST_SECONDS = 1e7
TOLERANCE = 1e-6
SENSORS_SHARE = 0.5  # of the time, at most, until the sensors are combined


def solve(
    problem: Pomdp | Model,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    horizon: int | None = None,
    seconds: float | None = None,
    tolerance: float = TOLERANCE,
    on_progress: Progress = None,
) -> Solution:
    """Plan over beliefs by point-based value iteration, with bounds on the best possible reward.

    A model is solved for the reward or success of its rules, or else for its goal. It shows one
    observation before the first action, as to an `Agent`.

    Args:
        state_belief, theta_belief: where to start; by default, where the problem does.
        horizon: the number of actions. By default a model's `max_steps`, or else no end, which
            needs a discount below 1.
        seconds: take this long, not counting compilation. Without it, a fixed amount of
            work is done, about ten seconds' worth, so that the result is the same in every run.
        tolerance: stop once the bounds are this close, relative to their size.
        on_progress: called with each advance, as a share of the budget.

    Raises:
        InvalidInputError, TooLargeError.
    """
    tolerance = checks.positive("tolerance", tolerance, 1)
    if isinstance(problem, Model):
        start, rules = np.outer(*problem.start(state_belief, theta_belief)), problem.rules
        horizon = rules.max_steps if horizon is None else horizon
        budget = seconds, tolerance, on_progress
        return solve_model(problem, None, start, True, horizon, rules.discount, *budget)
    if not isinstance(problem, Pomdp):
        raise InvalidInputError(f"problem must be a dfg.Pomdp or a dfg.Model; got {problem!r}.")
    if theta_belief is not None:
        raise InvalidInputError("A Pomdp has no hypotheses, so it takes no theta_belief.")
    start = problem.start
    if state_belief is not None:
        start = problem.states.belief("state_belief", state_belief)
    horizon = _read_horizon(horizon, problem.discount)
    return _solve(
        lambda _: from_pomdp(problem, start),
        start,
        problem.actions,
        horizon,
        seconds,
        tolerance,
        on_progress,
    )


def solve_model(
    model: Model,
    goal: Goal | None,
    start: Array,
    observe_first: bool,
    horizon: int | None,
    discount: float,
    seconds: float | None,
    tolerance: float = TOLERANCE,
    on_progress: Progress = None,
) -> Solution:
    """From a joint belief. `goal` replaces what the model is played for."""
    horizon = _read_horizon(horizon, discount)
    objective = Objective.of(model, goal, horizon, discount)
    flatten = partial(from_model, model, objective, start.ravel(), observe_first)
    return _solve(flatten, start, model.names.actions, horizon, seconds, tolerance, on_progress)


def read_seconds(seconds: float | None) -> float | None:
    return None if seconds is None else checks.positive("seconds", seconds, MOST_SECONDS)


def _read_horizon(horizon: int | None, discount: float) -> int | None:
    if horizon is None and discount == 1:
        raise InvalidInputError(
            "The discount is 1, so rewards can add up without end. Give a horizon."
        )
    return None if horizon is None else checks.count("horizon", horizon, 1, MOST_STEPS)


def _solve(
    flatten: Callable[[Budget], FlatProblem],
    start: Array,
    names: Axis,
    horizon: int | None,
    seconds: float | None,
    tolerance: float,
    on_progress: Progress,
) -> Solution:
    seconds, backend = read_seconds(seconds), searching()
    _compile(get_backend())
    budget = Budget(seconds)
    problem = flatten(budget.part(SENSORS_SHARE))
    largest = float(np.abs(problem.reward).max()) * (horizon or 1 / (1 - problem.discount))
    if largest > np.finfo(float).max ** 0.5:
        raise InvalidInputError(f"Rewards can add up to {largest:.3g}. Scale them down.")
    search = Search(backend, problem, horizon, budget)
    converged = search.run(tolerance, on_progress)
    return Solution(search, converged, start, names, budget.started)


@cache
def _compile(_: str) -> None:
    """Use every primitive once, so that compiling takes nothing from a time budget."""
    guess = Pomdp([np.eye(2)] * 2, np.full((2, 2, 1), 1.0), [[0, 1], [2, -2]])
    search = Search(searching(), from_pomdp(guess, guess.start), 2, Budget(None))
    search.back_up([(search.stages[-1], guess.start[None])] * 2, ceiling=True)
