"""Look-ahead on a factored model: on its listed states, on its marginals, or on both in turn."""

import math
import time
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from dfg.backend import get_backend
from dfg.core import checks, limits
from dfg.errors import TooLargeError
from dfg.filtering.factored import FactoredBelief
from dfg.model import FactoredModel
from dfg.planning.flattened import Flattened
from dfg.planning.lookahead import solver
from dfg.planning.lookahead.api import check_fits, read_seconds
from dfg.planning.lookahead.planner import LookaheadPlanner, summarised
from dfg.planning.marginal.api import compile_kernels, solve_marginals
from dfg.planning.marginal.problem import has_additive_objective
from dfg.planning.marginal.solution import MarginalSolution
from dfg.planning.planner import Forwarding, OnProgress, Planner
from dfg.protocol.factored import LEAF

# Joint values. With so few hidden ones the listed search is the better. Up to so many in all it may
# be, and up to the most if marginals would lose something.
FEW_HIDDEN, FEW_STATES, MOST_TIED = 64, 2000, 200_000
MOVES_A_SECOND, USUAL_SECONDS = 1e6, 5.0  # what listing gets through
LISTED_SHARE = 0.4  # of the time, when both are tried
NEAR = 0.01  # bounds that leave marginals nothing to gain

Solve = Callable[[float | None, OnProgress], Any]


def best_solution(
    model: FactoredModel,
    seconds: float | None,
    on_progress: OnProgress,
    listed: Solve,
    on_marginals: Solve,
) -> Any:
    """Each of the two takes a budget, and gives a solution."""
    share, found = _listed_share(model, seconds), None
    if seconds is not None and 0 < share < 1:
        solver.compile_kernels(get_backend())
        compile_kernels()
    started = time.monotonic()
    if share > 0:
        try:
            found = listed(seconds and share * seconds, _scaled(on_progress, share))
        except TooLargeError:
            if not has_additive_objective(model):
                raise
    if found is not None and (
        share == 1 or found.upper_bound - found.value <= NEAR * abs(found.value)
    ):
        if on_progress and share < 1:
            on_progress(1 - share)
        return found
    spent = time.monotonic() - started
    rest = _scaled(on_progress, 1 - share * (found is not None))
    estimated = on_marginals(seconds and max(seconds - spent, 1e-9), rest)
    if found is None or estimated.interval[0] > found.value:
        return estimated.beneath(found.upper_bound if found else math.inf, spent)
    return found


def _scaled(on_progress: OnProgress, share: float) -> OnProgress:
    return on_progress and (lambda part: on_progress(share * part))


def _listed_share(model: FactoredModel, seconds: float | None) -> float:
    if not has_additive_objective(model):
        return 1.0
    compiled = model.compiled
    hidden = [size for size, seen in zip(compiled.sizes, model.scope.seen, strict=True) if not seen]
    n_states = math.prod(compiled.sizes)
    if n_states > limits.SEARCH_GRID.most:
        return 0.0
    fans = (np.diff(step.start)[step.slot == LEAF].mean() for step in compiled.steps)
    n_moves = n_states * model.n_actions * math.prod(fans)
    if len(hidden) <= 1 or math.prod(hidden) <= FEW_HIDDEN:
        return 1.0 if n_moves <= 4 * limits.FLAT_ENTRIES.most else 0.0
    is_worth_it = n_states <= FEW_STATES or (n_states <= MOST_TIED and compiled.ties_variables)
    is_affordable = n_moves <= MOVES_A_SECOND * (seconds or USUAL_SECONDS)
    return LISTED_SHARE if is_worth_it and is_affordable else 0.0


def _new_shelf(model: FactoredModel, request: Any) -> list[Any]:
    """A list in which to leave a solution."""
    return []


class FactoredLookahead(Forwarding):
    """It lists nothing until the first step, so an agent that only observes never does."""

    recedes = False

    def __init__(
        self,
        model: FactoredModel,
        *,
        seconds: float | None = None,
        solution: Any = None,
        horizon: int | None = None,
        **goals: Any,
    ) -> None:
        self.model, self.goals, self._seconds = model, goals, read_seconds(seconds)
        if horizon is not None:
            checks.count("horizon", horizon, 1)
        self.solution = solution
        self._chosen: Planner | None = None
        if isinstance(solution, MarginalSolution) and not goals:
            check_fits(solution, model, None)
            self._chosen = solution.policy
        elif solution is not None:
            self._chosen = self._listed(self._seconds, solution)

    def _listed(self, seconds: float | None, solution: Any = None) -> Planner:
        flat = self.model.flattening.for_lookahead
        return Flattened(
            LookaheadPlanner(flat, seconds=seconds, solution=solution, **self.goals), flat
        )

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        start = belief, steps_left, observes_first
        if isinstance(self.solution, MarginalSolution):
            policy, (item,) = self.solution.policy, belief.surviving().items
            if policy.serves(item, steps_left):
                return self
        elif self.solution is not None or self.goals:
            return (self._chosen or self._listed(self._seconds)).starting_from(*start, on_progress)
        solution = self._solved(*start, on_progress)
        if not isinstance(solution, MarginalSolution):  # it will find the solution on its own shelf
            seconds = self._seconds and self._seconds * _listed_share(self.model, self._seconds)
            return self._listed(seconds).starting_from(*start, None)
        started = copy(self)
        started.solution, started._chosen = solution, solution.policy
        return started

    def _solved(
        self,
        belief: FactoredBelief,
        steps_left: int | None,
        observes_first: bool,
        on_progress: OnProgress,
    ) -> Any:
        def listed(seconds: float | None, on_progress: OnProgress) -> Any:
            planner = self._listed(seconds)
            return planner.starting_from(belief, steps_left, observes_first, on_progress).solution

        def on_marginals(seconds: float | None, on_progress: OnProgress) -> Any:
            return solve_marginals(belief, observes_first, steps_left, seconds, on_progress)

        key = belief.items[0].key(), observes_first, steps_left, self._seconds
        if not (shelf := self.model.remembered(_new_shelf, key)):
            shelf.append(
                best_solution(self.model, self._seconds, on_progress, listed, on_marginals)
            )
        return shelf[0]

    def _asked(self, belief: Any, steps_left: int | None) -> tuple[Planner, Any]:
        return self._chosen or self.starting_from(belief, steps_left, False, None), belief

    def facts(self) -> dict[str, Any]:
        return summarised(self.solution, self.model.discount)
