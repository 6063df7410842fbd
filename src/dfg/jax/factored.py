"""The factored filter's and simulator's arithmetic, on lists of joint values with log weights.

The lists change length at every step. Each is padded to one of a few lengths, so that a primitive
is compiled a few times, and what it gives is cut back to size on the host.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from dfg.core import Array
from dfg.core.arrays import entries_of
from dfg.jax.logspace import ZERO
from dfg.jax.messages.edges import sum_by
from dfg.protocol.factored import LEAF, UNKNOWN, Forest

LEAST, GROWTH = 64, 8  # the padded lengths


def _length(n: int, least: int = LEAST) -> int:
    while least < n:
        least *= GROWTH
    return least


def _padded(array: Array, fill: Any = 0, length: int | None = None) -> Array:
    kind = np.float64 if array.dtype.kind == "f" else np.int32
    out = np.full(length or _length(len(array)), fill, kind)
    out[: len(array)] = array
    return out


def _cut(array: Array, length: int) -> Array:
    host = np.asarray(array)[:length]
    return host.astype(np.float64 if host.dtype.kind == "f" else np.int64)


def _part(forest: Forest, nodes: Array) -> tuple[Array, Array, Array]:
    """The entries of some nodes: each one's position among them, its target and its log weight."""
    entry, owner = entries_of(forest.start, nodes)
    return owner, forest.target[entry], forest.log_weight[entry]


@jax.jit
def _entry_taken(slot: Array, start: Array, known: Array, listed: Array, is_listed: Array) -> Array:
    value = jnp.where(is_listed == 1, listed, known)
    return jnp.where((slot == LEAF) | (value == UNKNOWN), UNKNOWN, start + value)


def descend(forest: Forest, nodes: Array, known: Array, row_of: Array, values: Array) -> Array:
    """A level at a time, so that the forest never has to be copied to the device."""
    nodes, column = nodes.astype(np.int64), np.arange(len(nodes)) % values.shape[1]
    while True:
        slot = forest.slot[nodes]
        row = row_of[slot]
        listed = values[row, column] if len(values) else row
        lists = slot, forest.start[nodes], known[slot], listed, row != UNKNOWN
        entry = _cut(_entry_taken(*map(_padded, lists)), len(nodes))
        if (entry == UNKNOWN).all():
            return nodes
        nodes = np.where(entry == UNKNOWN, nodes, forest.target[entry])


@jax.jit
def _log_chances(owner: Array, target: Array, logs: Array, slot: Array, outcome: Array) -> Array:
    found = jax.ops.segment_max(jnp.where(target == outcome, logs, ZERO), owner, len(slot))
    return jnp.where(slot == LEAF, found, 0.0)


def log_chances(forest: Forest, nodes: Array, outcome: int) -> Array:
    owner, target, logs = _part(forest, nodes)
    length = _length(len(owner))
    lists = (
        _padded(owner),
        _padded(target),
        _padded(logs, ZERO),
        _padded(forest.slot[nodes], 0, length),
    )
    return _cut(_log_chances(*lists, np.int32(outcome)), len(nodes))


def carry(
    forest: Forest, leaves: Array, group: Array, logs: Array, size: int
) -> tuple[Array, Array, Array]:
    owner, outcome, chances = _part(forest, leaves)
    keys, position = np.unique(group[owner] * size + outcome, return_inverse=True)
    sums = _sum_products(_padded(position), _padded(logs[owner], ZERO), _padded(chances))
    return keys // size, (keys % size).astype(np.int32), _cut(sums, len(keys))


@jax.jit
def _sum_products(group: Array, logs: Array, chances: Array) -> Array:
    return sum_by(group, len(group), logs + chances)


def group_sums(group: Array, logs: Array, n_groups: int) -> Array:
    length = _length(max(n_groups, len(logs)))
    lists = _padded(group, 0, length), _padded(logs, ZERO, length), np.zeros(length)
    return _cut(_sum_products(*lists), n_groups)


@jax.jit
def _passed(owner: Array, logs: Array, uniforms: Array) -> Array:
    """How many of each node's cumulative chances are at most its uniform."""

    def add(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return right[0], jnp.where(left[0] == right[0], left[1], 0.0) + right[1]

    totals = lax.associative_scan(add, (owner, jnp.exp(logs)))[1]
    return jax.ops.segment_sum((totals <= uniforms).astype(jnp.int32), owner, len(owner))


def draw(forest: Forest, nodes: Array, uniforms: Array) -> Array:
    owner, _, logs = _part(forest, nodes)
    passed = _passed(_padded(owner, UNKNOWN), _padded(logs), _padded(uniforms[owner], -1))
    entry = np.minimum(forest.start[nodes] + _cut(passed, len(nodes)), forest.start[nodes + 1] - 1)
    return np.where(forest.slot[nodes] == LEAF, forest.target[entry], UNKNOWN).astype(np.int32)


@jax.jit
def _covariance(values: Array, logs: Array) -> Array:
    features, weights = jnp.sqrt(values), jnp.exp(logs)[None]
    features = jnp.where(values == values[:, :1], 0.0, features - features[:, :1])
    centred = features - (features * weights).sum(axis=1, keepdims=True)
    return jnp.matmul(centred * weights, centred.T, precision="highest")


def covariance(values: Array, logs: Array) -> Array:
    m, n = values.shape
    table = np.zeros((_length(m, GROWTH), _length(n)))
    table[:m, :n] = values
    return _cut(_covariance(table, _padded(logs, ZERO)), m)[:, :m]


@jax.jit
def _path_masses(source: Array, target: Array, log_weights: Array, ends: Array) -> Array:
    def along(logs: Array, edge: tuple[Array, ...]) -> tuple[Array, None]:
        start, end, weight = edge
        return logs.at[end].set(jnp.logaddexp(logs[end], logs[start] + weight)), None

    flow = partial(lax.scan, along)
    above = flow(jnp.full_like(ends, ZERO).at[source[0]].set(0.0), (source, target, log_weights))[0]
    below = flow(ends, (target, source, log_weights), reverse=True)[0]
    return above[source] + log_weights + below[target]


def path_masses(source: Array, target: Array, log_weights: Array, ends: Array) -> Array:
    lists = _padded(source), _padded(target), _padded(log_weights, ZERO), _padded(ends, ZERO)
    return _cut(_path_masses(*lists), len(source))
