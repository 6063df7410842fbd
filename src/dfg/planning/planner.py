"""`Planner`: what chooses an agent's actions."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from dfg import reference
from dfg.core import Array
from dfg.core.arrays import logs
from dfg.errors import DfgError, UnreachableGoalError
from dfg.filtering import Belief

AUTO = "auto"
LEAST_EXACT = 1e-30  # a smaller probability may have lost digits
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

    def scores(self, belief: Belief, steps_left: int | None) -> Array:
        """(N, A) what the actions are ranked by. A `precision` takes a softmax of these."""
        return logs(self.choose(belief, steps_left).action_probs)

    def log_probs(self, belief: Belief, steps_left: int | None, probs: Array) -> Array:
        """The logs of the probabilities that it gave for one belief."""
        return logs(probs)

    def explain(self, belief: Belief, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        """For one belief, named parts (A,) that add up to the score."""
        return {"log_probability": self.scores(belief, steps_left)[0]}

    def why_stuck(self, belief: Belief, steps_left: int | None) -> DfgError:
        """The error for one belief that has no action."""
        return UnreachableGoalError(f"{type(self).__name__} has no action for this belief.")

    def facts(self) -> dict[str, Any]:
        """How it plans, for a report. `summary` says it in a few words."""
        return {}


class Softmax(Planner):
    """A planner whose probabilities are the softmax of its scores."""

    def log_probs(self, belief: Any, steps_left: int | None, probs: Array) -> Array:
        if probs.min() > LEAST_EXACT:
            return np.log(probs)
        return reference.normalise(self.scores(belief, steps_left))[0]


class Forwarding(Planner):
    """A planner that puts each question to another."""

    @abstractmethod
    def _asked(self, belief: Any, steps_left: int | None) -> tuple[Planner, Any]:
        """That planner, and the belief as it takes it."""

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        planner, own = self._asked(belief, steps_left)
        return planner.choose(own, steps_left)

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        planner, own = self._asked(belief, steps_left)
        return planner.scores(own, steps_left)

    def log_probs(self, belief: Any, steps_left: int | None, probs: Array) -> Array:
        planner, own = self._asked(belief, steps_left)
        return planner.log_probs(own, steps_left, probs)

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        planner, own = self._asked(belief, steps_left)
        return planner.explain(own, steps_left, is_sampled)

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        planner, own = self._asked(belief, steps_left)
        return planner.why_stuck(own, steps_left)
