"""The factored filter's bookkeeping, for a backend whose schemes run as Python."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import distinct


def integers(length: int, value: int) -> Array:
    return np.full(length, value, np.int64)


def positions(values: Array, above: float) -> Array:
    """Where the values are above a threshold."""
    return np.flatnonzero(values > above)


def picked(values: Array, index: Array) -> Array:
    return values[index]


def pairs(n_left: int, n_right: int) -> tuple[Array, Array]:
    """Every pair of two indices, with the second changing fastest."""
    return np.divmod(np.arange(n_left * n_right), n_right)


def stacked(upper: Array, rows: Array, columns: Array, lower: Array, lower_columns: Array) -> Array:
    """Some rows and columns of one table, above as many columns of another."""
    below = lower[:, lower_columns] if len(lower) else np.zeros((0, len(columns)), int)
    return np.concatenate([upper[rows][:, columns], below], dtype=np.int32)


def grouped(values: Array, rows: Array) -> tuple[Array, Array]:
    """Distinct columns, grouped by what they have in some rows: each one's group, in the order
    that they are met, and each group's first column."""
    kind = distinct(values[rows].T)[1] if len(rows) else np.zeros(values.shape[1], int)
    first = np.unique(kind, return_index=True)[1]
    return first.argsort().argsort()[kind], np.sort(first)


def joined(pieces: list[Any]) -> Array:
    return np.concatenate(pieces)
