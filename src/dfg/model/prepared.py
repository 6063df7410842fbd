"""`Prepared`: a model's tables as one backend's kernels take them."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index, logs
from dfg.model import observations
from dfg.model.dynamics import Dynamics
from dfg.model.goals import Goal, by_state
from dfg.model.restrictions import Restrictions
from dfg.protocol import Backend
from dfg.protocol.filtering import Likelihoods, Moves
from dfg.protocol.messages import Edges, Sensors

if TYPE_CHECKING:
    from dfg.model.flat import Model

RECENT = 1024  # a receding horizon has other settings at every step


class GoalTables(NamedTuple):
    for_batch: Array  # (N|1, H|1, columns) logs
    for_one: Array
    column: Array  # (1, S) each state's column


class Prepared:
    """Each part is laid out on first use. `Model.prepared` keeps one for each backend.

    Attributes:
        lengths: the padded lengths that each axis of varying size has had, for `Backend.padded`.
        recent: `recent(build, settings)` is `build(model, settings)`, reused if it was made lately.
    """

    def __init__(self, model: "Model", backend: Backend) -> None:
        self.model, self.backend, self.precision = model, backend, backend.precision()
        self.lengths: defaultdict[str, set[int]] = defaultdict(set)
        self.recent = lru_cache(RECENT)(lambda build, settings: build(model, settings))

    @cached_property
    def restrictions(self) -> Restrictions | None:
        return None if self.model.rules.allowed is None else Restrictions(self.model)

    @cached_property
    def log_share(self) -> Array:
        return self.restrictions and self.backend.place(self.restrictions.log_share)

    @cached_property
    def allowed_dynamics(self) -> Dynamics:
        """The moves that a plan may count on."""
        return (self.restrictions or self.model).dynamics

    @cached_property
    def edges(self) -> Edges:
        return self.backend.place(self.allowed_dynamics.edges)

    @cached_property
    def maximised_edges(self) -> Edges:
        return self.backend.place(self.allowed_dynamics.maximised(self.model.action_prior).edges)

    @cached_property
    def log_action_prior(self) -> Array:
        return self.backend.place(logs(self.model.action_prior).reshape(1, -1, 1))

    @cached_property
    def unpadded_sensors(self) -> tuple[Sensors, Array]:
        """The channels that the planners see, and the outcome in each slot of each table."""
        model = self.model
        channels = [model.channels[k] for k in model.planner_channels]
        return observations.sensors(channels, model.n_states, model.n_hypotheses)

    @cached_property
    def sensors(self) -> Sensors:
        return self.backend.place(self.unpadded_sensors[0])

    @cached_property
    def negentropy(self) -> Array:
        return self.backend.place(observations.negentropy(self.unpadded_sensors[0]))

    def goal_tables(self, goal: Goal, written_out: bool) -> GoalTables:
        """A goal's tables; if `written_out`, with a row for each θ and a column for each state."""
        table, column = goal.log_table, goal.column
        if written_out:
            table = by_state(goal).log_table.repeat(self.model.n_hypotheses // table.shape[1], 1)
        if written_out or column is None:
            column = as_index(np.arange(self.model.n_states))[None]
        return GoalTables(table, table[0], column)

    @cached_property
    def goal(self) -> GoalTables:
        return self.backend.place(self.goal_tables(self.model.goal_or(None), False))

    @cached_property
    def written_out_goal(self) -> GoalTables:
        return self.backend.place(self.goal_tables(self.model.goal_or(None), True))

    @cached_property
    def likelihoods(self) -> Likelihoods:
        model = self.model
        record = observations.likelihoods(model.channels, model.n_states, model.n_hypotheses)
        return self.backend.place(record)

    @cached_property
    def weights_by_kind(self) -> Array:
        return self.model.dynamics.edges.log_weights.T.copy()

    @cached_property
    def moves(self) -> Moves:
        edges = self.model.dynamics
        lists = edges.source, edges.action, edges.target, edges.edges.kind
        return self.backend.place(Moves(*lists, self.weights_by_kind))

    @cached_property
    def ended(self) -> Array:
        return self.model.ends_at(np.arange(self.model.n_states))
