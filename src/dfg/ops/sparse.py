"""The dynamics factor on the edge list. Nothing here allocates S × S.

`T_idx` has axes (x_old, u, θ); a `Model` or its `dynamics` may stand in its place, and saves
building the edge list again. `log_weight` is log r(u|x), with axes (T, x, u). `log_dyn_channel`
is log r(x'|x,u), as `EdgeValues` or with axes (T, x_old, x_new, u).
"""

from typing import Any

from dfg.core import Array
from dfg.model.dynamics import Dynamics
from dfg.model.edge_values import EdgeValues
from dfg.ops.call import Call
from dfg.ops.dynamics import edge_ends, pair_marginal
from dfg.ops.edge_list import as_kinds, over_theta, own_kinds, read_channel, read_dynamics


def compute_log_base_sparse(
    T_idx: Any, log_weights: Any, n_states: int | None = None
) -> EdgeValues:
    """P̄ = Σ_θ P q(θ) on each edge; `dense()` has axes (x_new, x_old, u)."""
    call = Call()
    dynamics = read_dynamics(call, T_idx, n_states)
    kinds = over_theta(call, dynamics, call.logs("log_weights", log_weights, "θ")[None])
    return EdgeValues(dynamics, call.out(kinds[0, dynamics.edges.kind]), call.xp)


def _reduced(call: Call, dynamics: Dynamics, log_cavity: Any, log_dyn_channel: Any) -> Array:
    """Σ_θ P · cavity / r(x'|x,u): (T, E)."""
    kinds = over_theta(call, dynamics, call.logs("log_cavity", log_cavity, "T, θ"))
    values = kinds[:, dynamics.edges.kind]
    if log_dyn_channel is None:
        return values
    return call.divide(values, read_channel(call, dynamics, log_dyn_channel))


def sparse_reduced_dyn_channel(
    T_idx: Any, log_cavity: Any, log_weight: Any, log_dyn_channel: Any, n_states: int | None = None
) -> EdgeValues:
    """Step 2, Σ_θ P · cavity · r(u|x) / r(x'|x,u); `dense()` has axes (T, x_new, x_old, u)."""
    call = Call()
    dynamics = read_dynamics(call, T_idx, n_states)
    values = _reduced(call, dynamics, log_cavity, log_dyn_channel)
    if log_weight is not None:
        weight = call.logs("log_weight", log_weight, "T, x, u")
        values = values + weight[:, dynamics.source, dynamics.action]
    return EdgeValues(dynamics, call.out(values), call.xp)


def sparse_reduced_weighted(
    T_idx: Any, log_cavity: Any, log_weight: Any, n_states: int | None = None
) -> EdgeValues:
    """Step 2 with r(u|x) alone."""
    return sparse_reduced_dyn_channel(T_idx, log_cavity, log_weight, None, n_states)


def sparse_reduced(T_idx: Any, log_cavity: Any, n_states: int | None = None) -> EdgeValues:
    """Step 2 without channels."""
    return sparse_reduced_dyn_channel(T_idx, log_cavity, None, None, n_states)


def _rows(call: Call, leaving: Array, log_action: Any, log_weight: Any) -> Array:
    """α_t ℓ_t · p(u) · r(u|x): (T, A, S)."""
    rows = leaving[:, None, :] + call.action_weights(log_action)[:, :, None]
    if log_weight is not None:
        rows = rows + call.logs("log_weight", log_weight, "T, x, u").mT
    return call.contiguous(rows)


def sparse_dyn_to_theta_dyn_channel(
    T_idx: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_action: Any,
    log_weight: Any,
    log_dyn_channel: Any,
    horizon: int | None = None,
) -> Array:
    """Step 7, Σ α_t ℓ_t · P · p(u) r(u|x) / r(x'|x,u) · ℓ_{t+1} β_{t+1}: (T, θ)."""
    call = Call()
    backend, dynamics = call.backend, read_dynamics(call, T_idx)
    leaving, arriving = edge_ends(call, log_fwd, log_bwd, log_obs_to_x)
    rows, weights = _rows(call, leaving, log_action, log_weight), dynamics.edges.log_weights.T
    call.horizon(horizon)
    if log_dyn_channel is None:
        sums = backend.sum_by_kind(backend.place(dynamics.edges), rows, arriving)[:, : len(weights)]
    else:
        sums = backend.sum_by_kind(own_kinds(call, dynamics), rows, arriving)[:, : dynamics.n_edges]
        sums = call.divide(sums, read_channel(call, dynamics, log_dyn_channel))
        weights = weights[dynamics.edges.kind]
    messages = backend.log_matmul(sums, call.xp.asarray(weights.copy()))
    return call.out(call.xp.broadcast_to(messages, (len(messages), call.length("θ", 1))))


def sparse_dyn_to_theta_weighted(
    T_idx: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_action: Any,
    log_weight: Any,
    horizon: int | None = None,
) -> Array:
    """Step 7 with r(u|x) alone."""
    messages = log_fwd, log_bwd, log_obs_to_x, log_action
    return sparse_dyn_to_theta_dyn_channel(T_idx, *messages, log_weight, None, horizon)


def sparse_dyn_to_theta(
    T_idx: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_action: Any,
    horizon: int | None = None,
) -> Array:
    """Step 7 without channels."""
    messages = log_fwd, log_bwd, log_obs_to_x, log_action
    return sparse_dyn_to_theta_dyn_channel(T_idx, *messages, None, None, horizon)


def sparse_dyn_channels_and_pair_dyn_channel(
    T_idx: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_cavity: Any,
    log_action: Any,
    log_weight: Any,
    log_dyn_channel: Any,
) -> tuple[EdgeValues, Array]:
    """Step 8: the new r(x'|x,u), whose `dense()` is (T, x_old, x_new, u), and q(x,u), (T, x, u).

    The channel leaves out the forward message, and so is defined at states of probability 0.
    """
    call = Call()
    dynamics = read_dynamics(call, T_idx)
    leaving, arriving = edge_ends(call, log_fwd, log_bwd, log_obs_to_x)
    reduced = _reduced(call, dynamics, log_cavity, log_dyn_channel)
    edges = own_kinds(call, dynamics)
    by_kind = as_kinds(call, edges, reduced)
    sums = call.backend.sum_by_row(edges, by_kind, arriving, dynamics.n_actions)
    weights = reduced + arriving[:, dynamics.target]
    channel = call.divide(weights, sums[:, dynamics.action, dynamics.source])
    pairs = pair_marginal(call, (sums + _rows(call, leaving, log_action, log_weight)).mT)
    return EdgeValues(dynamics, call.out(channel), call.xp, old_first=True), pairs


def sparse_dyn_channels_and_pair(
    T_idx: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_cavity: Any,
    log_action: Any,
    log_weight: Any = None,
) -> tuple[EdgeValues, Array]:
    """Step 8 for a kernel that has no dynamics channel."""
    messages = log_fwd, log_bwd, log_obs_to_x, log_cavity, log_action
    return sparse_dyn_channels_and_pair_dyn_channel(T_idx, *messages, log_weight, None)


def sparse_pair_marginal(
    T_idx: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_cavity: Any,
    log_action: Any,
    log_weight: Any = None,
) -> Array:
    """Step 8's q(x,u) alone: (T, x, u)."""
    messages = log_fwd, log_bwd, log_obs_to_x, log_cavity, log_action
    return sparse_dyn_channels_and_pair(T_idx, *messages, log_weight)[1]


def sparse_efe_action_prior(
    T_idx: Any, log_fwd: Any, log_bwd: Any, log_obs_to_x: Any, log_cavity: Any, log_action: Any
) -> Array:
    """p_t(u) ∝ exp H[x' | x, θ, u] over the actions that `log_action` allows: (T, u), not logs."""
    call = Call()
    dynamics = read_dynamics(call, T_idx)
    leaving, arriving = edge_ends(call, log_fwd, log_bwd, log_obs_to_x)
    cavity = call.logs("log_cavity", log_cavity, "T, θ")
    edges = call.backend.place(dynamics.edges)
    allowed = call.action_weights(log_action)
    entropy = call.backend.successor_entropy(edges, leaving, arriving, cavity, dynamics.n_actions)
    return call.xp.exp(call.normalise(call.backend.restrict(entropy, allowed), 1))
