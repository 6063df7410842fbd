"""`Planner`: what chooses an agent's actions."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from dfg.core import Array
from dfg.errors import DfgError, UnreachableGoalError
from dfg.filtering import Belief

AUTO = "auto"
OnProgress = Callable[[float], Any] | None


class Choice(NamedTuple):
    """What a planner chose for each of N beliefs."""

    action: Array  # (N,) -1 where it has none
    action_probs: Array  # (N, A)


class Planner(Protocol):
    """Subclass it and write `choose`. A planner never changes, so that a failed step loses nothing.

    Attributes:
        recedes: whether a horizon bounds its plans. If not, it plans for the whole episode.
        solution: whatever it worked out beforehand, which the agent shows.
    """

    recedes: bool = True
    solution: Any = None

    def choose(self, belief: Belief, steps_left: int | None) -> Choice:
        """An action for each item. `steps_left` counts this one, and is None without a limit."""

    def starting_from(
        self, belief: Belief, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> "Planner":
        """The planner to go on with from one belief: at the start, and after being overruled."""
        return self

    def why_stuck(self, belief: Belief, steps_left: int | None) -> DfgError:
        """The error for one belief that has no action."""
        return UnreachableGoalError(f"{type(self).__name__} has no action for this belief.")

    def facts(self) -> dict[str, Any]:
        """How it plans, for a report. `summary` says it in a few words."""
        return {}
