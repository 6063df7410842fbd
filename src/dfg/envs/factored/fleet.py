"""The worlds in which one crew keeps many units running."""

from typing import Any

from dfg.envs.factored.bundled import BundledWorld, State


class Fleet(BundledWorld):
    """Each variable is a unit. An action is "wait", or a job and a unit's number.

    Attributes:
        fault: the value of a unit that has stopped working.
    """

    fault: Any
    legend: str
    belief_caption: str

    def job(self, action: str) -> tuple[str, int | None]:
        """What an action does, and to which unit."""
        job, _, unit = action.partition(" ")
        return job, int(unit) if unit else None

    def sketch(self, values: State) -> list[list[str]]:
        return [["X" if value == self.fault else "." for value in values.values()]]
