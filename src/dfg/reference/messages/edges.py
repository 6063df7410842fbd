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


def sum_by_kind(edges: Edges, by_row: Array, by_target: Array) -> Array:
    """Σ by_row[t, u, x] · by_target[t, x'] over the edges of each kind, of shape (T, kinds)."""
    terms = by_row.reshape(len(by_row), -1)[:, edges.row] + by_target[:, edges.target]
    return sum_by(edges.kind, edges.log_weights.shape[1], terms)
