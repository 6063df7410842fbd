"""Messages through dense tables."""

import numpy as np

from dfg.records import Array, ThetaMessages
from dfg.reference.logspace import log_sum, normalise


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


def cavities(prior: Array, messages: ThetaMessages) -> tuple[ThetaMessages, Array]:
    """For each factor, the prior times the messages of all the others, normalised.

    Also θ's part of Bethe's log Z: log Z_θ - Σ_f log Σ_θ cavity_f · message_f.
    """
    stacked = np.concatenate(messages)
    others = [np.delete(stacked, factor, axis=0).sum(axis=0) for factor in range(len(stacked))]
    cavity = normalise(prior + np.array(others))
    log_z = log_sum(prior + stacked.sum(axis=0))[0]
    if log_z > -np.inf:
        log_z -= log_sum(cavity + stacked).sum()
    ends = np.cumsum([len(group) for group in messages])
    return ThetaMessages(*np.split(cavity, ends[:-1])), log_z
