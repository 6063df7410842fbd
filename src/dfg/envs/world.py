"""A model, as something to play episodes in."""

from typing import Any, Protocol

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.filtering import Belief
from dfg.filtering.first import first_belief
from dfg.model import AnyModel, FactoredModel, as_played
from dfg.model.factored.simulator import FactoredObjective, FactoredRules, FactoredSimulation
from dfg.model.objective import Objective
from dfg.model.simulator import Simulation
from dfg.planning.planner import AUTO

USUAL_STEPS = 100
MOST_LISTED = 100_000  # values of x, or of θ, in a factored world's frame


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

    def __new__(cls, model: Any = None, *_: Any, **__: Any) -> "World":
        return super().__new__(
            FactoredWorld if cls is World and isinstance(model, FactoredModel) else cls
        )

    def __init__(
        self, model: AnyModel, name: str | None = None, max_steps: int | None = None
    ) -> None:
        self.model: Any = as_played(model)
        self.name = name or self.name
        self.rules = rules = self._rules()
        is_endless = max_steps is rules.max_steps is None and rules.discount < 1 and rules.scored
        max_steps = (rules.max_steps or USUAL_STEPS) if max_steps is None else max_steps
        self.max_steps = checks.count("max_steps", max_steps, 1)
        self.planned_steps = None if is_endless else self.max_steps
        self.horizon = rules.horizon or self.max_steps
        self.action_names = tuple(self.model.action_axis)

    def _rules(self) -> Any:
        if self.model.rules.state_belief is None:
            raise InvalidInputError(
                f"{self.name} does not say where an episode starts. Build it with dfg.build_model, "
                "or give it rules=dfg.Rules(state_belief=...)."
            )
        return self.model.rules

    def objective(self) -> Objective:
        return Objective.of(self.model, None, self.max_steps, self.rules.discount)

    def numbered(self, states: Array, thetas: Array) -> tuple[Array, Array]:
        """The x and θ of episodes under way, as the user counts them."""
        names = self.model.names
        return names.states.marked(states % self.model.n_stated), names.hypotheses.marked(thetas)

    def snapshot(self, state: Any, observation: Array, belief: Belief) -> dict[str, Any]:
        """The fields of a `Frame` that show one observation and belief."""
        names = self.model.names
        shown = zip(names.sensors, names.outcomes, observation.tolist(), strict=True)
        return {
            "readings": {sensor: outcomes[y] for sensor, outcomes, y in shown},
            "state_belief": belief.state_marginals()[0],
            "theta_belief": belief.theta_marginals()[0],
        }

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
        return self.rules.succeeds(states, thetas)

    def extra_scores(self, states: Array, thetas: Array) -> dict[str, float]:
        """Any further scores, from the last states of all the episodes."""
        return {}

    def __repr__(self) -> str:
        return f"<{self.name}: {repr(self.model)[1:]}"


class FactoredWorld(World):
    """What `World` makes of a `FactoredModel`. Its states are rows, as in `FactoredSimulation`."""

    def _rules(self) -> FactoredRules:
        return FactoredRules(self.model)

    def objective(self) -> Objective:
        return FactoredObjective.played_in(self.model, self.max_steps)

    def begin(self, numbers: Array) -> Ongoing:
        return FactoredSimulation(self.model, [*map(np.random.default_rng, numbers)])

    def numbered(self, states: Array, thetas: Array) -> tuple[Array, Array]:
        return self.model.compiled.x.of(states), self.model.compiled.theta.of(states)

    def named(self, state: Array) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """The variables' values and the sensors' readings in one state, by name."""
        scope = self.model.scope
        listed = [
            axis.listed[i] for axis, i in zip(scope.values + scope.outcomes, state, strict=True)
        ]
        values = dict(zip(scope.variables.listed, listed, strict=False))
        return values, dict(zip(scope.sensors.listed, listed[len(values) :], strict=True))

    def by_variable(self, state_belief: Array) -> dict[Any, Array]:
        """The marginals of a belief over x, by name."""
        x, names = self.model.compiled.x, self.model.scope.variables.listed
        positions = x.values(np.arange(x.size))
        return {
            names[v]: np.bincount(own, state_belief)
            for v, own in zip(x.members, positions, strict=True)
        }

    def snapshot(self, state: Array, observation: Array, belief: Belief) -> dict[str, Any]:
        model, (values, readings) = self.model, self.named(state)
        return {
            "state_belief": belief.state_marginals()[0] if model.n_states <= MOST_LISTED else None,
            "theta_belief": belief.theta_marginals()[0]
            if model.n_hypotheses <= MOST_LISTED
            else None,
            "values": values,
            "readings": readings,
            "marginals": {name: batch[0] for name, batch in belief.marginals().items()},
        }

    def state_belief(self) -> Array:
        return self.first_belief().state_marginals()[0]

    def theta_belief(self) -> Array:
        return self.first_belief().theta_marginals()[0]


def as_world(world: World | AnyModel) -> World:
    return world if isinstance(world, World) else World(world)
