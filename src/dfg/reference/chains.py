"""Exact inference on a chain of discrete variables."""

import numpy as np

from dfg.graph_records import Chain
from dfg.records import Array
from dfg.reference.logspace import divide, normalise


def smooth(chain: Chain) -> tuple[Array, Array]:
    """The marginals (T, K), as probabilities, and each step's part of log Z."""
    unary, tables, table_of = chain
    alpha, beta, log_scales = unary.copy(), np.zeros_like(unary), np.zeros(len(unary))
    for t in range(len(unary)):
        if t > 0:
            alpha[t] += np.logaddexp.reduce(alpha[t - 1][:, None] + tables[table_of[t - 1]], axis=0)
        log_scales[t] = np.logaddexp.reduce(alpha[t])
        alpha[t] = divide(alpha[t], log_scales[t])
    for t in reversed(range(len(unary) - 1)):
        beta[t] = np.logaddexp.reduce(tables[table_of[t]] + unary[t + 1] + beta[t + 1], axis=1)
        beta[t] = divide(beta[t], beta[t].max())
    return np.exp(normalise(alpha + beta)), log_scales


def best_path(chain: Chain) -> tuple[Array, Array]:
    """Viterbi: the most probable values (T,), and each step's part of their log weight."""
    unary, tables, table_of = chain
    best, log_scales = unary.copy(), np.zeros(len(unary))
    for t in range(len(unary)):
        if t > 0:
            best[t] += (best[t - 1][:, None] + tables[table_of[t - 1]]).max(axis=0)
        log_scales[t] = best[t].max()
        best[t] = divide(best[t], log_scales[t])
    path = best.argmax(axis=1)
    for t in reversed(range(len(unary) - 1)):
        path[t] = np.argmax(best[t] + tables[table_of[t]][:, path[t + 1]])
    return path, log_scales
