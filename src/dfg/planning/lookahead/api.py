"""`dfg.solve`."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import get_backend, searching
from dfg.core import Array, checks, limits
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.model.objective import Objective
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead.bounds import stages_fit
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.problem import from_model, from_pomdp
from dfg.planning.lookahead.search import Search
from dfg.planning.lookahead.solution import Solution
from dfg.planning.planner import OnProgress

MOST_SECONDS = 1e7
TOLERANCE = 1e-6
SENSORS_SHARE = 0.5  # of the time, at most, until the sensors are combined


class Span(NamedTuple):
    """How far ahead to plan."""

    horizon: int | None
    discount: float


def solve(
    problem: Pomdp | Model,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    horizon: int | None = None,
    seconds: float | None = None,
    tolerance: float = TOLERANCE,
    on_progress: OnProgress = None,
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
        span = Span(rules.max_steps if horizon is None else horizon, rules.discount)
    elif not isinstance(problem, Pomdp):
        raise InvalidInputError(f"problem must be a dfg.Pomdp or a dfg.Model; got {problem!r}.")
    elif theta_belief is not None:
        raise InvalidInputError("A Pomdp has no hypotheses, so it takes no theta_belief.")
    else:
        start = problem.start if state_belief is None else state_belief
        start = problem.states.belief("state_belief", start)
        span = Span(horizon, problem.discount)
    spans = [_checked(span)]
    return solve_first(problem, None, start, True, spans, seconds, tolerance, on_progress)


def solve_first(
    problem: Pomdp | Model,
    goal: Goal | None,
    start: Array,
    observes_first: bool,
    spans: list[Span],
    seconds: float | None,
    tolerance: float = TOLERANCE,
    on_progress: OnProgress = None,
) -> Solution:
    """Solve the first of the spans that fits. `goal` replaces what a model is played for."""
    seconds, backend = read_seconds(seconds), searching()
    _compile(get_backend())
    budget = Budget(seconds)
    for horizon, discount in spans:
        if isinstance(problem, Pomdp):
            flat, names = from_pomdp(problem, start)._replace(discount=discount), problem.actions
        else:
            objective, names = Objective.of(problem, goal, horizon, discount), problem.names.actions
            part = budget.part(SENSORS_SHARE)
            flat = from_model(problem, objective, start.ravel(), observes_first, part)
        if stages_fit(flat, horizon):
            break
    largest = float(np.abs(flat.reward).max()) * (horizon or 1 / (1 - discount))
    if largest > np.finfo(float).max ** 0.5:
        raise InvalidInputError(f"Rewards can add up to {largest:.3g}. Scale them down.")
    search = Search(backend, flat, horizon, budget)
    converged = search.run(tolerance, on_progress)
    return Solution(search, converged, start, names, budget.started)


def read_seconds(seconds: float | None) -> float | None:
    return None if seconds is None else checks.positive("seconds", seconds, MOST_SECONDS)


def _checked(span: Span) -> Span:
    if span.horizon is not None:
        return span._replace(horizon=limits.SEARCH_HORIZON.read("horizon", span.horizon))
    if span.discount == 1:
        raise InvalidInputError(
            "The discount is 1, so rewards can add up without end. Give a horizon."
        )
    return span


@cache
def _compile(_: str) -> None:
    """Use every primitive once, so that compiling takes nothing from a time budget."""
    guess = Pomdp([np.eye(2)] * 2, np.full((2, 2, 1), 1.0), [[0, 1], [2, -2]])
    search = Search(searching(), from_pomdp(guess, guess.start), 2, Budget(None))
    search.back_up([(search.stages[-1], guess.start[None])] * 2, ceiling=True)
