"""Values on the edges of a model, which are made dense only on request."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.model.dynamics import Dynamics
from dfg.protocol.tables import LOG_ZERO


@dataclass(frozen=True, eq=False)
class EdgeValues:
    """One value for each edge (x_old, u, x_new), with any leading axes.

    Attributes:
        edges: the edge list; its `source`, `action` and `target` say which edge is which.
        values: (..., E).
    """

    edges: Dynamics
    values: Array
    xp: Any = field(repr=False)
    old_first: bool = False
    fill: float = LOG_ZERO

    def dense(self) -> Array:
        """The full table, with last axes (x_new, x_old, u), or (x_old, x_new, u) for a channel."""
        edges, xp = self.edges, self.xp
        ends = (edges.source, edges.target) if self.old_first else (edges.target, edges.source)
        edge_of = np.full((edges.n_states, edges.n_states, edges.n_actions), -1)
        edge_of[(*ends, edges.action)] = np.arange(edges.n_edges)
        return xp.where(
            edge_of.reshape((1,) * (self.values.ndim - 1) + edge_of.shape) >= 0,
            self.values[..., edge_of],
            self.fill,
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.dense(), dtype)
