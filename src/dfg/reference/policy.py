"""What the GoalObservation node and Dirichlet parameters need."""

import numpy as np
from scipy.special import digamma, entr, gammaln

from dfg.core import Array
from dfg.protocol.policy import CURIOSITY_TOLERANCE, CuriousNode, Statistics
from dfg.reference.logspace import growth, log_sum, normalise, restrict, safe_log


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


def half_step(node: CuriousNode, belief: Array) -> tuple[Array, Array, Array]:
    """φ(s), zero wherever s is; the belief √(s m φ), normalised; and how far that has moved.

    A move within `CURIOSITY_TOLERANCE`, or within the precision's rounding, counts as 0.
    """
    predicted = log_sum(safe_log(node.by_outcome) + belief)
    surprise = -np.where(predicted > -np.inf, predicted, 0.0)
    message = restrict(node.liking + surprise @ node.by_outcome, belief)
    new = normalise((belief + node.incoming + message) / 2)
    move = max(growth(belief, new), growth(new, belief))
    return message, new, move if move > CURIOSITY_TOLERANCE else 0.0
