"""A model's records as JAX arrays, padded so that similar models share one compilation."""

from typing import Any

import jax
import numpy as np

from dfg.core import Array
from dfg.protocol.filtering import Likelihoods, Moves
from dfg.protocol.messages import Edges, Sensors

MANY = 128  # the least length for an axis that counts distinct kinds or tables
MOST_WASTE = 4  # slots per edge, beyond which the rows are too uneven to pad


def padded(length: int, used: set[int]) -> int:
    close = [size for size in tuple(used) if length <= size <= max(32, 4 * length)]
    size = min(close, default=bucket_size(length, 8))
    used.add(size)
    return size


def bucket_size(length: int, least: int) -> int:
    """The next power of two, or for a long axis the next of eight steps between two of them."""
    power = max(least, 1 << (length - 1).bit_length())
    step = power if power <= 1024 else power // 16
    return -(-length // step) * step


def footprint(steps: int, by_step: int, n_edges: int) -> int:
    # XLA keeps twice as many copies, and lays some values out on the edges.
    itemsize = np.dtype(jax.dtypes.canonicalize_dtype(np.float64)).itemsize
    return bucket_size(steps, 8) * (2 * by_step + n_edges) * itemsize // 8


def _pad(array: Array, shape: tuple[int, ...], value: Any = 0) -> Array:
    widths = [(0, new - old) for old, new in zip(array.shape, shape, strict=True)]
    return np.pad(array, widths, constant_values=value)


def _edges(edges: Edges) -> Edges:
    """Lay the edges out as (slots, rows), so that a row's sum needs no scatter.

    An empty slot has a spare kind of weight zero. Very uneven rows stay a flat list.
    """
    n_edges, (n_hypotheses, n_kinds) = len(edges.row), edges.log_weights.shape
    weights = _pad(edges.log_weights, (n_hypotheses, bucket_size(n_kinds + 1, MANY)), -np.inf)
    spare = weights.shape[1] - 1
    rank = np.cumsum(np.diff(edges.row.astype(np.int64), prepend=-1) <= 0)
    depth, n_rows = int(rank[-1]) + 1, int(edges.row.max()) + 1
    if depth * n_rows > MOST_WASTE * max(n_edges, 1024):
        shape = (bucket_size(n_edges, MANY),)
        row, target = _pad(edges.row, shape), _pad(edges.target, shape)
        return Edges(row, target, _pad(edges.kind, shape, spare), weights)
    depth = depth if depth <= 6 else -(-depth // 4) * 4
    target = np.zeros((depth, n_rows), np.uint32)
    kind = np.full((depth, n_rows), spare, np.uint32)
    target[rank, edges.row], kind[rank, edges.row] = edges.target, edges.kind
    return Edges(np.tile(np.arange(n_rows, dtype=np.uint32), (depth, 1)), target, kind, weights)


def _sensors(sensors: Sensors) -> Sensors:
    n_columns, n_outcomes, n_tables = sensors.log_columns.shape
    n_tables = bucket_size(n_tables, MANY)
    shape = (bucket_size(n_columns, 2), n_outcomes, n_tables)
    n_partitions, n_hypotheses = sensors.column_of.shape
    return Sensors(
        sensors.table_of,
        _pad(sensors.log_columns, shape, -np.inf),
        _pad(sensors.partition_of, (n_tables,)),
        _pad(sensors.column_of, (bucket_size(n_partitions, MANY), n_hypotheses)),
        _pad(sensors.log_limit, shape, -np.inf),
        np.zeros(n_tables, bool)
        if sensors.contested is None
        else _pad(sensors.contested, (n_tables,)),
    )


def _likelihoods(likelihoods: Likelihoods) -> Likelihoods:
    def longer(array: Array, least: int = 2 * MANY) -> Array:
        return _pad(array, (bucket_size(len(array), least), *array.shape[1:]))

    table_of, start, width, partition_of, column_of, log_values = likelihoods
    lists = longer(start), longer(width), longer(partition_of), longer(column_of)
    return Likelihoods(table_of, *lists, longer(log_values, 1024))


def _moves(moves: Moves) -> Moves:
    shape = (bucket_size(len(moves.source), MANY),)
    (n_kinds, n_hypotheses) = moves.log_weights.shape
    no_action = np.iinfo(np.int32).max
    return Moves(
        _pad(moves.source, shape),
        _pad(moves.action, shape, no_action),
        _pad(moves.target, shape),
        _pad(moves.kind, shape),
        _pad(moves.log_weights, (bucket_size(n_kinds, MANY), n_hypotheses)),
    )


def place(record: Any) -> Any:
    match record:
        case Edges():
            record = _edges(record)
        case Sensors():
            record = _sensors(record)
        case Likelihoods():
            record = _likelihoods(record)
        case Moves():
            record = _moves(record)
    # The model keeps the result, so it must not belong to whatever trace is under way.
    with jax.ensure_compile_time_eval():
        return jax.tree.map(_to_device, record)


def _to_device(array: Array) -> Array:
    array = np.asarray(array) if np.isscalar(array) else array
    return jax.device_put(array.astype(np.int32) if array.dtype.kind in "ui" else array)
