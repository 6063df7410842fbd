"""Solving a flat problem: by dynamic programming if that is exact, and else by a search."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead import dynamic, first_bounds, informed
from dfg.planning.lookahead.blocks import find_blocks, reordered
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.dynamic import NEARLY_ONE, BestActions
from dfg.planning.lookahead.first_bounds import SEARCHED_ONE
from dfg.planning.lookahead.lookup import Lookup
from dfg.planning.lookahead.problem import FlatProblem, from_pomdp
from dfg.planning.lookahead.scale import Scale
from dfg.planning.lookahead.search import Search
from dfg.planning.lookahead.vectors import Deferred, Vectors
from dfg.planning.planner import OnProgress

TOLERANCE = 1e-6
INFORMED_SHARE, BOUNDS_SHARE = 0.9, 0.6  # of the time that is left, at most
# A smaller problem is one block, so that its vectors serve even the beliefs that cannot occur.
LEAST_BLOCKED = 64
# Steps that count for less than this are as good as none, so a long horizon needs no stages.
FORGOTTEN, LONG_HORIZON = 1e-10, 1000


class NeverEndsError(InvalidInputError):
    """With no horizon and no discount, the rewards have no finite sum."""


class Effort(NamedTuple):
    budget: Budget
    tolerance: float = TOLERANCE
    wants_bounds: bool = True  # or only a policy
    on_progress: OnProgress = None


class Solved(NamedTuple):
    problem: FlatProblem  # with its states in the policy's order
    policy: Lookup | Vectors
    lower: float
    upper: float


def solve_flat(problem: FlatProblem, horizon: int | None, effort: Effort) -> Solved:
    problem, informed = _informed(problem, horizon, effort.budget.part(INFORMED_SHARE))
    roots, start = find_blocks(problem), problem.start
    value = float(start @ informed.values.max(axis=1))
    lower, upper = (value + start.sum() * slack for slack in informed.slack)
    is_seen = (roots == np.arange(len(roots))).all()
    if is_seen or (informed.actions == informed.actions[:, roots]).all():
        return Solved(problem, Lookup(problem, horizon, informed), lower, upper)

    discount, ends_well = problem.mdp.discount, problem.final[0].any()
    if horizon and horizon > LONG_HORIZON and discount**horizon < FORGOTTEN and not ends_well:
        return solve_flat(problem, None, effort)
    first_bounds.check_size(problem, horizon)
    if discount == NEARLY_ONE:
        problem = problem._replace(mdp=problem.mdp._replace(discount=SEARCHED_ONE))
        informed = dynamic.settled(problem.mdp, effort.budget.part(BOUNDS_SHARE))
    if len(roots) < LEAST_BLOCKED and problem.is_open.all():
        roots = 0 * roots
    order = roots.argsort(kind="stable")
    problem, informed = reordered(problem, order), informed._replace(values=informed.values[order])
    block_of = np.unique(roots[order], return_inverse=True)[1]
    haste = first_bounds.haste_of(problem, horizon, informed)
    process = first_bounds.as_process(problem, block_of, haste)
    hastened, budget = haste[-1] * max(informed.progress, 1), effort.budget
    lay_out = partial(first_bounds.first_bounds, problem, process, informed)
    if horizon and budget.seconds and first_bounds.seconds_needed(problem, horizon) > budget.left():
        lower = first_bounds.simple_value(problem, process, informed, budget)
        policy = Deferred(process, lambda: lay_out(Budget(None)), hastened)
        return Solved(problem, policy, min(lower, upper), upper)
    bounds = lay_out(budget.part(BOUNDS_SHARE))
    return searched(Solved(problem, Vectors(process, bounds, hastened), -np.inf, upper), effort)


def searched(before: Solved, effort: Effort) -> Solved:
    """After more search."""
    problem, policy, lower, upper = before
    assert isinstance(policy, Vectors)
    search = Search(problem, policy, upper + policy.hastened)
    policy = search.run(*effort)
    lower = max(lower, _unhastened(search.lower, policy.hastened))
    endless_cost = Scale.of(problem).floor / (1 - SEARCHED_ONE)
    if problem.mdp.discount == SEARCHED_ONE and lower < -endless_cost:
        raise never_ends()
    upper = min(upper, _unhastened(search.upper, policy.hastened))
    return Solved(problem, policy, lower, max(lower, upper))


def _unhastened(value: float, most: float) -> float:
    """Haste has added up to `most` to a value: the shortest decimal that it may have been."""
    middle = value - most / 2
    for digits in range(17 if most else 0):
        if abs(round(middle, digits) - middle) <= 0.51 * most:
            return round(middle, digits) + 0.0
    return value


def _informed(
    problem: FlatProblem, horizon: int | None, budget: Budget
) -> tuple[FlatProblem, BestActions]:
    """What an agent that sees the state would do."""
    mdp = problem.mdp
    if horizon is None and mdp.discount == 1:
        problem = problem._replace(mdp=(mdp := mdp._replace(discount=NEARLY_ONE)))
    _check_rewards(mdp.reward[problem.is_open], horizon or 1 / (1 - mdp.discount))
    if horizon is not None:
        return problem, dynamic.by_stage(mdp, problem.final, horizon, budget)
    table = dynamic.without_dawdling(mdp, dynamic.settled(mdp, budget), budget)
    if mdp.discount == NEARLY_ONE and dynamic.pays_for_ever(mdp, table, problem.start):
        raise never_ends()
    return problem, table


def _check_rewards(rewards: Array, n_steps: float) -> None:
    if (largest := float(np.abs(rewards).max()) * n_steps) > np.finfo(float).max ** 0.5:
        raise InvalidInputError(f"Rewards can add up to {largest:.3g}. Scale them down.")


def never_ends() -> NeverEndsError:
    return NeverEndsError(
        "The discount is 1 and the best policy may never end, so rewards can add up without end. "
        "Give a horizon."
    )


@cache
def compile_kernels(_: str) -> None:
    """Use every kernel once, so that compiling takes nothing from a time budget."""
    guess = Pomdp([np.eye(2)] * 2, np.full((2, 2, 1), 1.0), [[0, 1], [2, -2]])
    for horizon in 2, None:
        problem = from_pomdp(guess, guess.start, horizon, 0.5)
        policy = solve_flat(problem, horizon, Effort(Budget(None), tolerance=1)).policy
    assert isinstance(policy, Vectors)
    informed.tightened(policy.process, policy.bounds.ceiling.informed[0], 1.0, Budget(None))
