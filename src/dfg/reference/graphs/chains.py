"""Exact inference on a chain of discrete variables."""

import numpy as np

from dfg.core import Array
from dfg.protocol.graphs import Chain
from dfg.reference.logspace import divide, normalise


def _forward(chain: Chain, combine: np.ufunc) -> tuple[Array, Array]:
    start, unary, tables, table_of = chain
    alpha, log_scales = unary.copy(), np.zeros(unary.shape[:2])
    for t in range(unary.shape[1]):
        if t == 0:
            alpha[:, t] += start
        else:
            pairs = alpha[:, t - 1, :, None] + tables[table_of[t - 1]]
            alpha[:, t] += combine.reduce(pairs, axis=1)
        log_scales[:, t] = combine.reduce(alpha[:, t], axis=1)
        alpha[:, t] = divide(alpha[:, t], log_scales[:, t, None])
    return alpha, log_scales


def filter_chain(chain: Chain) -> tuple[Array, Array]:
    """α_t ∝ unary_t · Σ α_{t-1} table, of shape (N, T, K), and each step's part of log Z."""
    return _forward(chain, np.logaddexp)


def smooth(chain: Chain) -> tuple[Array, Array]:
    """The marginals (N, T, K), as probabilities, and each step's part of log Z."""
    (alpha, log_scales), (_, unary, tables, table_of) = filter_chain(chain), chain
    beta = np.zeros_like(unary)
    for t in reversed(range(unary.shape[1] - 1)):
        later = (unary[:, t + 1] + beta[:, t + 1])[:, None]
        beta[:, t] = normalise(np.logaddexp.reduce(tables[table_of[t]] + later, axis=2))
    marginals = normalise((alpha + beta).reshape(-1, unary.shape[2]))
    return np.exp(marginals).reshape(unary.shape), log_scales


def best_path(chain: Chain) -> tuple[Array, Array]:
    """Viterbi: the most probable values (N, T), and each step's part of their log weight."""
    best, log_scales = _forward(chain, np.maximum)
    path = best.argmax(axis=2)
    for t in reversed(range(path.shape[1] - 1)):
        path[:, t] = (best[:, t] + chain.tables[chain.table_of[t]].T[path[:, t + 1]]).argmax(axis=1)
    return path, log_scales
