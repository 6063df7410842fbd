"""Messages through dense tables."""

import numpy as np

from dfg.core import Array
from dfg.reference.logspace import log_sum


def zeros(shape: tuple[int, ...]) -> Array:
    """A flat message."""
    return np.zeros(shape)


def transpose(table: Array) -> Array:
    return table.T


def gather_sum(values: Array, index: Array) -> Array:
    """Σ_k values[0, index[k, x]], of shape (1, S)."""
    return values[0][index].sum(axis=0, keepdims=True)


def log_matmul(vectors: Array, table: Array) -> Array:
    """Σ_i vectors[t, i] · table[i, j], with everything in logs."""
    return log_sum(vectors[:, :, None] + table[None])


def expectation(vectors: Array, table: Array) -> Array:
    """Σ_i exp(vectors[t, i]) · table[i, j], where 0 · -inf is 0."""
    forbidden = table == -np.inf
    mean = np.exp(vectors) @ np.where(forbidden, 0.0, table)
    return np.where((vectors > -np.inf) @ forbidden, -np.inf, mean)
