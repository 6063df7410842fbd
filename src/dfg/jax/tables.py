"""Messages through dense tables."""

import jax.numpy as jnp
from jax import lax

from dfg.jax.logspace import ZERO, finite, log_sum, normalise
from dfg.jax.tracing import primitive
from dfg.records import Array, ThetaMessages


def zeros(shape: tuple[int, ...]) -> Array:
    return jnp.zeros(shape)


def transpose(table: Array) -> Array:
    return table.T


def take(values: Array, index: Array, axis: int = -1) -> Array:
    """Gather along an axis. Indices come from a checked model, so no bounds are tested."""
    where = (slice(None),) * (axis % values.ndim) + (index,)
    return values.at[where].get(mode="promise_in_bounds", wrap_negative_indices=False)


def gather_sum(values: Array, index: Array) -> Array:
    return take(values[0], index).sum(axis=0, keepdims=True)


@primitive()
def log_matmul(vectors: Array, table: Array) -> Array:
    # Scaled probabilities would underflow after 87 nats in float32.
    return log_sum(vectors[:, :, None] + table[None])


def expectation(vectors: Array, table: Array) -> Array:
    # A GPU multiplies float32 matrices with ten-bit mantissas unless told otherwise.
    mean = jnp.matmul(jnp.exp(vectors), finite(table), precision=lax.Precision.HIGHEST)
    forbidden = (vectors > ZERO).astype(mean.dtype) @ (table == ZERO).astype(mean.dtype)
    return jnp.where(forbidden > 0, ZERO, mean)


@primitive()
def cavities(prior: Array, messages: ThetaMessages) -> tuple[ThetaMessages, Array]:
    stacked = jnp.concatenate(messages)
    flat = jnp.zeros_like(prior)
    before = jnp.cumsum(jnp.concatenate([prior, stacked]), axis=0)
    after = lax.cumsum(jnp.concatenate([stacked[1:], flat]), axis=0, reverse=True)
    cavity = normalise(before[:-1] + after)
    log_z = log_sum(before[-1:])[0] - finite(log_sum(cavity + stacked)).sum()
    first = len(messages.dynamics)
    return ThetaMessages(*jnp.split(cavity, [first, first + len(messages.observation)])), log_z
