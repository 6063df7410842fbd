"""The entropy of the next state, which sets the ambiguity planner's action prior."""

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import Edges
from dfg.reference.logspace import divide, log_sum
from dfg.reference.messages.edges import sum_by


def successor_entropy(
    edges: Edges, by_source: Array, by_target: Array, cavity: Array, n_actions: int
) -> Array:
    """H[x' | x, θ, u] under by_source(x) · P · cavity(θ) · by_target(x'), given u: (T, A)."""
    n_states = by_source.shape[1]
    action, source = np.divmod(edges.row, n_states)
    ends = by_source[:, source] + by_target[:, edges.target]
    region = ends[:, :, None] + edges.log_weights.T[edges.kind] + cavity[:, None, :]
    conditional = divide(region, sum_by(edges.row, n_actions * n_states, region)[:, edges.row])
    given_action = divide(region, log_sum(sum_by(action, n_actions, region).mT)[:, action, None])
    surprise = -np.where(conditional > -np.inf, conditional, 0.0)
    return (np.exp(given_action) * surprise).sum(axis=2) @ np.eye(n_actions)[action]
