"""A model, as something to play episodes in."""

from typing import Any, Protocol

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.filtering import Belief
from dfg.filtering.flat import first_belief
from dfg.model import Model, Pomdp, as_model
from dfg.model.simulator import Simulation
from dfg.planning.planner import AUTO

USUAL_STEPS = 100


class Ongoing(Protocol):
    """Episodes under way. `playing` lists those that a call is for."""

    states: Array
    thetas: Array

    def observe(self, playing: Array) -> Array: ...
    def act(self, playing: Array, actions: Array) -> None: ...


class World:
    """A model whose rules say where to start, with the settings to play it by.

    Attributes:
        max_steps: the most actions in an episode: as given, as in the rules, or 100.
        planned_steps: the same, or None if it only cuts short a discounted task with no limit.
        method, horizon: how to plan, unless told otherwise.
    """

    name, method = "model", AUTO

    def __init__(
        self, model: Model | Pomdp, name: str | None = None, max_steps: int | None = None
    ) -> None:
        self.model, self.name = as_model(model), name or self.name
        rules = self.model.rules
        if rules.state_belief is None:
            raise InvalidInputError(
                f"{self.name} does not say where an episode starts. Build it with dfg.build_model, "
                "or give it rules=dfg.Rules(state_belief=...)."
            )
        is_endless = max_steps is rules.max_steps is None and rules.discount < 1 and rules.scored
        max_steps = (rules.max_steps or USUAL_STEPS) if max_steps is None else max_steps
        self.max_steps = checks.count("max_steps", max_steps, 1)
        self.planned_steps = None if is_endless else self.max_steps
        self.horizon = rules.horizon or self.max_steps
        self.action_names = tuple(self.model.names.actions)

    def defaults(self, method: str) -> dict[str, Any]:
        """The options that a method gets here, unless others are given."""
        return {"max_steps": self.max_steps}

    def heeds_survival(self, method: str) -> bool:
        """Whether the filter learns from an episode's going on."""
        return True

    def first_belief(self) -> Belief:
        return first_belief(self.model)

    def begin(self, numbers: Array) -> Ongoing:
        """Start the episodes with these numbers, which seed them."""
        return Simulation(self.model, [*map(np.random.default_rng, numbers)])

    def state_belief(self) -> Array:
        """The belief that an episode starts with."""
        return self.model.as_stated(self.model.rules.state_belief[None])[0].copy()

    def theta_belief(self) -> Array:
        return self.model.rules.theta_belief.copy()

    def is_success(self, states: Array, thetas: Array) -> Array:
        """Whether episodes that end here have succeeded, by the model's rule for that."""
        return self.model.rules.succeeds(states, thetas)

    def extra_scores(self, states: Array, thetas: Array) -> dict[str, float]:
        """Any further scores, from the last states of all the episodes."""
        return {}

    def __repr__(self) -> str:
        return f"<{self.name}: {repr(self.model)[1:]}"
