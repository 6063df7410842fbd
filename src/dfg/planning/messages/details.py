"""A plan's marginals and channels, computed when first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.model.edge_values import EdgeValues
from dfg.planning.messages.request import Request
from dfg.protocol.messages import AnyQuery, Channels, Messages


@dataclass(frozen=True, eq=False, repr=False)
class PlanChannels:
    """A plan's channels, as probabilities. One that the method does not use is None."""

    _request: Request
    _logs: Channels

    @cached_property
    def action(self) -> Array | None:
        """r_t(u | x), with axes (t, x, u)."""
        if not self._request.settings.switches.action_channel:
            return None
        return self._request.backend.xp.exp(self._logs.action[: self._request.settings.horizon].mT)

    @cached_property
    def dynamics(self) -> EdgeValues | None:
        """r_t(x' | x, u) on the edges; `dense()` has axes (t, x_old, x_new, u)."""
        request, xp = self._request, self._request.backend.xp
        edges, horizon = request.prepared.allowed_dynamics, request.settings.horizon
        if not request.settings.switches.dynamics_channel:
            return None
        values = xp.ones((horizon, edges.n_edges))
        if request.task.switches.dynamics_channel:
            by_row, by_kind, by_target = (table[:horizon] for table in self._logs.dynamics)
            total = by_row[:, edges.action, edges.source]
            weight = by_kind[:, edges.edges.kind] + by_target[:, edges.target]
            values = xp.exp(weight - xp.where(total > -np.inf, total, 0.0))
        return EdgeValues(edges, values, xp, old_first=True, fill=0.0)

    @cached_property
    def observation(self) -> Array | None:
        """r(y | x, θ) of the planner's channels, the same at every step: axes (k, y, x, θ)."""
        sensors, _ = self._request.prepared.unpadded_sensors
        return self._densified(self._logs.observation, sensors.column_of[sensors.partition_of])

    @cached_property
    def outcome(self) -> Array | None:
        """r(y | x), with axes (k, y, x)."""
        n_tables = len(self._request.prepared.unpadded_sensors[0].partition_of)
        dense = self._densified(self._logs.outcome, np.zeros((n_tables, 1), int))
        return None if dense is None else dense[..., 0]

    def _densified(self, logs: Array, column_of: Array) -> Array | None:
        model, xp = self._request.model, self._request.backend.xp
        if not self._request.settings.switches.observation_channels:
            return None
        if not self._request.lists_theta:
            raise InvalidInputError(
                "This plan never listed θ, so it has no observation channels. Plan on flatten()."
            )
        n_outcomes = max((model.n_outcomes[k] for k in model.planner_channels), default=1)
        sensors, outcome_of = self._request.prepared.unpadded_sensors
        matches = outcome_of == np.arange(n_outcomes)[:, None, None]
        tables = np.arange(len(column_of))[:, None]
        values = xp.exp(logs)[column_of, matches.argmax(axis=1)[:, :, None], tables]
        values = xp.where(matches.any(axis=1)[:, :, None], values, 0.0)
        return values[:, sensors.table_of].swapaxes(0, 1)

    def __repr__(self) -> str:
        return f"<channels of {self._request.settings.method}>"


def outright_details(request: Request, query: AnyQuery) -> tuple[Array, Channels]:
    request.check_size()
    flat = np.zeros((request.steps() + 1, request.model.n_states))
    return request.backend.run(request.schemes.explain, request.task, query, flat)


def iterated_marginals(
    request: Request, query: AnyQuery, start: Messages | None, messages: Messages
) -> Array:
    """log α ℓ β, normalised. A θ-prior planner had no use for α, so it runs again with it."""
    backend = request.backend
    if request.settings.switches.observation_channels:
        messages = request.solve(query, start, track_forward=True)[1] or messages
    return backend.normalise(messages.forward + messages.local + messages.backward)
