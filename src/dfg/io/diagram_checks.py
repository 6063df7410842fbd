"""Checking a diagram that came from a file. The kernels trust every index in one."""

from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.errors import InvalidInputError
from dfg.model.factored.diagram import Diagram
from dfg.model.factored.tables import Holds
from dfg.protocol.factored import LEAF

ROUNDING = 1e-9  # how far a row's sum may be from 1: it was rescaled before it was saved


class Role(NamedTuple):
    """What a model needs of one of its parts."""

    name: str
    slots: range  # that it may read
    n_roots: int
    holds: Holds
    n_outcomes: int = 1
    least: float = -np.inf  # of its numbers


def check_diagram(diagram: Diagram, role: Role, sizes: Array) -> None:
    """`sizes` are those of all slots. `start` must ascend from 0 to the number of entries."""

    def require(holds: Array, fault: str) -> None:
        if not np.all(holds):
            raise InvalidInputError(f"{role.name} has {fault}.")

    slot, start, target, weight, roots = diagram
    lengths, is_leaf = np.diff(start), slot == LEAF
    require((roots >= 0) & (roots < len(slot)), "a root that is not a node")
    read = slot[~is_leaf]
    require((read >= role.slots.start) & (read < role.slots.stop), "a slot that it cannot read")
    require(lengths[~is_leaf] == sizes[read], "a node without one child for each value")
    owner = np.arange(len(slot)).repeat(lengths)
    of_leaf = is_leaf[owner]
    require(target >= 0, "a negative target")
    require(of_leaf | (target < owner), "a node that does not come after its children")
    require(~of_leaf | (target < role.n_outcomes), "an outcome that is out of range")
    follows = of_leaf[1:] & (owner[1:] == owner[:-1])
    require(~follows | (target[1:] > target[:-1]), "outcomes that do not ascend")
    require(np.isfinite(weight) & (of_leaf | (weight == 0)), "a weight that it cannot have")
    if role.holds is not Holds.PROBABILITIES:
        require(lengths[is_leaf] == 1, "a leaf that is not one value")
    if role.holds is Holds.NUMBERS:
        require(weight >= role.least, "a negative weight")
    else:
        require(~of_leaf | (weight > 0), "a probability that is not positive")
        sums = np.bincount(owner, weight, len(slot))[is_leaf]
        require(abs(sums - 1) <= ROUNDING, "a row that does not sum to 1")
    between = np.flatnonzero(~of_leaf)
    between = between[~is_leaf[target[between]]]
    require(not _reads_twice(slot, owner[between], target[between]), "a slot twice on one path")


def _reads_twice(slot: Array, parents: Array, children: Array) -> bool:
    """From the links between inner nodes, by ascending parent."""
    if not len(parents):
        return False
    read, place = np.unique(slot, return_inverse=True)
    limits.LOADING_BYTES.check(len(parents) * len(read) / 4)
    bit, below = place.tolist(), [0] * len(slot)  # the slots under each node, as bits
    for parent, child in zip(parents.data, children.data, strict=True):
        below[parent] |= below[child] | 1 << bit[child]
        if below[parent] >> bit[parent] & 1:
            return True
    return False
