"""Small jobs on NumPy arrays."""

import numpy as np

from dfg.core import Array


def entries_of(start: Array, rows: Array) -> tuple[Array, Array]:
    """Of rows kept end to end: the given ones' entries, and each one's position in `rows`."""
    first = start[rows].astype(np.int64)
    counts = start[rows + 1] - first
    owner = np.arange(len(rows)).repeat(counts)
    return np.arange(len(owner)) + (first - counts.cumsum() + counts)[owner], owner


def runs(counts: Array) -> tuple[Array, Array]:
    """For runs of these lengths, end to end: each entry's run, and its place in it."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


def distinct(rows: Array) -> tuple[Array, Array]:
    """The distinct entries along axis 0, and the position among them of each original."""
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    # Comparing rows as bytes is many times faster than np.unique(axis=0).
    keys = flat if flat.shape[1] == 1 else flat.view(f"V{flat.shape[1] * flat.itemsize}")
    _, first, position = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    return rows[first], position


def as_index(array: Array) -> Array:
    """Indices as the kernels take them: unsigned, so that Numba tests for no wrap-around."""
    return np.ascontiguousarray(array, np.uint32)


def logs(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probabilities, dtype=np.float64, order="C")
