"""Sums over the edge list."""

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import Edges


def sum_by(group: Array, n_groups: int, values: Array) -> Array:
    """Add up `values`, whose axis 1 runs over edges, within each group of edges."""
    totals = np.full((len(values), n_groups, *values.shape[2:]), -np.inf)
    np.logaddexp.at(totals.swapaxes(0, 1), group, values.swapaxes(0, 1))
    return totals


def sum_by_row(edges: Edges, by_kind: Array, by_target: Array, n_actions: int) -> Array:
    """Σ_x' by_kind[t, kind] · by_target[t, x'], of shape (T, A, S)."""
    n_states = by_target.shape[1]
    terms = by_kind[:, edges.kind] + by_target[:, edges.target]
    return sum_by(edges.row, n_actions * n_states, terms).reshape(-1, n_actions, n_states)


def mean_by_row(edges: Edges, by_kind: Array, by_target: Array, n_actions: int) -> Array:
    """Each row's total weight, times its geometric mean of by_target: (1, A, S).

    The total is less than 1 where some θ forbids the action. A zero at any successor is a zero.
    """
    totals = sum_by_row(edges, by_kind, np.zeros_like(by_target), n_actions)
    means = totals.flatten()
    weights, ahead = by_kind[0, edges.kind], by_target[0, edges.target]
    live = weights > -np.inf
    row, ahead, is_ruin = edges.row[live], ahead[live], ahead[live] == -np.inf
    shares = np.exp(weights[live] - means[row])
    np.add.at(means, row, shares * np.where(is_ruin, 0.0, ahead))
    means[row[is_ruin]] = -np.inf
    return means.reshape(totals.shape)


def sum_by_kind(edges: Edges, by_row: Array, by_target: Array) -> Array:
    """Σ by_row[t, u, x] · by_target[t, x'] over the edges of each kind, of shape (T, kinds)."""
    terms = by_row.reshape(len(by_row), -1)[:, edges.row] + by_target[:, edges.target]
    return sum_by(edges.kind, edges.log_weights.shape[1], terms)
