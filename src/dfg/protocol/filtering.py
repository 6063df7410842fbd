"""The records and primitives of the filter. Weights are logarithms."""

from typing import NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.tables import TableBackend


class Likelihoods(NamedTuple):
    """Every observation channel, for the filter.

    With n = table_of[k, x], log B[k, y, x, θ] is
    ``log_values[start[n] + y * width[n] + column_of[partition_of[n], θ]]``.
    """

    table_of: Array  # (K, S)
    start: Array  # (tables,)
    width: Array  # (tables,)
    partition_of: Array  # (tables,)
    column_of: Array  # (partitions, H)
    log_values: Array


class Moves(NamedTuple):
    """The edges that a filter step may take, between two lists of states."""

    source: Array  # (E,) a position in the old list
    action: Array  # (E,)
    target: Array  # (E,) a position in the new list
    kind: Array  # (E,)
    log_weights: Array  # (kinds, H|1)


class FilterBackend(TableBackend, Protocol):
    def predict(self, moves: Moves, belief: Array, actions: Array, n_targets: int) -> Array: ...
    def weigh(
        self, likelihoods: Likelihoods, states: Array, belief: Array, observations: Array
    ) -> Array: ...
