"""Solving a problem whose states are listed."""

import time
from typing import Any

import numpy as np

from dfg.backend import get_backend
from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.model.objective import Objective
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead import rows
from dfg.planning.lookahead.blocks import find_blocks, reordered
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.listing import check_grid
from dfg.planning.lookahead.problem import FlatProblem, from_model, from_pomdp
from dfg.planning.lookahead.progress import endings
from dfg.planning.lookahead.scale import Scale
from dfg.planning.lookahead.solution import AnySolution, Question, Solution
from dfg.planning.lookahead.solver import Effort, Solved, compile_kernels, searched, solve_flat
from dfg.planning.lookahead.vectors import Vectors
from dfg.planning.planner import OnProgress

MOST_SECONDS = 1e7
NO_TIME = 1e-9  # seconds, in which only the sensors without noise are combined
# The long run, in steps. With something hidden it is short, but enough to cross the world often.
SEEN_LONG_RUN, HIDDEN_LONG_RUN, CROSSINGS = 1_000_000, 100, 5
SENSORS_SHARE = 0.5  # of the time, at most, until the sensors are combined


def solve_listed(
    problem: Model | Pomdp,
    beliefs: tuple[Any, Any],
    horizon: int | None,
    tolerance: float,
    solution: Solution | None,
    seconds: float | None,
    on_progress: OnProgress,
) -> Solution:
    """`dfg.solve`, once its arguments are checked."""
    state_belief, theta_belief = beliefs
    if solution is not None:
        question = solution.question
    elif isinstance(problem, Model):
        check_grid(problem)
        start, rules = np.outer(*problem.start(state_belief, theta_belief)), problem.rules
        span = horizon or rules.max_steps, rules.discount
        question = Question(start, True, *span, problem.names)
    elif theta_belief is not None:
        raise InvalidInputError("A Pomdp has no hypotheses, so it takes no theta_belief.")
    else:
        start = problem.start if state_belief is None else state_belief
        start = problem.states.belief("state_belief", start)
        question = Question(start, True, horizon, problem.discount, problem.names)
    effort = Effort(new_budget(seconds), tolerance, True, on_progress)
    if solution is not None and isinstance(solution.solved.policy, Vectors):
        return _as_solution(question, searched(solution.solved, effort), effort)
    return answer(problem, None, question, effort)


def read_seconds(seconds: float | None) -> float | None:
    return None if seconds is None else checks.positive("seconds", seconds, MOST_SECONDS)


def new_budget(seconds: float | None) -> Budget:
    if seconds is not None:
        compile_kernels(get_backend())
    return Budget(seconds)


def answer(
    problem: Pomdp | Model, goal: Goal | None, question: Question, effort: Effort
) -> Solution:
    """`goal` replaces what a model is played for."""
    flat = _flattened(problem, goal, question, effort.budget.part(SENSORS_SHARE))
    return _as_solution(question, solve_flat(flat, question.horizon, effort), effort)


def can_end(problem: Pomdp | Model, question: Question) -> bool:
    """Whether a task that is played for its rules has any ending."""
    if isinstance(problem, Model) and problem.rules.can_end:
        return True
    flat = _flattened(problem, None, question, Budget(NO_TIME))
    return bool(endings(flat.mdp.moves, flat.mdp.reward, flat.is_open).any())


def long_run_discount(problem: Pomdp | Model, goal: Goal | None, question: Question) -> float:
    """One that stands for the long run: as near to 1 as the method can afford."""
    flat = _flattened(problem, goal, question._replace(discount=0.5), Budget(NO_TIME))
    (moves, reward, _, _), roots = flat.mdp, find_blocks(flat)
    if (roots == np.arange(len(roots))).all():
        return 1 - 1 / SEEN_LONG_RUN
    steps = rows.distances(rows.owners(moves) // reward.shape[1], moves.column, flat.start > 0)
    return 1 - 1 / max(HIDDEN_LONG_RUN, CROSSINGS * int(steps.max()))


def _flattened(
    problem: Pomdp | Model, goal: Goal | None, question: Question, budget: Budget
) -> FlatProblem:
    start, observes_first, horizon, discount, _ = question
    if isinstance(problem, Pomdp):
        return from_pomdp(problem, start, horizon, discount)
    objective = Objective.of(problem, goal, horizon, discount)
    return from_model(problem, objective, start.ravel(), observes_first, budget)


def _as_solution(question: Question, solved: Solved, effort: Effort) -> Solution:
    size = max(abs(solved.lower), abs(solved.upper))
    gap = solved.upper - solved.lower
    converged = gap == 0 or gap <= Scale.of(solved.problem).enough(size, effort.tolerance)
    return Solution(question, solved, converged, time.monotonic() - effort.budget.started)


def check_fits(solution: Any, problem: Any, goal: Goal | None) -> None:
    """Refuse a solution that was found for another problem."""
    if not isinstance(solution, AnySolution):
        raise InvalidInputError(
            f"solution must come from dfg.solve or dfg.io.load_solution; got {solution!r}."
        )
    if difference := _difference(solution, problem, goal):
        raise InvalidInputError(
            f"The solution is for another model, which differs in its {difference}. Solve this one."
        )


def _difference(solution: Any, problem: Any, goal: Goal | None) -> str | None:
    if not isinstance(solution, Solution):
        return solution.difference_from(problem) if goal is None else "goal"
    question, old = solution.question, solution.solved.problem
    if isinstance(problem, Pomdp):
        shape, discount = problem.start.shape, problem.discount
    else:
        shape, discount = (problem.n_states, problem.n_hypotheses), problem.rules.discount
    if [*problem.names.actions] != [*question.names.actions]:
        return "actions"
    if shape != question.start.shape:
        return "states"
    # A discount may stand for the long run.
    if discount != question.discount and not (discount == 1 and question.horizon is None):
        return "discount"
    try:
        new = _flattened(problem, goal, question, Budget(NO_TIME))
    except InvalidInputError:
        return "endings"
    if not np.array_equal(new.places, np.sort(old.places)):
        return "moves or endings"
    new = reordered(new, new.places.searchsorted(old.places))
    parts = {
        "moves": zip(new.mdp.moves, old.mdp.moves, strict=True),
        "rewards": [(new.mdp.reward, old.mdp.reward), (new.final[0], old.final[0])],
        "sensors": [(new.signature, old.signature)],
    }
    for name, pairs in parts.items():
        if not all(a.shape == b.shape and np.allclose(a, b, 1e-10, 0) for a, b in pairs):
            return name
    return None
