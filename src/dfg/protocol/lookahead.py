"""The named tuples of planning over beliefs. They hold plain numbers, not logs.

Axis letters: Z hidden states, A actions, O outcomes, M vectors, N beliefs.
"""

from typing import NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.control import Control

TRACE = 1e-30  # of the prediction, added to the last branch so that it is never empty


class Rows(NamedTuple):
    """A sparse matrix. Row i has the entries from start[i] up to start[i + 1]."""

    start: Array
    column: Array
    value: Array


class Process(NamedTuple):
    """A partially observed decision process. Whatever a row of `moves` lacks ends the episode."""

    moves: Rows  # row a · Z + z holds T(z' | z, a)
    sights: Rows  # row a · Z + z' holds O(o | z', a)
    sources: Rows  # the same numbers in rows a · O + o, over z'
    reward: Array  # (A, Z)
    discount: float
    rare: float  # outcomes that are no likelier than this share one branch


class Branches(NamedTuple):
    """What can follow each of some pairs of a belief and an action, by pair and then by outcome.

    Every pair ends with outcome O, which stands for all those that have no branch of their own.
    """

    pair: Array
    outcome: Array
    beliefs: Rows  # P(z', o), which is not normalised


class SearchBackend(Control, Protocol):
    """Only the oracle and Numba have these, since their shapes change at every step."""

    def branch(
        self, process: Process, beliefs: Array, items: Array, actions: Array
    ) -> Branches: ...
    def best_vectors(self, beliefs: Rows, vectors: Array, count: int) -> tuple[Array, Array]: ...
    def backup(self, process: Process, actions: Array, choices: Array, vectors: Array) -> Array: ...
    def sawtooth(self, beliefs: Rows, points: Rows, gains: Array, n_states: int) -> Array: ...
