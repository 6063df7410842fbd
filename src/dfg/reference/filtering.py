"""The two halves of a filter step, on log beliefs of shape (N, states, H)."""

import numpy as np

from dfg.core import Array
from dfg.protocol.filtering import Likelihoods, Moves
from dfg.reference.messages.edges import sum_by


def predict(moves: Moves, belief: Array, actions: Array, n_targets: int) -> Array:
    """Σ_x P(x' | x, θ, u) b(x, θ), with each item's own action."""
    taken = np.where(moves.action == actions[:, None], 0.0, -np.inf)
    terms = belief[:, moves.source] + moves.log_weights[moves.kind] + taken[:, :, None]
    return sum_by(moves.target, n_targets, terms)


def weigh(likelihoods: Likelihoods, states: Array, belief: Array, observations: Array) -> Array:
    """b(x, θ) · Π_k B[k, y_k, x, θ], for observations of shape (N, K)."""
    for tables, outcomes in zip(likelihoods.table_of[:, states], observations.T, strict=True):
        rows = likelihoods.start[tables] + outcomes[:, None] * likelihoods.width[tables]
        columns = likelihoods.column_of[likelihoods.partition_of[tables]]
        belief = belief + likelihoods.log_values[rows[:, :, None] + columns]
    return belief
