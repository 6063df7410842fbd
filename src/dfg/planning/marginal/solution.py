"""`MarginalSolution`: what `dfg.solve` returns for a model that it does not list."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.status import Status
from dfg.errors import InvalidInputError
from dfg.filtering.factored import FactoredBelief
from dfg.filtering.first import first_factored_belief
from dfg.model import FactoredModel
from dfg.model.factored.diagram import Diagram
from dfg.planning.lookahead.solution import AnySolution
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.messages.unlisted import no_open_action


class MarginalSolution(AnySolution):
    """A policy over the marginals of a factored model, and what it earns in simulation.

    A belief is a dict by variable, such as an agent's `marginals`. One that is left out is as at
    the model's start.

    Attributes:
        value: the policy's mean reward over `episodes` that had no part in choosing it.
        interval: its 95% confidence interval.
        upper_bound: no policy does better. It is infinite unless the model was listed too.
        kind: of the value function that played best.
    """

    method, status = "marginal-lookahead", int(Status.NOT_CONVERGED)

    def __init__(
        self,
        policy: MarginalPolicy,
        start: FactoredBelief,
        observes_first: bool,
        estimate: tuple[float, float, int],
        seconds: float,
        upper_bound: float = math.inf,
    ) -> None:
        """`estimate` is the value, half its interval, and the episodes."""
        self.policy, self.start, self.observes_first = policy, start, observes_first
        self.estimate, self.seconds, self.upper_bound = estimate, seconds, upper_bound
        mean, half, self.episodes = estimate
        self.value = min(mean, upper_bound)
        self.interval = min(mean - half, upper_bound), min(mean + half, upper_bound)
        self.horizon, self.discount = policy.task.horizon, policy.task.discount
        self.kind, self.model = policy.kind.name, policy.task.model

    def beneath(self, upper_bound: float, seconds: float) -> "MarginalSolution":
        """The same, with a bound that took these seconds more."""
        own = self.policy, self.start, self.observes_first, self.estimate
        return MarginalSolution(*own, self.seconds + seconds, upper_bound)

    @cached_property
    def action(self) -> Any:
        action = int(self.policy.choose(self.start.surviving(), self.horizon).action[0])
        if action < 0:  # what is seen first will open one
            task = self.policy.task
            points = task.points(self.start.items[0], self.horizon)
            action = int(task.is_open([max(points, key=lambda pair: pair[0])[1]]).argmax())
        return self.model.action_axis.marked(action)

    @property
    def action_name(self) -> str:
        return self.model.action_axis[self.action]

    def act(self, belief: Any, steps_left: int | None = None) -> int:
        """The best action found for a belief."""
        if (action := self._decide(belief, steps_left)[0]) < 0:
            raise no_open_action()
        return self.model.action_axis.marked(action)

    def action_values(self, belief: Any, steps_left: int | None = None) -> Array:
        """The scores by which it ranks the actions, or -inf if one is not allowed. They are neither
        bounds nor simulated, and can be far from what the policy earns."""
        return self._decide(belief, steps_left)[1]

    def value_at(self, belief: Any, steps_left: int | None = None) -> float:
        """The best of the `action_values`."""
        return float(self.action_values(belief, steps_left).max())

    def _decide(self, belief: Any, steps_left: int | None) -> tuple[int, Array]:
        if not isinstance(belief, Mapping):
            raise InvalidInputError("belief must be a dict by variable, such as agent.marginals.")
        if steps_left is not None:
            checks.count("steps_left", steps_left, 1, self.horizon or 2**62)
        for name in belief:
            self.model.scope.variables.of(name)
        (item,) = first_factored_belief(self.model, belief, None).surviving().items
        if not self.policy.serves(item, steps_left):
            raise InvalidInputError(
                "In this belief the episode has ended, or its seen variables cannot be reached "
                "from the start that was solved for."
            )
        return self.policy.decide(item, steps_left)

    def difference_from(self, other: Any) -> str | None:
        """The first part in which a model differs from its own, but for the start."""
        if other is self.model:
            return None
        if not isinstance(other, FactoredModel):
            return "variables"
        ours, theirs = _parts(self.model), _parts(other)
        return next((name for name in ours if not _are_same(ours[name], theirs[name])), None)


def _parts(model: FactoredModel) -> dict[str, Any]:
    compiled, scope = model.compiled, model.scope
    return {
        "actions": [[*scope.actions], (model.action_prior > 0).tolist(), compiled.allowed],
        "variables": [[[*axis] for axis in (scope.variables, *scope.values)], [*scope.seen]],
        "discount": model.discount,
        "moves": compiled.steps,
        "endings": [compiled.terminal, compiled.success],
        "rewards": compiled.rewards or compiled.goal,
        "sensors": compiled.sensors,
    }


def _are_same(one: Any, other: Any) -> bool:
    if isinstance(one, list | Diagram) and type(one) is type(other):
        return len(one) == len(other) and all(map(_are_same, one, other))
    if isinstance(one, np.ndarray):
        return one.shape == other.shape and np.allclose(one, other, 1e-10, 0)
    return bool(one == other)
