"""Sparse matrices as the kernels take them."""

from typing import Any

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.core.arrays import as_index, entries_of
from dfg.planning.lookahead import memory
from dfg.protocol.lookahead import BELIEF, Beliefs, Rows
from dfg.schemes.lookahead import structure


def from_entries(row: Array, column: Array, value: Array, n_rows: int) -> Rows:
    start = np.zeros(n_rows + 1, np.uint32)
    np.cumsum(np.bincount(row, minlength=n_rows), out=start[1:])
    if (row[1:] < row[:-1]).any():
        order = row.argsort(kind="stable")
        column, value = column[order], value[order]
    return Rows(start, as_index(column), value)


def from_scipy(matrix: Any) -> Rows:
    return Rows(
        matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data + 0.0
    )


def to_scipy(rows: Rows, width: int) -> Any:
    from scipy.sparse import csr_array

    indices = rows.column.astype(np.int32), rows.start.astype(np.int32)
    return csr_array((rows.value, *indices), (len(rows.start) - 1, width))


def owners(rows: Rows) -> Array:
    """The row of each entry."""
    return np.arange(len(rows.start) - 1).repeat(np.diff(rows.start))


def picked(rows: Rows, which: Array) -> Rows:
    entry, owner = entries_of(rows.start, which)
    return from_entries(owner, rows.column[entry], rows.value[entry], len(which))


def as_beliefs(rows: Rows, block_of: Array) -> Beliefs:
    """Rows that are not empty, and lie each within one block."""
    beliefs, starts = memory.records(len(rows.start) - 1, BELIEF), rows.start[:-1]
    beliefs["start"], beliefs["end"] = starts, rows.start[1:]
    beliefs["block"] = block_of[rows.column[starts]]
    beliefs["chance"] = np.add.reduceat(rows.value, starts)
    return Beliefs(beliefs, rows.column, rows.value)


def distances(source: Array, target: Array, is_start: Array) -> Array:
    """The fewest of these edges to each node from any start, or -1."""
    steps, links = is_start.astype(np.int64) - 1, np.full(2 * len(is_start) + len(source), -1)
    searching().run(structure.distances, as_index(source), as_index(target), steps, links)
    return steps
