"""Decision diagrams: decision trees whose equal branches are kept once."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import distinct
from dfg.protocol.factored import LEAF


class Diagram(NamedTuple):
    """One function, with nodes as in a `Forest`. A flag is a certain outcome, 0 or 1.

    It has a root for each action, or one if it takes none. A sensor has one more, for before the
    first action. No path reads a slot twice.
    """

    slot: Array
    start: Array
    target: Array
    weight: Array
    roots: Array

    def reads(self) -> list[int]:
        return np.unique(self.slot[self.slot != LEAF]).tolist()

    def entries(self, node: int) -> slice:
        return slice(self.start[node], self.start[node + 1])

    def reached(self, node: int, read: Mapping[int, int]) -> int:
        """How far the values that were read lead from a node."""
        while self.slot[node] in read:
            node = self.target[self.start[node] + read[self.slot[node]]]
        return node

    def identity(self, slot: int, size: int) -> int | None:
        """The node that gives a slot's own value back."""
        first, is_certain = self.start[:-1], (self.slot == LEAF) & (np.diff(self.start) == 1)
        certain = np.where(is_certain, self.target[first], -1)
        if size == 1:
            return int(certain.argmax())
        nodes = np.flatnonzero(self.slot == slot)
        children = self.target[first[nodes, None] + np.arange(size)]
        found = nodes[(certain[children] == np.arange(size)).all(axis=1)]
        return int(found[0]) if len(found) else None

    def on_next_state(self, n_variables: int) -> "Diagram":
        """A function of one state, as one of the state after a move."""
        return self._replace(slot=np.where(self.slot == LEAF, self.slot, self.slot + n_variables))

    def as_numbers(self) -> "Diagram":
        """Flags as the numbers 0 and 1."""
        of_leaf = (self.slot == LEAF).repeat(np.diff(self.start))
        return self._replace(target=self.target * ~of_leaf, weight=1.0 * self.target * of_leaf)


class DiagramBuilder:
    """Makes nodes from the leaves up. Each method returns the node's number."""

    def __init__(self) -> None:
        self._slot, self._start = array("i"), array("q", [0])
        self._target, self._weight = array("i"), array("d")
        self._made: dict[tuple[object, ...], int] = {}

    def __len__(self) -> int:
        return len(self._slot)

    def leaf(self, chances: Iterable[tuple[int, float]]) -> int:
        """From pairs of an outcome and its positive probability."""
        return self._node(LEAF, *zip(*sorted(chances), strict=True))

    def certain(self, outcome: int) -> int:
        return self._node(LEAF, (outcome,), (1.0,))

    def number(self, value: float) -> int:
        return self._node(LEAF, (0,), (value,))

    def branch(self, slot: int, children: Sequence[int]) -> int:
        """A slot that makes no difference is not read."""
        if children.count(children[0]) == len(children):
            return children[0]
        return self._node(slot, tuple(children), ())

    def identity(self, slot: int, size: int) -> int:
        return self.branch(slot, [*map(self.certain, range(size))])

    def parts(self, node: int) -> tuple[int, Sequence[int], Sequence[float]]:
        """Its slot, targets and weights."""
        entries = slice(self._start[node], self._start[node + 1])
        return self._slot[node], self._target[entries], self._weight[entries]

    def _node(self, slot: int, targets: tuple[int, ...], weights: tuple[float, ...]) -> int:
        node = self._made.setdefault((slot, targets, weights), len(self._slot))
        if node == len(self._slot):
            self._slot.append(slot)
            self._target.extend(targets)
            self._weight.extend(weights or [0.0] * len(targets))
            self._start.append(len(self._target))
        return node

    def finished(self, roots: Sequence[int]) -> Diagram:
        lists = self._slot, self._start, self._target, self._weight
        slot, start, target, weight = map(np.array, lists)
        return Diagram(slot, start, target, weight, np.array(roots, np.int32))


def tabulated(leaves: Diagram, slots: Sequence[int]) -> Diagram:
    """From leaves whose `roots` are a table, with an axis for the root and one for each slot."""
    slot, sizes, target, nodes = [leaves.slot], [np.diff(leaves.start)], [leaves.target], leaves[-1]
    for read in reversed(slots):
        rows = nodes.reshape(-1, nodes.shape[-1])
        differs, merged = (rows != rows[:, :1]).any(axis=1), rows[:, 0].copy()
        if differs.any():
            children, position = distinct(rows[differs])
            merged[differs] = sum(map(len, slot)) + position
            slot.append(np.full(len(children), read))
            sizes.append(np.full(len(children), rows.shape[1]))
            target.append(children.ravel())
        nodes = merged.reshape(nodes.shape[:-1])
    start = np.concatenate([[0], *sizes]).cumsum()
    weight = np.pad(leaves.weight, (0, start[-1] - len(leaves.weight)))
    joined = (np.concatenate(parts, dtype=np.int32) for parts in (slot, target, [nodes]))
    return Diagram(next(joined), start, next(joined), weight, next(joined))


def renumbered(diagram: Diagram, new_outcome: Array) -> Diagram:
    """With other numbers for the outcomes."""
    owner = np.arange(len(diagram.slot)).repeat(np.diff(diagram.start))
    target, of_leaf = diagram.target.copy(), diagram.slot[owner] == LEAF
    target[of_leaf] = new_outcome[target[of_leaf]]
    order = np.lexsort((target * of_leaf, owner))
    return diagram._replace(target=target[order], weight=diagram.weight[order])
