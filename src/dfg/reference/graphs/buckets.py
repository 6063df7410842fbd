"""One bucket of variable elimination. Upward messages are logs; what comes down is not."""

from collections.abc import Iterator

import numpy as np

from dfg.core import Array
from dfg.protocol.graphs import Buckets
from dfg.reference.logspace import divide, normalise


def new_store(tables: Array, size: int) -> Array:
    """The flat store: the factors' log tables, then zeros."""
    return np.concatenate([tables, np.zeros(size - len(tables))])


def _inputs(buckets: Buckets, bucket: int) -> Iterator[tuple[int, Array]]:
    """Each input's child bucket, and its entries' places in the store, on the clique's axes."""
    shape, offsets, strides, children = buckets.recipe(bucket)
    for offset, steps, child in zip(offsets, strides, children, strict=True):
        values = np.indices(np.where(steps > 0, shape, 1).tolist(), sparse=True)
        yield child, offset + sum(step * value for step, value in zip(steps, values, strict=True))


def _clique(buckets: Buckets, store: Array, bucket: int) -> Array:
    return sum(store[places] for _, places in _inputs(buckets, bucket))


def send_up(buckets: Buckets, store: Array, bucket: int, maximise: bool) -> tuple[Array, Array]:
    """Sum, or maximise, the clique over its first axis. The message is scaled to a maximum of 1."""
    clique = _clique(buckets, store, bucket)
    message = clique.max(axis=0) if maximise else np.logaddexp.reduce(clique, axis=0)
    first, end = buckets.message_start[bucket : bucket + 2]
    store[first:end] = divide(message, message.max()).ravel()
    return store, message.max()


def send_down(buckets: Buckets, store: Array, bucket: int) -> Array:
    """From the posterior that has replaced this bucket's message, make the clique's posterior.

    Sum that into the variable's marginal, and into the places of the children's messages.
    """
    posterior = np.exp(normalise(_clique(buckets, store, bucket)[None])[0])
    if posterior.ndim > 1:
        first, end = buckets.message_start[bucket : bucket + 2]
        posterior *= store[first:end].reshape(posterior.shape[1:])
    first, end = buckets.marginal_start[bucket : bucket + 2]
    store[first:end] = posterior.reshape(len(posterior), -1).sum(axis=1)
    for child, places in _inputs(buckets, bucket):
        if child >= 0:
            others = tuple(axis for axis, size in enumerate(places.shape) if size == 1)
            store[places] = posterior.sum(axis=others, keepdims=True)
    return store


def best_value(buckets: Buckets, store: Array, bucket: int, assignment: Array) -> Array:
    """The variable's best value, given those of the later buckets."""
    return _clique(buckets, store, bucket)[:, *assignment[buckets.separator(bucket)]].argmax()
