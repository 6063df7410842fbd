"""The named tuples of planning over beliefs. They hold plain numbers, not logs.

Axis letters: Z hidden states, A actions, O outcomes, M vectors, N beliefs.
"""

from typing import NamedTuple

from dfg.records import Array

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
