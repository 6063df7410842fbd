"""`method="auto"`: whatever plays a model's own objective best."""

from collections.abc import Mapping
from typing import Any

from dfg.errors import TooLargeError
from dfg.model import FactoredModel
from dfg.planning.lookahead.planner import LookaheadPlanner, flattened_lookahead
from dfg.planning.oversized import best_that_fits
from dfg.planning.planner import AUTO, Choice, OnProgress, Planner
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


class FactoredAutoPlanner(Planner):
    """It lists nothing until the first step, so an agent that only observes never does."""

    recedes = False

    def __init__(self, model: FactoredModel, **options: Any) -> None:
        self._model, self._options = model, options
        self.solution = options.get("solution")

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        planner = flattened_lookahead(self._model, **self._options)
        return planner.starting_from(belief, steps_left, observes_first, on_progress)

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        return self.starting_from(belief, steps_left, False, None).choose(belief, steps_left)
