"""Point-based value iteration on dense blocks of a fixed height, so that little recompiles.

The number of branches depends on the beliefs, so these run outside `jit` and return NumPy arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dfg.belief_records import TRACE, Branches, Process, Rows
from dfg.errors import TooLargeError
from dfg.ragged import entries_of
from dfg.records import Array

BLOCK = 16
WIDE_BLOCK = 128
MOST_VALUES = 250_000_000

_product = partial(jnp.matmul, precision="highest")  # a GPU would otherwise round its inputs


def _in_blocks(function: Callable[..., Any], height: int, *arrays: Array) -> list[Array]:
    """Apply a function of rows to blocks of them, and join each of its results."""
    n = len(arrays[0])
    blocks = (np.arange(first, first + height).clip(max=n - 1) for first in range(0, n, height))
    results = [function(*(array[block] for array in arrays)) for block in blocks]
    return [np.concatenate(part)[:n] for part in zip(*results, strict=True)]


def _size(length: int, least: int) -> int:
    """A power of four."""
    return max(least, 4 ** ((length.bit_length() + 1) // 2))


def _dense(rows: Rows, width: int, which: Array) -> Array:
    from scipy.sparse import csr_array

    shape = len(rows.start) - 1, width
    return csr_array((rows.value, rows.column, rows.start), shape=shape)[which].toarray()


def _row_of(rows: Rows) -> Array:
    """Each entry's row."""
    return jnp.zeros_like(rows.column).at[rows.start[1:-1]].add(1, mode="drop").cumsum()


def dense_sensor(process: Process) -> Process:
    """With `sights` as a full table (A, O, Z), since XLA multiplies far faster than it scatters."""
    (n_actions, n_states), n_rows = process.reward.shape, len(process.sources.start) - 1
    if n_rows * n_states > MOST_VALUES:
        raise TooLargeError(
            f"On JAX, look-ahead's actions × outcomes × states may be at most {MOST_VALUES:,}, "
            f"not {n_rows * n_states:,}. Use the numba backend."
        )
    table: Array = _dense(process.sources, n_states, np.arange(n_rows))
    return process._replace(sights=table.reshape(n_actions, -1, n_states), sources=process.moves)


@jax.jit
def _predict(process: Process, beliefs: Array, actions: Array) -> tuple[Array, Array, Array]:
    """The prediction, which outcomes are likely, and the share of the others at each state."""
    moves, sensor = process.moves, jnp.asarray(process.sights)
    moved_by, origin = jnp.divmod(_row_of(moves), beliefs.shape[1])

    def one(item: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        belief, action = item
        flow = jnp.where(moved_by == action, moves.value * belief[origin], 0)
        predicted = jax.ops.segment_sum(flow, moves.column, len(belief))
        likely = _product(sensor[action], predicted) > process.rare
        return predicted, likely, _product((~likely).astype(sensor.dtype), sensor[action])

    return jax.lax.map(one, (beliefs, actions))


def branch(process: Process, beliefs: Array, items: Array, actions: Array) -> Branches:
    predicted, likely, rest = _in_blocks(partial(_predict, process), BLOCK, beliefs[items], actions)
    n_outcomes = likely.shape[1]
    pair, outcome = np.nonzero(np.c_[likely, np.ones(len(likely), bool)])
    row_start = np.searchsorted(np.nonzero(predicted)[0], np.arange(len(predicted) + 1))
    entry, row = entries_of(row_start, pair)
    column, owner, shown = np.nonzero(predicted)[1][entry], pair[row], outcome[row]
    share = np.asarray(process.sights)[actions[owner], shown.clip(max=n_outcomes - 1), column]
    share = np.where(shown < n_outcomes, share, rest[owner, column].astype(float) + TRACE)
    start = np.searchsorted(row[share > 0], np.arange(len(pair) + 1))
    value = share * predicted[owner, column]
    return Branches(pair, outcome, Rows(start, column[share > 0], value[share > 0]))


def _each_belief(function: Callable[..., Any], beliefs: Rows, n_states: int) -> list[Array]:
    """Beliefs go in with a largest entry of 1, since a branch can be too unlikely for float32."""

    def block(which: Array) -> tuple[Array, ...]:
        table = _dense(beliefs, n_states, which)
        scale = table.max(axis=1)
        value, *others = function(table / np.where(scale > 0, scale, 1)[:, None])
        return np.asarray(value) * scale, *others

    return _in_blocks(block, WIDE_BLOCK, np.arange(len(beliefs.start) - 1))


@jax.jit
def _best(vectors: Array, count: int, beliefs: Array) -> tuple[Array, Array]:
    values = _product(beliefs, vectors)
    values = jnp.where(jnp.arange(vectors.shape[1])[None] < count, values, -jnp.inf)
    return values.max(axis=1), values.argmax(axis=1)


def best_vectors(beliefs: Rows, vectors: Array, count: int) -> tuple[Array, Array]:
    values, best = _each_belief(
        partial(_best, jax.device_put(vectors), count), beliefs, len(vectors)
    )
    return values, best


@jax.jit
def _backup(process: Process, vectors: Array, actions: Array, choices: Array) -> tuple[Array]:
    moves, sensor, n_states = process.moves, jnp.asarray(process.sights), vectors.shape[1]
    moved_by, origin = jnp.divmod(_row_of(moves), n_states)

    def one(item: tuple[Array, Array]) -> Array:
        action, choice = item
        later = (sensor[action] * vectors[choice]).sum(axis=0)
        flow = jnp.where(moved_by == action, moves.value * later[moves.column], 0)
        expected = jax.ops.segment_sum(flow, origin, n_states)
        return process.reward[action] + process.discount * expected

    return (jax.lax.map(one, (actions, choices)),)


def backup(process: Process, actions: Array, choices: Array, vectors: Array) -> Array:
    padded = np.pad(vectors, ((0, _size(len(vectors), 64) - len(vectors)), (0, 0)))
    step = partial(_backup, process, jax.device_put(padded))
    return _in_blocks(step, BLOCK, actions, choices)[0]


@jax.jit
def _sawtooth(point: Array, column: Array, value: Array, gain: Array, beliefs: Array) -> Any:
    held = (gain / value)[:, None] * beliefs.T[column]
    least = jax.ops.segment_min(held, point, len(point), indices_are_sorted=True)
    return (jnp.where(least < jnp.inf, least, 0).max(axis=0).clip(0),)


def sawtooth(beliefs: Rows, points: Rows, gains: Array, n_states: int) -> Array:
    point = np.repeat(np.arange(len(gains)), np.diff(points.start))
    size = _size(len(point), 256)
    entries = point, points.column, points.value, gains[point]
    padded = jax.device_put([np.pad(entry, (0, size - len(point)), "edge") for entry in entries])
    return _each_belief(partial(_sawtooth, *padded), beliefs, n_states)[0]
