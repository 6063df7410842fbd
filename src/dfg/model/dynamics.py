"""The edge list, and the three ways to fill it."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index, distinct, entries_of, logs
from dfg.core.frozen import Frozen, read_only
from dfg.errors import InvalidInputError
from dfg.model.compact import SparseTransition
from dfg.protocol.messages import Edges

MOST_ROWS = 2**31 - 1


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
        self._freeze()

    @classmethod
    def from_table(cls, transition: Any) -> Self:
        array = checks.numbers("transition", transition)
        axes = "x_new, x_old, θ, u"
        if array.ndim == 4 and array.shape[0] != array.shape[1]:
            raise InvalidInputError(
                f"transition has shape {array.shape}, but its first two axes both count states. "
                f"Transpose it to ({axes})."
            )
        table = checks.distributions("transition", array, 0, axes).transpose(3, 1, 0, 2)
        n_actions, n_states = table.shape[:2]
        action, source, target = np.nonzero(table.any(axis=3))
        row = action * n_states + source
        return cls(n_states, n_actions, row, target, table[action, source, target])

    @classmethod
    def from_next_state(cls, next_state: Any, name: str = "next_state") -> Self:
        array = checks.numbers(name, next_state)
        checks.check_rank(name, array, "x_old, u, θ")
        n_states, n_actions, n_hypotheses = array.shape
        if (array == array[:, :, :1]).all():
            array = array[:, :, :1]
        targets = checks.indices(name, array, n_states, "with axes (x_old, u, θ), a next state")
        keys = np.arange(n_actions * n_states).reshape(n_actions, n_states, 1) * n_states
        keys, edge = np.unique(keys + targets.transpose(1, 0, 2), return_inverse=True)
        weights = np.zeros((len(keys), array.shape[2]), bool)
        weights[edge.reshape(-1, array.shape[2]), np.arange(array.shape[2])] = True
        return cls(n_states, n_actions, keys // n_states, keys % n_states, weights, n_hypotheses)

    @classmethod
    def from_sparse(cls, sparse: SparseTransition) -> Self:
        given = checks.numbers("transition.probability", sparse.probability)
        given = given[:, None] if given.ndim == 1 else given
        checks.check_rank("transition.probability", given, "edge, θ")
        checks.check_weights("transition.probability", given)
        source = checks.indices("transition.source", sparse.source, MOST_ROWS, "a state")
        action = checks.indices("transition.action", sparse.action, MOST_ROWS, "an action")
        shapes = [source.shape, action.shape, np.shape(sparse.target), given.shape[:1]]
        if len(set(shapes)) > 1:
            raise InvalidInputError(
                "transition's source, action, target and probability must be lists of one "
                f"length; got shapes {shapes}."
            )
        n_states, n_actions = int(source.max()) + 1, int(action.max()) + 1
        if n_states * n_actions > len(source):
            raise InvalidInputError(
                f"transition has {len(source):,} entries, but each of its {n_states:,} states "
                f"needs one for each of its {n_actions:,} actions. An absorbing state leads "
                "to itself."
            )
        what = "a state that is also listed in transition.source"
        target = checks.indices("transition.target", sparse.target, n_states, what)
        row = action * n_states + source
        sums = np.zeros((n_actions * n_states, given.shape[1]))
        np.add.at(sums, row, given)
        wrong = np.abs(sums - 1) > checks.sum_tolerance(given)
        if wrong.any():
            bad_row, theta = checks.first_entry("", wrong)[1]
            fix = "Add the missing entries, or divide by the sum."
            if sums[bad_row, theta] == 0:
                fix = "Every action leads somewhere; an absorbing state leads to itself."
            raise InvalidInputError(
                f"transition from state {bad_row % n_states} under action {bad_row // n_states} "
                f"and θ = {theta} sums to {sums[bad_row, theta]:.6g}, but must sum to 1. {fix}"
            )
        live = given.any(axis=1)
        keys, edge = np.unique((row * n_states + target)[live], return_inverse=True)
        weights = np.zeros((len(keys), given.shape[1]))
        np.add.at(weights, edge, given[live])
        row = keys // n_states
        return cls(n_states, n_actions, row, keys % n_states, checks.rescaled(weights, sums[row]))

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

    def probabilities(self) -> Array:
        """Each edge's weights, of shape (E, H), or (E, 1) if all ignore θ."""
        return np.exp(self.edges.log_weights).T[self.edges.kind]

    def __repr__(self) -> str:
        return f"<{self.n_edges:,} edges among {self.n_states:,} states>"
