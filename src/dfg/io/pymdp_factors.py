"""pymdp's hidden factors and their tables, flattened into x and θ."""

import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import entries_of
from dfg.model import Shared, SparseTransition


class JointFactors:
    """Some of the hidden factors as one variable, with the last changing fastest."""

    def __init__(self, members: list[int], sizes: list[int]) -> None:
        self.members, self.sizes = members, {f: sizes[f] for f in members}
        self.size = math.prod(self.sizes.values())
        limits.PYMDP_VALUES.check(self.size, "The hidden factors")

    def values(self, factor: int) -> Array:
        """A factor's value in each joint one."""
        stride = math.prod(size for f, size in self.sizes.items() if f > factor)
        return np.arange(self.size) // stride % self.sizes[factor]

    def product(self, beliefs: list[Array]) -> Array:
        parts = (beliefs[f][self.values(f)] for f in self.members)
        return math.prod(parts, start=np.ones(self.size))


class PymdpTable(NamedTuple):
    """One of A or B, with axes (value, *parents), and for B the action."""

    array: Array
    parents: list[int]

    def kinds(self, x: JointFactors) -> Array:
        """For each state, a number for its values of the parents."""
        kind = np.zeros(x.size, int)
        for f in self.parents:
            if f in x.members:
                kind = kind * x.sizes[f] + x.values(f)
        return np.unique(kind, return_inverse=True)[1]

    def flat_shape(self, x: JointFactors, theta: JointFactors) -> tuple[int, int, int]:
        n_kinds = math.prod(x.sizes.get(f, 1) for f in set(self.parents))
        return len(self.array), n_kinds, theta.size if {*self.parents} & {*theta.members} else 1

    def flattened(self, x: JointFactors, theta: JointFactors) -> Shared:
        """The table with axes (value, kind of state, θ|1), and for B the action."""
        kinds = self.kinds(x)
        examples = np.unique(kinds, return_index=True)[1]
        parents = [
            x.values(f)[examples, None] if f in x.members else theta.values(f)[None]
            for f in self.parents
        ]
        return Shared(self.array[:, *parents], kinds)

    def possible(self, x: JointFactors) -> Array:
        """How many values B can give under some θ, with axes (kind of state, action)."""
        static = tuple(1 + i for i, f in enumerate(self.parents) if f not in x.members)
        counts = self.array.any(axis=static).sum(axis=0)
        own = [f for f in self.parents if f in x.members]
        return PymdpTable(counts[None], own).flattened(x, JointFactors([], [])).table[0, :, 0]


def check_sizes(
    a: list[PymdpTable], b: list[PymdpTable], actions: Array, x: JointFactors, theta: JointFactors
) -> None:
    """Count what flattening would make, without making any of it."""
    limits.PYMDP_ENTRIES.check(sum(math.prod(table.flat_shape(x, theta)) for table in a), "A")
    limits.PYMDP_ENTRIES.check(x.size * len(actions) * theta.size, "B, at the least")
    n_successors = np.ones((x.size, len(actions)))
    for f in x.members:
        shape = b[f].flat_shape(x, theta)
        if shape[2] > 1:  # else the flat table is no larger than the agent's own
            limits.PYMDP_FACTOR.check(math.prod(shape) * b[f].array.shape[-1], f"B[{f}]")
        n_successors *= b[f].possible(x)[:, actions[:, f]][b[f].kinds(x)]
    limits.PYMDP_ENTRIES.check(n_successors.sum() * theta.size, "B")


def transition(
    b: list[PymdpTable], actions: Array, x: JointFactors, theta: JointFactors
) -> SparseTransition:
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
