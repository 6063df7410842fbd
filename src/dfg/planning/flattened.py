"""A planner of flat models, on a factored one."""

from typing import Any

from dfg.model import Model
from dfg.planning.planner import Choice, Forwarding, OnProgress, Planner


class Flattened(Forwarding):
    """Lists each belief on `flat`, the form of the model that the planner was made for."""

    def __init__(self, planner: Planner, flat: Model) -> None:
        self._planner, self._flat = planner, flat
        self.recedes, self.solution = planner.recedes, planner.solution

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()
        action, probs = self._planner.choose(belief.flattened(self._flat), steps_left)
        return (
            Choice(action[position], probs[position])
            if len(position) > 1
            else Choice(action, probs)
        )

    def starting_from(
        self, belief: Any, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> Planner:
        listed = belief.flattened(self._flat)
        return Flattened(
            self._planner.starting_from(listed, steps_left, observes_first, on_progress), self._flat
        )

    def _asked(self, belief: Any, steps_left: int | None) -> tuple[Planner, Any]:
        return self._planner, belief.flattened(self._flat)

    def facts(self) -> dict[str, Any]:
        return self._planner.facts()
