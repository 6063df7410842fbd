"""One bucket of variable elimination. Each shape of clique is compiled once for a store."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import divide, normalise, soft_max
from dfg.jax.support.layout import bucket_size
from dfg.jax.tables import take
from dfg.protocol.graphs import Buckets


def new_store(tables: Array, size: int) -> Array:
    return jnp.asarray(np.pad(tables, (0, bucket_size(size, 1 << 14) - len(tables))))


def _recipe(buckets: Buckets, bucket: int) -> tuple[tuple[int, ...], Array, int]:
    """The clique's shape, a padded row (offset, child, strides) for each input, and the count."""
    shape, offsets, strides, children = buckets.recipe(bucket)
    inputs = np.zeros((bucket_size(len(offsets), 16), 2 + len(shape)), np.int32)
    inputs[: len(offsets)] = np.column_stack([offsets, children, strides])
    return tuple(shape.tolist()), inputs, len(offsets)


def _places(shape: tuple[int, ...], row: Array) -> Array:
    """Where an input holds each entry of the clique, of shape (values, separator)."""
    places = row[:1]
    for axis, size in enumerate(shape):
        places = (places[:, None] + row[2 + axis] * jnp.arange(size, dtype=row.dtype)).reshape(-1)
    return places.reshape(shape[0], -1)


def _clique(shape: tuple[int, ...], inputs: Array, count: int, store: Array) -> Array:
    def add(i: Array, terms: Array) -> Array:
        return terms + take(store, _places(shape, inputs[i]))

    return lax.fori_loop(0, count, add, jnp.zeros((shape[0], math.prod(shape[1:])), store.dtype))


@partial(jax.jit, static_argnums=(0, 5), donate_argnums=3)
def _send_up(
    shape: tuple[int, ...], inputs: Array, count: int, store: Array, at: int, maximise: bool
) -> tuple[Array, Array]:
    clique = _clique(shape, inputs, count, store)
    message = clique.max(0) if maximise else soft_max(clique, 0)
    return lax.dynamic_update_slice(store, divide(message, message.max()), [at]), message.max()


def send_up(buckets: Buckets, store: Array, bucket: int, maximise: bool) -> tuple[Array, Array]:
    return _send_up(*_recipe(buckets, bucket), store, buckets.message_start[bucket], maximise)


@partial(jax.jit, static_argnums=0, donate_argnums=3)
def _send_down(
    shape: tuple[int, ...], inputs: Array, count: int, store: Array, at: int, marginal_at: int
) -> Array:
    posterior = jnp.exp(normalise(_clique(shape, inputs, count, store)[None])[0])
    if len(shape) > 1:
        posterior *= lax.dynamic_slice(store, [at], posterior.shape[1:])[None]

    def hand_down(i: Array, store: Array) -> Array:
        # A factor's places are pushed out of range, where a scatter drops them.
        places = jnp.where(inputs[i, 1] >= 0, _places(shape, inputs[i]), len(store))
        return store.at[places].set(0.0, mode="drop").at[places].add(posterior, mode="drop")

    store = lax.fori_loop(0, count, hand_down, store)
    return lax.dynamic_update_slice(store, posterior.sum(1), [marginal_at])


def send_down(buckets: Buckets, store: Array, bucket: int) -> Array:
    places = buckets.message_start[bucket], buckets.marginal_start[bucket]
    return _send_down(*_recipe(buckets, bucket), store, *places)


@partial(jax.jit, static_argnums=0)
def _best_value(shape: tuple[int, ...], inputs: Array, count: int, store: Array) -> Array:
    return _clique(shape, inputs, count, store).argmax()


def best_value(buckets: Buckets, store: Array, bucket: int, assignment: Array) -> Array:
    shape, inputs, count = _recipe(buckets, bucket)
    inputs[:, 0] += inputs[:, 3:] @ assignment[buckets.separator(bucket)]  # fix the later axes
    return _best_value(shape[:1], inputs[:, :3], count, store)
