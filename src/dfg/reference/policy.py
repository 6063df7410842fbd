"""What the GoalObservation node and Dirichlet parameters need."""

import numpy as np
from scipy.special import digamma, entr, gammaln

from dfg.core import Array
from dfg.protocol.policy import CURIOSITY_STEPS, CURIOSITY_TOLERANCE, Statistics
from dfg.reference.logspace import log_sum, normalise, safe_log


def row_means(log_weights: Array, values: Array) -> Array:
    """Σ_j exp(log_weights) · values as a column, where 0 · -inf is 0. Either may be one row."""
    weights = np.maximum(np.exp(log_weights), np.finfo(float).tiny)
    return (weights * np.where(log_weights > -np.inf, values, 0.0)).sum(axis=1, keepdims=True)


def statistics(table: Array, is_counts: bool) -> Statistics:
    """E p, E log p and E H[p] for each row: of a point mass, or of a Dirichlet."""
    if not is_counts:
        return Statistics(table, safe_log(table), entr(table).sum(axis=1)[None])
    total = table.sum(axis=1, keepdims=True)
    entropy = digamma(total[:, 0] + 1) - (table / total * digamma(table + 1)).sum(axis=1)
    return Statistics(table / total, digamma(table) - digamma(total), entropy[None])


def dirichlet_divergence(counts: Array, prior: Array) -> Array:
    """KL(Dirichlet(counts) ‖ Dirichlet(prior)), summed over the rows."""

    def log_beta(table: Array) -> Array:
        return gammaln(table).sum() - gammaln(table.sum(axis=1)).sum()

    return (
        log_beta(prior) - log_beta(counts) + ((counts - prior) * statistics(counts, True)[1]).sum()
    )


def curiosity(mean: Array, liking: Array, incoming: Array, old: Array) -> Array:
    """φ(s*) = liking - Āᵀ log Ās*, where s* = σ(log m + φ(s*)); zero wherever m is.

    Half steps always converge. The node's `old` message only says where to start.
    """
    possible = np.where(incoming > -np.inf, liking, -np.inf)
    belief = normalise(
        incoming
        + possible
        + np.where(old > -np.inf, old - np.where(liking > -np.inf, liking, 0), 0)
    )
    for _ in range(CURIOSITY_STEPS):
        predicted = log_sum(safe_log(mean.T) + belief)
        message = possible - mean @ np.where(predicted > -np.inf, predicted, 0.0)
        before, belief = belief, normalise((belief + incoming + message) / 2)
        live = belief > -np.inf
        if np.all(np.abs(belief[live] - before[live]) <= CURIOSITY_TOLERANCE * (1 - belief[live])):
            break
    return message
