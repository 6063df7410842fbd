"""The θ cavities, and the observation and preference factors. Everything is in logs."""

from typing import Any

from dfg.core import Array
from dfg.ops.call import Call
from dfg.protocol.messages import ThetaMessages

KERNELS = "t, k, y, x, θ"


def compute_theta_cavities_extended(
    log_prior: Any, log_dyn_to_theta: Any, log_obs_to_theta: Any, log_pref_to_theta: Any = None
) -> tuple[Array, ...]:
    """Step 1: for each factor, the prior times all the other messages, normalised.

    Takes (θ), (T, θ), (T+1, θ) and optionally (T+1, θ), and returns a cavity like each message.
    """
    call = Call()
    prior = call.logs("log_prior", log_prior, "θ")
    dynamics = call.logs("log_dyn_to_theta", log_dyn_to_theta, "T, θ")
    observation = call.logs("log_obs_to_theta", log_obs_to_theta, "t, θ")
    preference = call.xp.zeros_like(observation)
    if log_pref_to_theta is not None:
        preference = call.logs("log_pref_to_theta", log_pref_to_theta, "t, θ")
    messages = ThetaMessages(dynamics, observation, preference)
    cavities, _ = call.backend.cavities(prior[None], messages)
    return tuple(map(call.out, cavities[: 2 if log_pref_to_theta is None else 3]))


def _around(call: Call, log_fwd: Any, log_bwd: Any, name: str, other: Any) -> Array:
    """α_t β_t, times the state's other local message if there is one."""
    around = call.logs("log_fwd", log_fwd, "t, x") + call.logs("log_bwd", log_bwd, "t, x")
    return around if other is None else around + call.logs(name, other, "t, x")


def compute_obs_to_x_msgs(log_obs_kernels: Any, log_cavity: Any) -> Array:
    """Step 3, Π_k Σ_{y,θ} κ_k · cavity: (T+1, k, y, x, θ) and (T+1, θ) → (T+1, x)."""
    call = Call()
    kernels = call.logs("log_obs_kernels", log_obs_kernels, KERNELS)
    cavity = call.logs("log_cavity", log_cavity, "t, θ")
    return call.out(call.sum(kernels + cavity[:, None, None, None, :], 2, 4).sum(axis=1))


def compute_obs_to_theta_msgs(
    log_obs_kernels: Any, log_fwd: Any, log_bwd: Any, log_pref_to_x: Any = None
) -> Array:
    """Step 7, Π_k Σ_{y,x} κ_k · α β · the preference message: (T+1, θ)."""
    call = Call()
    kernels = call.logs("log_obs_kernels", log_obs_kernels, KERNELS)
    around = _around(call, log_fwd, log_bwd, "log_pref_to_x", log_pref_to_x)
    return call.out(call.sum(kernels + around[:, None, None, :, None], 2, 3).sum(axis=1))


def compute_pref_to_x_msgs(log_C: Any, log_cavity: Any) -> Array:
    """Step 3, Σ_θ C · cavity: (x, θ) and (T+1, θ) → (T+1, x)."""
    call = Call()
    goal = call.contiguous(call.logs("log_C", log_C, "x, θ").T)
    return call.out(call.backend.log_matmul(call.logs("log_cavity", log_cavity, "t, θ"), goal))


def compute_pref_to_theta_msgs(log_C: Any, log_fwd: Any, log_bwd: Any, log_obs_to_x: Any) -> Array:
    """Step 7, Σ_x C · α β o: (T+1, θ)."""
    call = Call()
    goal = call.logs("log_C", log_C, "x, θ")
    around = _around(call, log_fwd, log_bwd, "log_obs_to_x", log_obs_to_x)
    return call.out(call.backend.log_matmul(around, goal))


def compute_obs_region_beliefs(
    log_obs_kernels: Any, log_fwd: Any, log_bwd: Any, log_cavity: Any, log_pref_to_x: Any = None
) -> Array:
    """Step 8, κ · α β · cavity, not normalised: (T+1, k, y, x, θ)."""
    call = Call()
    kernels = call.logs("log_obs_kernels", log_obs_kernels, KERNELS)
    around = _around(call, log_fwd, log_bwd, "log_pref_to_x", log_pref_to_x)
    joint = around[:, :, None] + call.logs("log_cavity", log_cavity, "t, θ")[:, None, :]
    return call.out(kernels + joint[:, None, None])


def compute_obs_channels(log_region: Any) -> Array:
    """From a region belief, r(y|x,θ): (T+1, k, y, x, θ)."""
    call = Call()
    return call.out(call.normalise(call.logs("log_region", log_region, KERNELS), 2))


def compute_marginal_obs_channels(log_region: Any) -> Array:
    """From a region belief, r(y|x): (T+1, k, y, x)."""
    call = Call()
    return call.out(call.normalise(call.sum(call.logs("log_region", log_region, KERNELS), 4), 2))
