"""pymdp's hidden factors and their tables, flattened into x and θ."""

import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import entries_of
from dfg.errors import TooLargeError
from dfg.model import Shared, SparseTransition

MOST_VALUES = 2_000_000  # of x, and of θ; each gets a name
MOST_ENTRIES = 25_000_000  # in the transitions, and in all the channels together
MOST_DENSE = 100_000_000  # in one factor's table, with its zeros


class Factors:
    """Some of the hidden factors as one variable, with the last changing fastest."""

    def __init__(self, members: list[int], sizes: list[int]) -> None:
        self.members, self.sizes = members, {f: sizes[f] for f in members}
        self.size = math.prod(self.sizes.values())
        _check_size("joint values", self.size, MOST_VALUES)

    def values(self, factor: int) -> Array:
        """A factor's value in each joint one."""
        stride = math.prod(size for f, size in self.sizes.items() if f > factor)
        return np.arange(self.size) // stride % self.sizes[factor]

    def product(self, beliefs: list[Array]) -> Array:
        return math.prod(
            (beliefs[f][self.values(f)] for f in self.members), start=np.ones(self.size)
        )


class Table(NamedTuple):
    """One of A or B, with axes (value, *parents), and for B the action."""

    array: Array
    parents: list[int]

    def kinds(self, x: Factors) -> Array:
        """For each state, a number for its values of the parents."""
        kind = np.zeros(x.size, int)
        for f in self.parents:
            if f in x.members:
                kind = kind * x.sizes[f] + x.values(f)
        return np.unique(kind, return_inverse=True)[1]

    def flat_shape(self, x: Factors, theta: Factors) -> tuple[int, int, int]:
        n_kinds = math.prod(x.sizes.get(f, 1) for f in set(self.parents))
        return len(self.array), n_kinds, theta.size if {*self.parents} & {*theta.members} else 1

    def flattened(self, x: Factors, theta: Factors) -> Shared:
        """The table with axes (value, kind of state, θ|1), and for B the action."""
        kinds = self.kinds(x)
        examples = np.unique(kinds, return_index=True)[1]
        parents = [
            x.values(f)[examples, None] if f in x.members else theta.values(f)[None]
            for f in self.parents
        ]
        return Shared(self.array[:, *parents], kinds)

    def possible(self, x: Factors) -> Array:
        """How many values B can give under some θ, with axes (kind of state, action)."""
        static = tuple(1 + i for i, f in enumerate(self.parents) if f not in x.members)
        counts = self.array.any(axis=static).sum(axis=0)
        own = [f for f in self.parents if f in x.members]
        return Table(counts[None], own).flattened(x, Factors([], [])).table[0, :, 0]


def _check_size(what: str, count: float, most: int = MOST_ENTRIES) -> None:
    if count > most:
        raise TooLargeError(
            f"Flattening the hidden factors takes {count:,.0f} {what}, and the limit is {most:,}."
        )


def check_sizes(a: list[Table], b: list[Table], actions: Array, x: Factors, theta: Factors) -> None:
    """Count what flattening would make, without making any of it."""
    _check_size("entries for A", sum(math.prod(table.flat_shape(x, theta)) for table in a))
    _check_size("or more entries for B", x.size * len(actions) * theta.size)
    n_successors = np.ones((x.size, len(actions)))
    for f in x.members:
        shape = b[f].flat_shape(x, theta)
        if shape[2] > 1:  # else the flat table is no larger than the agent's own
            _check_size(f"entries for B[{f}]", math.prod(shape) * b[f].array.shape[-1], MOST_DENSE)
        n_successors *= b[f].possible(x)[:, actions[:, f]][b[f].kinds(x)]
    _check_size("entries for B", n_successors.sum() * theta.size)


def transition(b: list[Table], actions: Array, x: Factors, theta: Factors) -> SparseTransition:
    """The product of the factors' tables, taking in the non-zeros of one factor at a time."""
    source, action = np.indices((x.size, len(actions))).reshape(2, -1)
    target, chance = np.zeros_like(source), np.ones((len(source), 1))
    for f, size in x.sizes.items():
        flat = b[f].flattened(x, theta)
        table = flat.table.transpose(1, 3, 0, 2)
        n_kinds, n_controls = table.shape[:2]
        kind, control, value = np.nonzero(table.any(axis=3))
        start = np.searchsorted(kind * n_controls + control, np.arange(n_kinds * n_controls + 1))
        entry, edge = entries_of(start, flat.index[source] * n_controls + actions[action, f])
        source, action = source[edge], action[edge]
        target = target[edge] * size + value[entry]
        chance = chance[edge] * table[kind, control, value][entry]
    return SparseTransition(source=source, action=action, target=target, probability=chance)
