"""`Model`: the tables of a planning problem."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.core.arrays import as_index
from dfg.core.frozen import Frozen, read_only
from dfg.core.notebook import html_table
from dfg.errors import InvalidInputError
from dfg.model.channels import Channel, merged, read_channels
from dfg.model.dynamics import Dynamics
from dfg.model.goals import Goal, by_state, read_goal
from dfg.model.names import Axis, Names
from dfg.model.prepared import Prepared
from dfg.model.rules import Rules
from dfg.model.structure import Parameters, Structure
from dfg.model.transitions import read_transitions
from dfg.protocol import Backend

Record = TypeVar("Record")


class Model(Frozen):
    """A world with states x, actions u and a hidden, unchanging hypothesis θ.

    The tables are checked and copied once. The model then works on every backend, and cannot be
    changed. In any table, a θ axis of length 1 means that it ignores θ.

    Args:
        transition: P with axes (x_new, x_old, θ, u), or a `SparseTransition`.
        next_state: instead of `transition`, for certain moves: x_new with axes (x_old, u, θ).
        observation: B with axes (k, y, x, θ), or a list of channels, each (y, x, θ), `Shared` or
            `Noiseless`, whose numbers of outcomes may differ.
        goal: non-negative weights, (x,) on the last state or (x, θ) on every state.
        terminal_goal: instead, weights (x, θ) on the last state, averaged over the belief in θ.
        cautious_goal: instead, weights (x, θ) on every state whose logs are averaged over θ.
        action_prior: p(u), uniform by default. A zero forbids the action.
        filter_only: the channels that update beliefs but that the planner does not see.
        names: `Names` for the states, actions, hypotheses and sensors.
        rules: the `Rules` of an episode: how it starts, ends and is scored.

    Attributes:
        n_states, n_actions, n_hypotheses: S, A and H.
        n_outcomes: the number of outcomes of each channel.
        dynamics: the edge list, which the sparse functions of `dfg.ops` accept.
        names, rules: as given, and completed. Whatever has no name is called by its number.
        structure, parameters: the model as it was stated, before equal tables were merged.
    """

    pomdp: Any = None  # the `Pomdp` that it stands for, if any

    def __init__(
        self,
        *,
        transition: Any = None,
        next_state: Any = None,
        observation: Any = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
        action_prior: Any = None,
        filter_only: Iterable[int] = (),
        names: Names | None = None,
        rules: Rules | None = None,
    ) -> None:
        moves = read_transitions(transition, next_state)
        self.n_states, self.n_actions = moves.n_states, moves.n_actions
        sensors = read_channels(observation, self.n_states)
        self.parameters = Parameters(
            moves.weights,
            tuple(tables for tables, _ in sensors),
            read_goal(self.n_states, goal, terminal_goal, cautious_goal),
            _read_action_prior(action_prior, self.n_actions),
        )
        self.goal, self.action_prior = self.parameters.goal, self.parameters.action_prior
        self.dynamics = Dynamics(*moves)
        self.channels = tuple(merged(*sensor) for sensor in sensors)
        self.n_outcomes = tuple(channel.n_outcomes for channel in self.channels)

        sizes = {"transition" if next_state is None else "next_state": moves.n_hypotheses}
        sizes |= {f"observation[{k}]": c.n_hypotheses for k, c in enumerate(self.channels)}
        if self.goal:
            sizes[self.goal.name] = self.goal.log_table.shape[1]
        names, rules = _optional("names", names, Names), _optional("rules", rules, Rules)
        self.n_hypotheses = _agreed_hypotheses(sizes | rules.hypothesis_counts())
        self.planner_channels = _other_channels(filter_only, len(sensors))
        shape = self.n_states, self.n_actions, self.n_hypotheses
        row, target = as_index(moves.row), as_index(moves.target)
        indices = tuple(index for _, index in sensors)
        self.structure = Structure(*shape, row, target, indices, self.planner_channels)
        self.names = names.checked(*shape, self.n_outcomes)
        self.rules = rules.checked(self.names)
        self._prepared: dict[tuple[Any, Any], Prepared] = {}
        self._freeze()

    def prepared(self) -> Prepared:
        """The tables, laid out for the active backend in its present precision."""
        backend = active()
        key = backend, backend.precision()
        return self._prepared.get(key) or self._prepared.setdefault(key, Prepared(self, backend))

    @property
    def n_stated(self) -> int:
        """The number of states that the user speaks of."""
        return self.n_states

    @property
    def max_steps(self) -> int | None:
        return self.rules.max_steps

    @property
    def action_axis(self) -> Axis:
        return self.names.actions

    def sensor_sets(self) -> tuple[tuple[tuple[Channel, ...], ...], Array]:
        """The channels before the first action, and any others; and which follow each action."""
        return (self.channels,), np.zeros(self.n_actions, np.int64)

    def as_stated(self, weights: Array) -> Array:
        """Probabilities with axes (N, x, …), on those states."""
        return weights

    def from_stated(self, weights: Array) -> Array:
        """The reverse, for a belief before any action."""
        return weights

    def read_goal(self, *goals: Any, backend: Backend | None = None) -> Goal | None:
        """A goal that replaces the model's, from the arguments of `goals.read_goal`."""
        return read_goal(self.n_states, *goals, backend=backend)

    def ends_at(self, states: Array) -> Array:
        """Whether an episode has ended, with axes (state, θ)."""
        thetas = np.arange(self.n_hypotheses)
        return self.rules.ends(*np.broadcast_arrays(states[:, None].astype(int), thetas))

    def open_actions(self, states: Array, thetas: Array) -> Array:
        """Flags (pairs, A): whether the rules and the prior let each action be taken."""
        actions = np.arange(self.n_actions)
        permitted = self.rules.permits(states[:, None].astype(int), actions, thetas[:, None])
        return permitted & (self.action_prior > 0)

    def start(self, state_belief: Any = None, theta_belief: Any = None) -> tuple[Array, Array]:
        """The given beliefs, checked, or else those of the rules."""
        state, theta = self.spread(state_belief, theta_belief)
        return (
            self.names.states.belief("state_belief", state),
            self.names.hypotheses.belief("theta_belief", theta),
        )

    def spread(self, state_belief: Any, theta_belief: Any) -> tuple[Any, Any]:
        """Beliefs that are left out or given by name, as vectors. Others pass unchecked."""
        rules, names = self.rules, self.names
        lacks_theta = theta_belief is None and self.n_hypotheses > 1
        if rules.state_belief is None and (state_belief is None or lacks_theta):
            name = "state_belief" if state_belief is None else "theta_belief"
            raise InvalidInputError(f"Give {name}, since the model's rules have no start.")
        state = rules.state_belief if state_belief is None else state_belief
        theta = rules.theta_belief if theta_belief is None else theta_belief
        return (
            names.states.spread("state_belief", state),
            names.hypotheses.spread("theta_belief", theta),
        )

    def goal_or(self, override: Goal | None) -> Goal:
        """The override if it fits, or else the model's own goal."""
        if (goal := override or self.goal) is None and self.rules.scored:
            raise InvalidInputError(
                "This model is played for the reward of its rules, which the message-passing "
                'planners do not read. Leave out the method, or use method="lookahead".'
            )
        if goal is None:
            raise InvalidInputError("There is no goal. Give goal= to the model or to the plan.")
        if goal.log_table.shape[1] not in (1, self.n_hypotheses):
            raise InvalidInputError(
                f"{goal.name} has {goal.log_table.shape[1]} hypotheses on its last axis, but "
                f"the model has {self.n_hypotheses}. Its axes are (x, θ)."
            )
        return goal

    def dense_transition(self) -> Array:
        """P as a full table with axes (x_new, x_old, θ, u)."""
        edges = self.dynamics
        table = np.zeros((self.n_states, self.n_states, self.n_hypotheses, self.n_actions))
        table[edges.target, edges.source, :, edges.action] = edges.probabilities()
        return table

    def dense_observation(self) -> Array:
        """B as a full table with axes (k, y, x, θ). Outcomes that a channel lacks are zero."""
        shape = (max(self.n_outcomes, default=1), self.n_states, self.n_hypotheses)
        table = np.zeros((len(self.channels), *shape))
        y, x, theta = np.indices(shape, sparse=True)
        for full, channel in zip(table, self.channels, strict=True):
            full[: channel.n_outcomes] = channel.chances(y[: channel.n_outcomes], x, theta)
        return table

    def dense_goal(self) -> Array:
        """The goal's weights as a full table with axes (x, θ)."""
        if self.goal is None:
            raise InvalidInputError("The model has no goal.")
        return np.exp(by_state(self.goal).log_table[0].T) * np.ones(self.n_hypotheses)

    def __getstate__(self) -> dict[str, Any]:
        # A copy sent to another process lays its tables out again for the backend there.
        return self.__dict__ | {"_prepared": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        read_only((self.rules.state_belief, self.rules.theta_belief))

    def _goal_in_words(self) -> str:
        if self.goal is None:
            return "no goal"
        return "a goal at every step" if self.goal.use.every_step else "a goal at the last step"

    def _sizes(self) -> dict[str, int]:
        sizes = {
            "states": self.n_states,
            "actions": self.n_actions,
            "hypotheses": self.n_hypotheses,
        }
        return sizes | {"edges": self.dynamics.n_edges, "channels": len(self.channels)}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size:,} {name}" for name, size in self._sizes().items())
        return f"<Model: {sizes}, {self._goal_in_words()}>"

    def _repr_html_(self) -> str:
        facts = {name: f"{size:,}" for name, size in self._sizes().items()}
        return html_table(f"Model with {self._goal_in_words()}", facts)


def _optional(name: str, value: Record | None, kind: type[Record]) -> Record:
    if not isinstance(value, kind | None):
        raise InvalidInputError(f"{name} must be a dfg.{kind.__name__}; got {value!r}.")
    return value or kind()


def _other_channels(filter_only: Any, n_channels: int) -> tuple[int, ...]:
    listed = list(filter_only) if isinstance(filter_only, Iterable) else filter_only
    hidden = checks.indices("filter_only", listed, n_channels, "a channel")
    return tuple(sorted(set(range(n_channels)) - set(hidden.flat)))


def _read_action_prior(action_prior: Any, n_actions: int) -> Array:
    if action_prior is None:
        return np.full(n_actions, 1 / n_actions)
    prior = checks.numbers("action_prior", action_prior)
    if prior.shape != (n_actions,):
        raise InvalidInputError(
            f"action_prior has shape {prior.shape}, but the transitions have {n_actions} actions. "
            "Their axes are (x_new, x_old, θ, u) in transition and (x_old, u, θ) in next_state."
        )
    return checks.distributions("action_prior", prior, 0, "u").copy()


def _agreed_hypotheses(sizes: dict[str, int]) -> int:
    largest = max(sizes, key=sizes.__getitem__)
    for name, size in sizes.items():
        if size not in (1, sizes[largest]):
            raise InvalidInputError(
                f"{name} has {size} hypotheses, but {largest} has {sizes[largest]}. Check the "
                "axes: (x_new, x_old, θ, u) in transition, (x_old, u, θ) in next_state, "
                "(k, y, x, θ) in observation and (x, θ) in a goal."
            )
    return sizes[largest]
