"""An edge list as the argument of a public primitive."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.errors import InvalidInputError
from dfg.model import FactoredModel, Model
from dfg.model.dynamics import Dynamics
from dfg.model.edge_values import EdgeValues
from dfg.model.transitions import from_next_state
from dfg.ops.call import Call
from dfg.protocol.messages import Edges


def read_dynamics(call: Call, given: Any, n_states: int | None = None) -> Dynamics:
    """From `T_idx`, a `Model` or its `dynamics`."""
    given = given.flatten() if isinstance(given, FactoredModel) else given
    if isinstance(given, Model | Dynamics):
        dynamics = given.dynamics if isinstance(given, Model) else given
    else:
        dynamics = Dynamics(*from_next_state(given, "T_idx"))
    call.bind("T_idx", (dynamics.n_states, dynamics.n_actions), "x, u")
    if dynamics.n_hypotheses > 1 or isinstance(given, Model):
        n_hypotheses = given.n_hypotheses if isinstance(given, Model) else dynamics.n_hypotheses
        call.bind("T_idx", (n_hypotheses,), "θ")
    if n_states is not None and n_states != dynamics.n_states:
        raise InvalidInputError(
            f"n_states is {n_states!r}, but T_idx, with axes (x_old, u, θ), has "
            f"{dynamics.n_states} states."
        )
    return dynamics


def over_theta(call: Call, dynamics: Dynamics, log_weights: Array) -> Array:
    """Σ_θ P · weights for each kind of edge: (T, θ) → (T, kinds)."""
    table = dynamics.edges.log_weights
    if len(table) == 1:
        log_weights = call.sum(log_weights, 1)[:, None]
    return call.backend.log_matmul(log_weights, call.xp.asarray(table))


def own_kinds(call: Call, dynamics: Dynamics) -> Edges:
    """The edges for the kernels, each a kind of its own, so that it can have its own weight."""
    kinds, weights = as_index(np.arange(dynamics.n_edges)), np.zeros((1, dynamics.n_edges))
    return call.backend.place(dynamics.edges._replace(kind=kinds, log_weights=weights))


def as_kinds(call: Call, edges: Edges, values: Array) -> Array:
    """Weights (T, kinds), with zeros for any kinds that the backend added as padding."""
    spare = edges.log_weights.shape[1] - values.shape[1]
    return call.contiguous(call.xp.pad(values, ((0, 0), (0, spare)), constant_values=-np.inf))


def read_channel(call: Call, dynamics: Dynamics, channel: Any) -> Array:
    """log r(x'|x,u) on each edge, from `EdgeValues` or a (T, x_old, x_new, u) table."""
    name = "log_dyn_channel"
    if not isinstance(channel, EdgeValues):
        table = call.logs(name, channel, "T, x_old, x_new, u")
        return table[:, dynamics.source, dynamics.target, dynamics.action]
    if not all(map(np.array_equal, channel.edges.edges[:2], dynamics.edges[:2])):
        raise InvalidInputError(f"{name} lies on other edges than those of T_idx.")
    call.bind(name, (dynamics.n_edges,), "edge")
    return call.logs(name, channel.values, "T, edge")
