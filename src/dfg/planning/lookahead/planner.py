"""Solving once and following the solution, as a `Planner`."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dfg.core import Array, checks
from dfg.errors import DfgError
from dfg.filtering.flat import FlatBelief
from dfg.model import Model
from dfg.model.objective import stated_goal
from dfg.planning.diagnosis import none_open
from dfg.planning.explanation import owed
from dfg.planning.lookahead.api import (
    answer,
    can_end,
    check_fits,
    long_run_discount,
    new_budget,
    read_seconds,
)
from dfg.planning.lookahead.first_bounds import TooManyStagesError
from dfg.planning.lookahead.listing import check_grid
from dfg.planning.lookahead.refining import Refinement
from dfg.planning.lookahead.solution import Question, Solution
from dfg.planning.lookahead.solver import Effort, NeverEndsError
from dfg.planning.lookahead.vectors import Held
from dfg.planning.planner import Choice, OnProgress, Planner

LOOKAHEAD = "lookahead"
REMEMBERED = 4  # solutions for each model, which later agents and episodes reuse
SAME_START = 1e-6
LEAST_LOG = -690.0  # a state that is possible keeps a weight

_SHELVES: WeakKeyDictionary[Any, Callable[[Hashable], list[Any]]] = WeakKeyDictionary()


def _shelf(owner: Any, key: Hashable) -> list[Any]:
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
        solution: Solution | None = None,
        horizon: int | None = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
    ) -> None:
        self.model, self._seconds = model, read_seconds(seconds)
        if horizon is not None:
            checks.count("horizon", horizon, 1)
        self.goals = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        self._override = model.read_goal(*self.goals.values())
        self._goal = stated_goal(model, self._override)
        # A Pomdp is solved on its own states, which are fewer than those of its model.
        self._pomdp = None if self._override else model.pomdp
        if solution is not None:
            check_fits(solution, self._pomdp or model, self._override)
        self.solution, self._has_started, self._is_astray = solution, False, False
        self._one_hot = np.eye(model.n_actions + 1, model.n_actions)
        self._refinements: dict[Solution, Refinement] = {}  # shared by this planner's copies

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        is_served = self.solution is not None and self._serves(belief)
        if is_served and self._is_astray:
            return self
        started = copy(self)
        started._has_started = True
        if is_served:
            started._is_astray = self._has_started or not self._is_start(belief)
            return started
        check_grid(self.model)
        problem, start = self._pomdp or self.model, self._start(belief)
        places = np.flatnonzero(start)
        key = places.tobytes(), start.flat[places].tobytes(), observes_first, steps_left
        if not (shelf := _shelf(self if self._override else problem, (key, self._seconds))):
            span = steps_left, self._pomdp.discount if self._pomdp else self.model.rules.discount
            question = Question(start, observes_first, *span, problem.names)
            shelf.append(self._solved(question, on_progress))
        started.solution, started._is_astray = shelf[0], False
        return started

    def _start(self, belief: FlatBelief) -> Any:
        if self._pomdp:
            return belief.state_marginals()[0]
        return belief.on_all_states(np.exp(belief.log_joint))[0]

    def _is_start(self, belief: FlatBelief) -> bool:
        return np.abs(self._start(belief) - self.solution.question.start).max() < SAME_START

    def _serves(self, belief: FlatBelief) -> bool:
        """Whether the solution has every state of a belief in which the episode goes on."""
        belief = belief.surviving()
        return len(self._held(belief).state) == np.count_nonzero(belief.log_joint > -np.inf)

    def _solved(self, question: Question, on_progress: OnProgress) -> Solution:
        """As it is stated, unless it has no finite answer, or too many stages to hold."""
        problem, steps = self._pomdp or self.model, question.horizon
        effort = Effort(new_budget(self._seconds), wants_bounds=False, on_progress=on_progress)
        if steps is not None:
            with suppress(TooManyStagesError):
                return answer(problem, self._override, question, effort)
        endless = question._replace(horizon=None)
        if question.discount < 1:
            return answer(problem, self._override, endless, effort)
        if self._goal is None and can_end(problem, endless):
            with suppress(NeverEndsError):
                return answer(problem, None, endless, effort)
        discount = long_run_discount(problem, self._override, endless)
        return answer(problem, self._override, endless._replace(discount=discount), effort)

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()
        held, solution = self._held(belief), self.solution
        if self._is_astray and len(belief) == 1:
            if solution not in self._refinements:
                self._refinements.clear()
                self._refinements[solution] = Refinement(solution)
            solution = self._refinements[solution]
        actions = solution.choose(held, steps_left)[position]
        return Choice(actions, self._one_hot[actions])

    def _following(self, belief: Any) -> tuple[Solution, Held]:
        """The solution as far as it has been refined, and one belief."""
        refinement = self._refinements.get(self.solution) if self._is_astray else None
        return refinement.solution if refinement else self.solution, self._held(belief)

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        each = (self._following(belief.select([i])) for i in range(len(belief)))
        return np.array([solution.open_values(held, steps_left) for solution, held in each])

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        solution, held = self._following(belief)
        return owed(
            solution.open_values(held, steps_left), solution.unseen_values(held, steps_left)
        )

    def _held(self, belief: FlatBelief) -> Held:
        possible = item, position, theta = (belief.log_joint > -np.inf).nonzero()
        weight = np.exp(np.maximum(belief.log_joint[possible], LEAST_LOG), dtype=np.float64)
        if self._pomdp:
            places = belief.states[position] % np.int64(self.model.n_stated)
        else:
            places = belief.states[position] * np.int64(self.model.n_hypotheses) + theta
        return self.solution.held(item, places, weight, len(belief))

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return none_open(belief)

    def facts(self) -> dict[str, Any]:
        return summarised(self.solution, self.model.rules.discount)


def summarised(solution: Any, stated_discount: float) -> dict[str, Any]:
    if solution is None:
        return {}
    summary = f"best possible from {solution.value:.4g} to {solution.upper_bound:.4g}"
    if solution.is_estimate:
        summary = "simulated at {:.4g} to {:.4g}".format(*solution.interval)
    if solution.discount < 1:
        summary += f" at discount {solution.discount:g}"
    if solution.discount < stated_discount == 1:
        summary += ", which stands for the long run"
    names = "horizon", "value", "interval", "upper_bound", "discount"
    facts = {name: getattr(solution, name) for name in names}
    return {"planner": solution.method, "summary": summary, **facts}
