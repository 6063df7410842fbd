"""Messages through dense tables."""

import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import ZERO, finite, log_sum
from dfg.jax.support.tracing import primitive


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
