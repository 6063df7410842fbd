"""`dfg.solve`."""

from typing import Any

from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.filtering.first import first_factored_belief
from dfg.model import AnyModel, FactoredModel, Model, Pomdp
from dfg.planning.factored import best_solution
from dfg.planning.lookahead.api import check_fits, read_seconds, solve_listed
from dfg.planning.lookahead.solution import Solution
from dfg.planning.lookahead.solver import TOLERANCE, never_ends
from dfg.planning.marginal.api import solve_marginals
from dfg.planning.marginal.solution import MarginalSolution
from dfg.planning.planner import OnProgress


def solve(
    problem: AnyModel,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    horizon: int | None = None,
    seconds: float | None = None,
    tolerance: float = TOLERANCE,
    solution: Solution | MarginalSolution | None = None,
    on_progress: OnProgress = None,
) -> Solution | MarginalSolution:
    """Find the best policy that the budget allows, with bounds on the best possible reward.

    It is exact dynamic programming if nothing that matters is hidden, and else point-based value
    iteration. A large factored model is solved on its marginals, and its value is then estimated by
    simulation. A model is solved for the reward or success of its rules, or else for its goal. It
    shows one observation before the first action, as to an `Agent`.

    Args:
        state_belief, theta_belief: where to start; by default, where the problem does.
        horizon: the number of actions. By default a model's `max_steps`, or else no end, which
            needs a discount below 1 or a policy that surely ends.
        seconds: take at most this long, not counting compilation. Without it the search ends when
            it stops improving, at the same place in every run.
        tolerance: stop once the bounds are this close, relative to their size.
        solution: an earlier one to go on from, with its start and horizon. It is left as it was.
        on_progress: called with each advance, as a share of the budget.

    Raises:
        InvalidInputError, TooLargeError.
    """
    tolerance, seconds = checks.positive("tolerance", tolerance, 1), read_seconds(seconds)
    horizon = None if horizon is None else checks.count("horizon", horizon, 1)
    beliefs = state_belief, theta_belief
    if not isinstance(problem, Model | FactoredModel | Pomdp):
        raise InvalidInputError(
            f"problem must be a dfg.Pomdp, a dfg.Model or a dfg.FactoredModel; got {problem!r}."
        )
    if solution is not None:
        return _resumed(problem, beliefs, horizon, tolerance, solution, seconds, on_progress)
    if not isinstance(problem, FactoredModel):
        return solve_listed(problem, beliefs, horizon, tolerance, None, seconds, on_progress)
    horizon, start = horizon or problem.max_steps, first_factored_belief(problem, *beliefs)

    def listed(seconds: float | None, on_progress: OnProgress) -> Solution:
        flat, own = problem.flattening.for_lookahead, beliefs
        if not (state_belief is theta_belief is None):
            own = start.state_marginals()[0], start.theta_marginals()[0]
        return solve_listed(flat, own, horizon, tolerance, None, seconds, on_progress)

    def on_marginals(seconds: float | None, on_progress: OnProgress) -> MarginalSolution:
        if problem.discount == 1 and not (horizon or problem.compiled.can_end):
            raise never_ends()
        return solve_marginals(start, True, horizon, seconds, on_progress)

    return best_solution(problem, seconds, on_progress, listed, on_marginals)


def _resumed(
    problem: Any,
    beliefs: tuple[Any, Any],
    horizon: int | None,
    tolerance: float,
    solution: Any,
    seconds: float | None,
    on_progress: OnProgress,
) -> Solution | MarginalSolution:
    if isinstance(problem, FactoredModel) and isinstance(solution, Solution):
        problem = problem.flattening.for_lookahead
    check_fits(solution, problem, None)
    if not (beliefs[0] is beliefs[1] is None and horizon in (None, solution.horizon)):
        raise InvalidInputError(
            "Going on from a solution keeps its start and horizon. Leave those out, or leave "
            "out solution."
        )
    if isinstance(solution, Solution):
        return solve_listed(problem, beliefs, horizon, tolerance, solution, seconds, on_progress)
    question = solution.start, solution.observes_first, solution.horizon
    found = solve_marginals(*question, seconds, on_progress, solution.policy)
    return found.beneath(solution.upper_bound, 0)
