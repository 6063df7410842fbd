"""Ways to state a table without writing all of it out."""

from dataclasses import dataclass
from typing import Any

from dfg.core import Array, checks
from dfg.errors import InvalidInputError


@dataclass(frozen=True, kw_only=True, eq=False)
class SparseTransition:
    """The non-zero transitions as four lists. Entries that repeat add up.

    Attributes:
        source, action, target: (E,) integers: x_old, u and x_new.
        probability: (E, H), or (E,) if it ignores θ.

    The numbers of states and actions follow from `source` and `action`, since every pair of
    them needs an entry.
    """

    source: Any
    action: Any
    target: Any
    probability: Any


@dataclass(frozen=True, eq=False)
class Shared:
    """A goal or an observation channel whose values repeat across states.

    Attributes:
        table: the usual table, with the distinct values in place of the state axis: (n,) or
            (n, H) for a goal, (Y, n, H) for a channel.
        index: (S,) integers: which of the n each state uses.
    """

    table: Any
    index: Any


@dataclass(frozen=True, eq=False)
class Noiseless:
    """An observation channel whose outcome follows from the state, kept without a table.

    Attributes:
        outcome: (S,) integers below S: what each state shows.
    """

    outcome: Any


def state_index(name: str, shared: Shared, n_distinct: int, n_states: int) -> Array:
    """The checked index of a `Shared` table."""
    index = checks.indices(f"{name}.index", shared.index, n_distinct, "a place in its table")
    return one_for_each_state(f"{name}.index", index, n_states)


def one_for_each_state(name: str, array: Array, n_states: int) -> Array:
    if array.shape != (n_states,):
        raise InvalidInputError(
            f"{name} has shape {array.shape}, but needs one entry for each of the "
            f"{n_states} states."
        )
    return array
