"""Rows of different lengths, kept end to end."""

import numpy as np

from dfg.records import Array


def entries_of(start: Array, rows: Array) -> tuple[Array, Array]:
    """The entries of the given rows, in order, and the position in `rows` of each one's row."""
    first = start[rows].astype(np.int64)
    counts = start[rows + 1] - first
    owner = np.repeat(np.arange(len(rows)), counts)
    return np.arange(len(owner)) + (first - np.cumsum(counts) + counts)[owner], owner
