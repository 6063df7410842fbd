"""The dynamics factor on dense tables. Everything is in logs."""

from typing import Any

from dfg.core import Array
from dfg.ops.call import Call

KERNELS = "T, x_old, x_new, θ, u"


def edge_ends(call: Call, log_fwd: Any, log_bwd: Any, log_obs_to_x: Any) -> tuple[Array, Array]:
    """α_t ℓ_t and ℓ_{t+1} β_{t+1}, each (T, S)."""
    local = call.logs("log_obs_to_x", log_obs_to_x, "T+1, x")
    leaving = call.logs("log_fwd", log_fwd, "T+1, x") + local
    return leaving[:-1], (call.logs("log_bwd", log_bwd, "T+1, x") + local)[1:]


def marginalize_static(log_T: Any, log_q: Any) -> Array:
    """Σ_θ P q(θ): (x_new, x_old, θ, u) and (θ) → (x_new, x_old, u)."""
    call = Call()
    table = call.xp.moveaxis(call.logs("log_T", log_T, "x_new, x_old, θ, u"), 2, 0)
    rows = call.contiguous(table.reshape(len(table), -1))
    mean = call.backend.log_matmul(call.logs("log_q", log_q, "θ")[None], rows)
    return call.out(mean.reshape(table.shape[1:]))


def compute_log_reduced(log_kernels: Any, log_cavity: Any) -> Array:
    """Step 2, Σ_θ kernel · cavity: (T, x_old, x_new, θ, u) and (T, θ) → (T, x_new, x_old, u)."""
    call = Call()
    kernels = call.logs("log_kernels", log_kernels, KERNELS)
    cavity = call.logs("log_cavity", log_cavity, "T, θ")
    return call.out(call.sum(kernels + cavity[:, None, None, :, None], 3).swapaxes(1, 2))


def _around(
    call: Call, log_kernels: Any, log_fwd: Any, log_bwd: Any, log_obs_to_x: Any, log_action: Any
) -> Array:
    kernels = call.logs("log_kernels", log_kernels, KERNELS)
    leaving, arriving = edge_ends(call, log_fwd, log_bwd, log_obs_to_x)
    ends = leaving[:, :, None, None, None] + arriving[:, None, :, None, None]
    return kernels + ends + call.action_weights(log_action)[:, None, None, None, :]


def compute_dyn_to_theta_msgs(
    log_kernels: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_action: Any,
    horizon: int | None = None,
) -> Array:
    """Step 7, Σ_{x,u,x'} α_t ℓ_t · kernel · p(u) · ℓ_{t+1} β_{t+1}, not normalised: (T, θ)."""
    call = Call()
    around = _around(call, log_kernels, log_fwd, log_bwd, log_obs_to_x, log_action)
    call.horizon(horizon)
    return call.out(call.sum(around, 1, 2, 4))


def compute_dyn_region_beliefs(
    log_kernels: Any,
    log_fwd: Any,
    log_bwd: Any,
    log_obs_to_x: Any,
    log_cavity: Any,
    log_action: Any,
) -> Array:
    """Step 8, the same terms times the cavity, not normalised: (T, x_old, x_new, θ, u)."""
    call = Call()
    around = _around(call, log_kernels, log_fwd, log_bwd, log_obs_to_x, log_action)
    return call.out(around + call.logs("log_cavity", log_cavity, "T, θ")[:, None, None, :, None])


def compute_dyn_channels_and_pair_marginal(log_region: Any) -> tuple[Array, Array]:
    """From a region belief, r(x'|x,u) as (T, x_old, x_new, u), and q(x,u) as (T, x, u)."""
    call = Call()
    joint = call.sum(call.logs("log_region", log_region, KERNELS), 3)
    return call.out(call.normalise(joint, 2)), pair_marginal(call, call.sum(joint, 2))


def compute_dyn_channels(log_region: Any) -> Array:
    """From a region belief, r(x'|x,u): (T, x_old, x_new, u)."""
    return compute_dyn_channels_and_pair_marginal(log_region)[0]


def pair_marginal(call: Call, pairs: Array) -> Array:
    """Normalise (T, x, u) over both x and u."""
    return call.out(call.normalise(pairs.reshape(len(pairs), -1), 1).reshape(pairs.shape))
