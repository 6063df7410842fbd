"""A message-passing planner on tables that JAX is tracing, or that it is learning as it goes."""

from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array
from dfg.model import FactoredModel
from dfg.model.circuits.grouping import Grouping
from dfg.model.factored.traced import TracedTables
from dfg.model.observations import contested_tables
from dfg.planning.messages.planner import MessagePlanner
from dfg.planning.messages.request import Request
from dfg.planning.messages.starts import LIKELY
from dfg.protocol.messages import Edges, Query, Sensors


class TracedPlanner:
    """Scores as `MessagePlanner` does, but its horizon cannot double.

    Attributes:
        flat: the flat form that it plans on.
    """

    def __init__(self, model: FactoredModel, **options: Any) -> None:
        """The parts of `model` that are traced are those that may change."""
        self._tables = TracedTables(model)
        self.flat = self._tables.flat
        self._planner = MessagePlanner(self.flat, **options)
        self.horizon = self._planner.settings.horizon
        is_seen = all(model.scope.seen[v] for v in self._tables.plain.compiled.x.members)
        self._is_mixed = options.get("joint", True) and self.flat.n_hypotheses > 1 and not is_seen

    def joint(self, grouping: Grouping, belief: Array, last: Array) -> Array:
        """b(x, θ) on the flat form, from a table for each group and the last action."""
        plain, flat = self._tables.plain, self.flat
        values = dict(enumerate(self._tables.values(np.arange(plain.n_states))))
        joint = active().xp.ones((plain.n_states, flat.n_hypotheses))
        for g in range(len(grouping.groups)):
            joint = joint * belief[np.broadcast_to(grouping.place(g, values), joint.shape)]
        copies = np.arange(flat.n_states // plain.n_states)[:, None, None]
        sensing = active().xp.asarray(plain.flattening.outline.sensing)
        return ((copies == sensing[last]) * joint[None]).reshape(flat.n_states, -1)

    def scores(self, model: FactoredModel, joint: Array, horizon: int) -> Array:
        """The unnormalised log probabilities, from b(x, θ) and a model with the present numbers."""
        import jax

        backend, xp = active(), active().xp
        request, is_open = self._request(self._tables.holding(model), horizon), self._open(joint)

        def planned(weights: Array) -> Array:
            query = Query(weights.sum(axis=1), weights.sum(axis=0), request.goal_tables.for_one)
            return request.scores(query if is_open is None else request.opened(query, is_open))

        if not self._is_mixed:
            return planned(joint)
        # Each state plans for its part of the belief, and counts by its own probability.
        state = joint.sum(axis=1)
        parts = (
            xp.where(state[:, None] > 0, self._together(joint, state), True)[:, :, None]
            * joint[None]
        )
        each = jax.vmap(planned)(parts / parts.sum(axis=(1, 2), keepdims=True))
        return backend.log_sum((backend.safe_log(state)[:, None] + each).T)

    def _together(self, joint: Array, state: Array) -> Array:
        """Flags (S, S) for the states that share a plan, as in `parts_of`."""
        xp = active().xp
        given = joint / xp.where(state > 0, state, 1.0)[:, None]
        rounding = np.finfo(joint.dtype).eps ** 0.5
        alike = (abs(given[:, None] - given[None]) <= rounding * given[None]).all(axis=2)
        mass = alike @ state
        is_rare = mass < np.exp(LIKELY) * mass.max()
        return alike | (is_rare[:, None] & is_rare[None])

    def _open(self, joint: Array) -> Array | None:
        if (restrictions := self.flat.prepared().restrictions) is None:
            return None
        return restrictions.open_for_pairs(np.arange(len(joint)), joint[None] > 0)[0]

    def _request(self, tables: TracedTables, horizon: int) -> Request:
        request = Request(
            self.flat, self._planner.settings._replace(horizon=horizon), self._planner.override
        )
        prepared, on, xp = request.prepared, request.settings.switches, request.backend.xp
        edges = prepared.allowed_dynamics
        weights = xp.where(edges.probabilities() > 0, tables.moves.log_weights, -np.inf)
        placed = _with_weights(prepared.edges, edges.edges, weights)
        sensors, negentropy = self._sensors(tables, prepared.sensors)
        request.task = request.task._replace(edges=placed, sensors=request.heard(sensors))
        if on.greedy:
            pairs = np.unique(
                edges.source.astype(int) * edges.n_states + edges.target, return_inverse=True
            )[1]
            prior = np.asarray(prepared.log_action_prior).ravel()[edges.action, None]
            best = (
                xp.full((pairs.max() + 1, weights.shape[1]), -np.inf).at[pairs].max(weights + prior)
            )
            placed = _by_pair(edges.maximised(self.flat.action_prior), best)
        if not request.is_outright:
            own = request.extras._replace(theta_edges=placed)
            vars(request)["extras"] = own._replace(negentropy=negentropy) if on.ambiguity else own
        return request

    def _sensors(self, tables: TracedTables, placed: Sensors) -> tuple[Sensors, Array]:
        """The channels' distinct columns, each from one place where it occurs; and Σ B log B."""
        flat, xp = self.flat, active().xp
        (record, outcome_of), dense = flat.prepared().unpadded_sensors, tables.sensor_tables
        columns, negentropy = placed.log_columns, xp.zeros((flat.n_hypotheses, flat.n_states))
        for table_of, k in zip(record.table_of, flat.planner_channels, strict=True):
            own, states = np.unique(table_of, return_index=True)
            column_of = record.column_of[record.partition_of[own]]
            matches = column_of == np.arange(len(record.log_columns))[:, None, None]
            column, slot, i = (record.log_columns[:, :, own] > -np.inf).nonzero()
            found = dense[k][outcome_of[slot, own[i]], states[i], matches.argmax(axis=2)[column, i]]
            columns = columns.at[column, slot, own[i]].set(found)
            negentropy += (
                (xp.exp(dense[k]) * xp.where(dense[k] > -np.inf, dense[k], 0.0)).sum(axis=0).T
            )
        likeliest = (columns >= columns.max(axis=1, keepdims=True) - 1e-6) & (columns > -np.inf)
        limit = active().safe_log(likeliest / xp.maximum(likeliest.sum(axis=1, keepdims=True), 1))
        contested = contested_tables(
            xp.exp(columns), likeliest, (columns > -np.inf).any(axis=1).sum(axis=0)
        )
        return placed._replace(
            log_columns=columns, log_limit=limit, contested=contested
        ), negentropy


def _with_weights(placed: Edges, unpadded: Edges, weights: Array) -> Edges:
    """Each kind takes the weights (E, H|1) of its first edge."""
    first, n_rows = np.unique(unpadded.kind, return_index=True)[1], len(unpadded.log_weights)
    return placed._replace(
        log_weights=placed.log_weights.at[:, : len(first)].set(weights[first, :n_rows].T)
    )


def _by_pair(maximised: Any, weights: Array) -> Edges:
    """`weights` are in the order of (x, x'). Which are equal depends on them, so each is a kind."""
    keys = maximised.source.astype(int) * maximised.n_states + maximised.target
    edges = maximised.edges._replace(
        kind=keys.argsort().argsort(), log_weights=np.zeros(weights.shape[::-1])
    )
    placed = active().place(edges)
    return placed._replace(log_weights=placed.log_weights.at[:, : len(keys)].set(weights.T))
