"""One bucket of variable elimination. Upward messages are logs; what comes down is not."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dfg.core import Array
from dfg.protocol.graphs import Buckets
from dfg.reference.logspace import divide, normalise


def new_store(tables: Array, size: int) -> Array:
    """The flat store: the factors' log tables, then zeros."""
    return np.concatenate([tables, np.zeros(size - len(tables))])


def _inputs(buckets: Buckets, store: Array, bucket: int) -> list[tuple[int, Array]]:
    """Each input's child bucket, and the input as a view that broadcasts over the clique."""
    shape, offsets, strides, children = buckets.recipe(bucket)
    return [
        (child, as_strided(store[offset:], np.where(steps, shape, 1), steps * store.itemsize))
        for offset, steps, child in zip(offsets, strides, children, strict=True)
    ]


def _clique(buckets: Buckets, store: Array, bucket: int) -> Array:
    return sum(table for _, table in _inputs(buckets, store, bucket))


def send_up(buckets: Buckets, store: Array, bucket: int, maximise: bool) -> tuple[Array, Array]:
    """Sum, or maximise, the clique over its first axis. The message is scaled to a maximum of 1."""
    clique = _clique(buckets, store, bucket)
    message = clique.max(axis=0) if maximise else np.logaddexp.reduce(clique, axis=0)
    store[slice(*buckets.message_start[bucket : bucket + 2])] = divide(
        message, message.max()
    ).ravel()
    return store, message.max()


def send_down(buckets: Buckets, store: Array, bucket: int) -> Array:
    """From the posterior that has replaced this bucket's message, make the clique's posterior.

    Sum that into the variable's marginal, and into the places of the children's messages.
    """
    conditional = np.exp(normalise(_clique(buckets, store, bucket)[None])[0])
    given = store[slice(*buckets.message_start[bucket : bucket + 2])]
    posterior = conditional * (given.reshape(conditional.shape[1:]) if conditional.ndim > 1 else 1)
    marginal = posterior.reshape(len(posterior), -1).sum(axis=1)
    store[slice(*buckets.marginal_start[bucket : bucket + 2])] = marginal
    for child, table in _inputs(buckets, store, bucket):
        if child >= 0:
            others = tuple(axis for axis, size in enumerate(table.shape) if size == 1)
            table[...] = posterior.sum(axis=others, keepdims=True)
    return store


def best_value(buckets: Buckets, store: Array, bucket: int, assignment: Array) -> Array:
    """The variable's best value, given those of the later buckets."""
    later = buckets.variable[buckets.axis_start[bucket] + 1 : buckets.axis_start[bucket + 1]]
    return _clique(buckets, store, bucket)[(slice(None), *assignment[later])].argmax()
