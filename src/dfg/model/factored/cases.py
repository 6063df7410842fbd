"""Following diagrams from many listed states at once, and splitting wherever one reads θ.

A *case* fixes some of θ's variables: just those that were read. Case 0 fixes none.
"""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import entries_of, runs
from dfg.model.factored.compiled import Digits
from dfg.model.factored.diagram import Diagram
from dfg.protocol.factored import LEAF, UNKNOWN


class Branches(NamedTuple):
    """What holds for some items, in each case."""

    item: Array
    case: Array
    weight: Array
    old: Array  # x
    new: Array  # x', as far as it is settled; outcomes are further digits

    @classmethod
    def of(cls, old: Array, new: Array | None = None) -> "Branches":
        n = len(old)
        return cls(np.arange(n), np.zeros(n, int), np.ones(n), old, old if new is None else new)

    def take(self, which: Array) -> "Branches":
        return Branches(*(field[which] for field in self))

    def beside(self, other: "Branches") -> "Branches":
        return Branches(*map(np.concatenate, zip(self, other, strict=True)))


class Cases:
    """The cases met so far.

    Attributes:
        fixed: (cases, θ's variables) each one's value, or UNKNOWN.
    """

    def __init__(self, sizes: list[int], x: Digits, theta: Digits) -> None:
        self.x, self.theta, self._n = x, theta, len(sizes)
        self.fixed = np.full((1, len(theta.members)), UNKNOWN, np.int32)
        self._first_child: dict[tuple[int, int], int] = {}
        self._column, self._stride = np.full(len(sizes), UNKNOWN), x.by_variable.clip(1)
        self._column[theta.members] = range(len(theta.members))
        self._size = np.array(sizes)

    def follow(
        self, diagram: Diagram, roots: Any, rows: Branches, outcomes: Digits | None = None
    ) -> tuple[Branches, Array]:
        """The rows, split as far as the diagram needs, and the leaf that each one reaches."""
        column, stride, size = (np.tile(own, 2) for own in (self._column, self._stride, self._size))
        if outcomes is not None:
            column, stride, size = (
                np.pad(own, (0, max(outcomes.members) + 1)) for own in (column, stride, size)
            )
            slots = 2 * self._n + np.array(outcomes.members)
            column[slots], stride[slots], size[slots] = (
                UNKNOWN,
                self.x.size * outcomes.strides,
                outcomes.sizes,
            )
        origin, case = np.arange(len(rows.case)), rows.case
        node, done = np.broadcast_to(roots, case.shape), []
        while True:
            is_leaf = diagram.slot[node] == LEAF
            done.append((origin[is_leaf], case[is_leaf], node[is_leaf]))
            if is_leaf.all():
                break
            if is_leaf.any():
                origin, case, node = origin[~is_leaf], case[~is_leaf], node[~is_leaf]
            slot = diagram.slot[node]
            number = np.where(slot < self._n, rows.old[origin], rows.new[origin])
            value = number // stride[slot] % size[slot]
            if (reads_theta := column[slot] != UNKNOWN).any():
                value[reads_theta] = self.fixed[case[reads_theta], column[slot[reads_theta]]]
                parent, case, value = self._split(case, column[slot], value)
                origin, node = origin[parent], node[parent]
            node = diagram.target[diagram.start[node] + value]
        origin, case, leaves = map(np.concatenate, zip(*done, strict=True))
        return rows.take(origin)._replace(case=case), leaves

    def numbers(self, diagram: Diagram, *arguments: Any) -> tuple[Branches, Array]:
        """Like `follow`, with each leaf's number."""
        rows, leaves = self.follow(diagram, *arguments)
        return rows, diagram.weight[diagram.start[leaves]]

    def flags(self, diagram: Diagram, *arguments: Any) -> tuple[Branches, Array]:
        rows, leaves = self.follow(diagram, *arguments)
        return rows, diagram.target[diagram.start[leaves]] == 1

    def settle(
        self, diagram: Diagram, rows: Branches, leaves: Array, stride: int, size: int
    ) -> Branches:
        """A row for each outcome of its leaf, which becomes one digit of `new`."""
        limits.FLAT_ENTRIES.check(np.diff(diagram.start)[leaves].sum(), "The moves")
        entry, owner = entries_of(diagram.start, leaves)
        rows = rows.take(owner)
        new = rows.new + (diagram.target[entry] - rows.new // stride % size) * stride
        return rows._replace(new=new, weight=rows.weight * diagram.weight[entry])

    def stride(self, v: int) -> int:
        return int(self._stride[v])

    def _split(self, case: Array, column: Array, value: Array) -> tuple[Array, Array, Array]:
        """A row for each value that is not yet fixed: its parent, its case and that value."""
        is_free, n_columns = value == UNKNOWN, self.fixed.shape[1]
        keys, position = np.unique((case * n_columns + column)[is_free], return_inverse=True)
        first = np.zeros(len(case), int)
        first[is_free] = self._children(*np.divmod(keys, n_columns))[position]
        counts = np.where(is_free, np.array(self.theta.sizes)[column], 1)
        limits.FLAT_ENTRIES.check(counts.sum(), "The cases of θ")
        parent, offset = runs(counts)
        case = np.where(is_free, first, case)[parent] + offset
        return parent, case, np.where(is_free[parent], offset, value[parent])

    def _children(self, case: Array, column: Array) -> Array:
        """The first of the cases that also fix this variable."""
        pairs = [*zip(case.tolist(), column.tolist(), strict=True)]
        is_new = np.array([pair not in self._first_child for pair in pairs], bool)
        counts = np.array(self.theta.sizes)[column[is_new]]
        limits.FLAT_ENTRIES.check(len(self.fixed) + counts.sum(), "The cases of θ")
        firsts = iter((len(self.fixed) + counts.cumsum() - counts).tolist())
        parent, value = runs(counts)
        fresh = self.fixed[case[is_new][parent]]
        fresh[np.arange(len(parent)), column[is_new][parent]] = value
        self.fixed = np.concatenate([self.fixed, fresh])
        self._first_child |= {pair: next(firsts) for pair in pairs if pair not in self._first_child}
        return np.array([self._first_child[pair] for pair in pairs], int)

    def by_hypothesis(self, what: str, rows: Branches, weights: Array, n_items: int) -> Array:
        """The weights added up for each item and each θ: (items, H), or (items, 1)."""
        if not rows.case.any():
            return np.bincount(rows.item, weights, n_items)[:, None].astype(np.float64)
        from scipy.sparse import csr_array

        limits.FLAT_ENTRIES.check(n_items * self.theta.size, what)
        used, position = np.unique(rows.case, return_inverse=True)
        fixed, strides = self.fixed[used], self.theta.strides
        owner, theta = np.arange(len(used)), fixed.clip(0) @ strides
        for free, size, stride in zip(fixed.T == UNKNOWN, self.theta.sizes, strides, strict=True):
            parent, value = runs(np.where(free[owner], size, 1))
            owner, theta = owner[parent], theta[parent] + value * stride
        fits = csr_array((np.ones(len(owner)), (owner, theta)), (len(used), self.theta.size))
        return (csr_array((weights, (rows.item, position)), (n_items, len(used))) @ fits).toarray()
