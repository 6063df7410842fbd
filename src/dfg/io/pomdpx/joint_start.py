"""A start over several variables as a chain of conditionals, without listing its joint values."""

import math
from functools import partial

from dfg.io.pomdpx.entries import EntryList
from dfg.io.pomdpx.overlay import STEPS_PER_PILE, Overlay, Path
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.protocol.factored import LEAF


class JointStart:
    """From the diagram of its probabilities, which reads the parents and then Var, in order."""

    def __init__(self, overlay: Overlay, listing: EntryList) -> None:
        self._overlay, self._listing = overlay, listing
        self._slots = slots = overlay.slots
        (self._root,) = overlay.roots([])
        joint = overlay.builder.finished([self._root])
        level_of = {slot: level for level, slot in enumerate(slots)}
        self._level = [level_of.get(slot, len(slots)) for slot in joint.slot.tolist()]
        self._children: list[list[int]] = []
        self._mean: list[float] = []  # of the cells under each node: a skipped level keeps it
        for node, slot in enumerate(joint.slot):
            children = [] if slot == LEAF else joint.target[joint.entries(node)].tolist()
            means = [self._mean[child] for child in children] or [joint.weight[joint.start[node]]]
            self._children.append(children)
            self._mean.append(sum(map(float, means)) / len(means))

    def conditionals(self) -> list[Diagram]:
        """For each variable, its start given the parents and those before it."""
        listing, first = self._listing, len(self._listing.parents)
        n_cells = math.prod(len(x.values) for x in listing.own)
        links = self._down_to(first)
        for node in links:
            if self._level[node] >= first:
                path = partial(self._path, links, node)
                self._overlay.check_sum(self._mean[node] * n_cells, listing.line, path)
        return [*map(self._conditional, range(first, len(self._slots)))]

    def _down_to(self, level: int) -> dict[int, int]:
        """The nodes above a level and the first ones from it on, each with one of its parents."""
        links, waiting = {self._root: self._root}, [self._root]
        while waiting:
            if self._level[node := waiting.pop()] < level:
                self._overlay.spend(STEPS_PER_PILE + len(self._children[node]))
                fresh = {c: node for c in self._children[node] if c not in links}
                links |= fresh
                waiting += fresh
        return links

    def _path(self, links: dict[int, int], node: int) -> Path:
        path = {}
        while node != self._root:
            child, node = node, links[node]
            path[self._listing.levels[self._level[node]].name] = self._children[node].index(child)
        return path

    def _conditional(self, level: int) -> Diagram:
        builder, made = DiagramBuilder(), dict[int, int]()
        size = len(self._listing.levels[level].values)
        for node in sorted(node for node in self._down_to(level) if self._mean[node]):
            children = self._children[node]
            if self._level[node] < level:
                # What follows an impossible value never counts, so any sibling will do.
                sibling = next(made[child] for child in children if child in made)
                children = [made.get(child, sibling) for child in children]
                made[node] = builder.branch(self._slots[self._level[node]], children)
                continue
            self._overlay.spend(STEPS_PER_PILE + size)
            means = [self._mean[c] for c in children] if self._level[node] == level else [1] * size
            total = sum(means)
            made[node] = builder.leaf((x, m / total) for x, m in enumerate(means) if m / total)
        return builder.finished([made[self._root]])
