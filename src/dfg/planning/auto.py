"""`method="auto"`: whatever plays a model's own objective best."""

from collections.abc import Mapping
from typing import Any

from dfg.errors import TooLargeError
from dfg.model import FactoredModel
from dfg.planning.factored import FactoredLookahead
from dfg.planning.lookahead.planner import LookaheadPlanner
from dfg.planning.messages.settings import method_for_factored
from dfg.planning.messages.unlisted import for_factored
from dfg.planning.oversized import best_that_fits
from dfg.planning.planner import AUTO, OnProgress, Planner
from dfg.schemes.messages.methods import DEFAULT_METHOD

FOR_MESSAGES = ("iterations", "damping", "sharpness", "joint")


def usual_method(options: Mapping[str, Any], otherwise: str = AUTO) -> str:
    """The method when none is named. Some options mean nothing but message passing."""
    wants_messages = any(options.get(name) is not None for name in FOR_MESSAGES)
    return DEFAULT_METHOD if wants_messages and otherwise == AUTO else otherwise


class AutoPlanner(LookaheadPlanner):
    """Dynamic programming or look-ahead; and for a model too large for those, what does fit."""

    _fallback: tuple[Any, Planner] | None = None  # the last one, and the start that it is for

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        start = belief.states.tobytes(), belief.log_joint.tobytes(), steps_left
        if self._fallback is None or self._fallback[0] != start:
            try:
                return super().starting_from(belief, steps_left, observes_first, on_progress)
            except TooLargeError:
                self._fallback = start, best_that_fits(self.model, self.goals, belief, steps_left)
        return self._fallback[1]


class FactoredAutoPlanner(FactoredLookahead):
    """Look-ahead; and message passing for a goal that it cannot follow in so large a model."""

    def __init__(self, model: FactoredModel, **options: Any) -> None:
        super().__init__(model, **options)
        self._horizon = options.get("horizon")

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        try:
            return super().starting_from(belief, steps_left, observes_first, on_progress)
        except TooLargeError:
            if not (goal_name := next(iter(self.goals), self.model.parts.goal_name)):
                raise
        method = method_for_factored(self.model, goal_name)
        options = {"horizon": self._horizon, "max_steps": steps_left, **self.goals}
        return for_factored(self.model, method=method, **options)
