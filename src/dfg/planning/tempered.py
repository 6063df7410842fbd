"""A planner whose probabilities are a softmax of its scores."""

from typing import Any

import numpy as np

from dfg import reference
from dfg.core import Array, checks
from dfg.errors import DfgError
from dfg.planning.planner import Choice, OnProgress, Planner, Softmax


class Tempered(Softmax):
    """It changes the probabilities, and not which action is best."""

    def __init__(self, planner: Planner, precision: float) -> None:
        self._planner, self._precision = planner, checks.precision(precision)
        self.recedes = planner.recedes

    @property
    def solution(self) -> Any:
        return self._planner.solution

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        started = self._planner.starting_from(belief, steps_left, observes_first, on_progress)
        return Tempered(started, self._precision)

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        action = self._planner.choose(belief, steps_left).action
        return Choice(action, np.exp(reference.normalise(self.scores(belief, steps_left))))

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        return self._precision * self._planner.scores(belief, steps_left)

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        return self._planner.explain(belief, steps_left, is_sampled)

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return self._planner.why_stuck(belief, steps_left)

    def facts(self) -> dict[str, Any]:
        return self._planner.facts()
