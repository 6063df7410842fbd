"""From beliefs to logs, and from action values to an action."""

import jax.numpy as jnp

from dfg.core import Array
from dfg.core.checks import BELIEF_TOLERANCE
from dfg.jax.logspace import ZERO, log_sum, normalise, peak, safe_log, scale, soft_max
from dfg.jax.support.tracing import primitive
from dfg.protocol.messages import value_tie


def _is_distribution(belief: Array) -> Array:
    return (belief >= 0).all() & (jnp.abs(belief.sum() - 1) <= BELIEF_TOLERANCE)


def log_beliefs(state: Array, theta: Array) -> tuple[Array, Array, Array]:
    valid = _is_distribution(state) & _is_distribution(theta)

    def logs(belief: Array) -> Array:
        belief = jnp.where(valid, belief, 0.0)
        return safe_log(belief / jnp.where(valid, belief.sum(), 1.0))[None]

    return logs(state), logs(theta), valid


def best_actions(values: Array) -> Array:
    enough = values.max(1, keepdims=True) - value_tie(jnp.finfo(values.dtype).eps)
    actions = jnp.arange(values.shape[1])[None, :, None]
    lowest = jnp.where(values >= enough, actions, values.shape[1]).min(1, keepdims=True)
    return jnp.where(actions == lowest, jnp.zeros_like(values), ZERO)


def first_action(values: Array, start: Array, sharpness: float) -> Array:
    policy = normalise(scale(values - peak(values, 0), sharpness)[None])[0]
    return log_sum(start + soft_max(values, 0, sharpness)[None] + policy)[None]


@primitive()
def choose(scores: Array, tie: float) -> tuple[Array, Array, Array]:
    total = log_sum(scores)[0]
    action = jnp.where(total > ZERO, jnp.argmax(scores[0] >= scores.max() - tie), -1)
    return jnp.exp(normalise(scores)[0]), action, total
