"""The edge list, in which edges with equal weights over θ are merged into one kind."""

from functools import cached_property

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index, distinct, entries_of, logs
from dfg.core.frozen import Frozen, read_only
from dfg.protocol.messages import Edges


class Dynamics(Frozen):
    """P(x' | x, θ, u) as a list of its non-zero edges (x, u, x').

    Attributes:
        edges: the list, as the kernels take it.
        source, action, target: (E,) each edge's x, u and x'.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        row: Array,
        target: Array,
        weights: Array,
        n_hypotheses: int | None = None,
    ) -> None:
        """From distinct edges sorted by row = u · S + x, with their (E, H|1) probabilities."""
        self.n_states, self.n_actions = n_states, n_actions
        self.n_hypotheses = n_hypotheses or weights.shape[1]
        if (weights == weights[:, :1]).all():
            weights = weights[:, :1]
        weights, kind = distinct(weights)
        self._row_start = np.searchsorted(row, np.arange(n_states * n_actions + 1))
        order = np.argsort(np.arange(len(row)) - self._row_start[row], kind="stable")
        self._by_row = as_index(np.argsort(order))
        row, target, kind = (as_index(column[order]) for column in (row, target, kind))
        self.edges = Edges(row, target, kind, logs(weights.T))
        self.is_certain = len(row) == n_states * n_actions  # one successor in every row
        self._freeze()

    @cached_property
    def source(self) -> Array:
        return read_only(self.edges.row % np.uint32(self.n_states))

    @cached_property
    def action(self) -> Array:
        return read_only(self.edges.row // np.uint32(self.n_states))

    @property
    def target(self) -> Array:
        return self.edges.target

    @property
    def n_edges(self) -> int:
        return len(self.edges.row)

    def edges_of(self, rows: Array) -> tuple[Array, Array]:
        """The edges of the given rows, in order, and the position in `rows` of each one's row."""
        entry, owner = entries_of(self._row_start, rows)
        return self._by_row[entry], owner

    def chances(self, edge: Array, theta: Array) -> Array:
        """The probability of each edge under the hypothesis beside it."""
        weights = self.edges.log_weights
        return np.exp(weights[theta % len(weights), self.edges.kind[edge]])

    def maximised(self, action_prior: Array) -> "Dynamics":
        """One action, whose weights are max_u P(x' | x, θ, u) p(u)."""
        keys = self.source.astype(np.int64) * self.n_states + self.target
        keys, edge = np.unique(keys, return_inverse=True)
        weights = np.zeros((len(keys), len(self.edges.log_weights)))
        np.maximum.at(weights, edge, self.probabilities() * action_prior[self.action, None])
        return Dynamics(self.n_states, 1, keys // self.n_states, keys % self.n_states, weights)

    def restricted(self, allowed: Array) -> "Dynamics":
        """The same edges in the same order, with weight zero unless `allowed` (H|1, S, A)."""
        weights = self.probabilities() * allowed[:, self.source, self.action].T
        row, target = self.edges.row[self._by_row], self.target[self._by_row]
        return Dynamics(
            self.n_states, self.n_actions, row, target, weights[self._by_row], self.n_hypotheses
        )

    def probabilities(self) -> Array:
        """Each edge's weights, of shape (E, H), or (E, 1) if all ignore θ."""
        return np.exp(self.edges.log_weights).T[self.edges.kind]

    def __repr__(self) -> str:
        return f"<{self.n_edges:,} edges among {self.n_states:,} states>"
