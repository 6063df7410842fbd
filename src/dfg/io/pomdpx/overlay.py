"""The diagram of a list of entries, of which the last to touch a cell wins.

Parents are read one by one. What is left of the table after some is a *pile*: the entries that
still apply and still show, in order. Equal piles are followed once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from dfg.core import limits
from dfg.io.pomdpx.declarations import BLANK, OUTCOME, Declared
from dfg.io.pomdpx.elements import XmlSource
from dfg.io.pomdpx.entries import EACH, EntryList
from dfg.io.text import SILENT, WARNED
from dfg.model.factored.diagram import DiagramBuilder

# For each entry: its place in the list, the number of tests passed, and the offset in its numbers.
Pile = tuple[tuple[int, int, int], ...]
Path = dict[str, int]  # the value of each parent that was read

STEPS_PER_BYTE = 10
STEPS_PER_PILE = 10  # what a pile costs beside its entries, which cost one each
HASHED_PER_STEP, CELLS_PER_STEP = 20, 10  # what is done in bulk is cheaper
EXACT = 1e-12  # a row this near to 1 is left alone, so that written numbers come back the same


class StepCounter:
    """Counts the work on a file before it is done. A few lines can describe any amount."""

    def __init__(self, source: XmlSource) -> None:
        self._source, self._steps = source, 0
        self._free = STEPS_PER_BYTE * source.n_bytes
        self._most = min(limits.POMDPX_STEPS.most, self._free + limits.POMDPX_GROWTH.most)

    def add(self, line: int, steps: int) -> None:
        self._steps += steps
        if self._steps > self._most:
            self._source.check(line, limits.POMDPX_GROWTH, self._steps - self._free)
            self._source.check(line, limits.POMDPX_STEPS, self._steps)


class Overlay:
    """Adds one table's nodes to its `builder`, reading each level from the slot given for it."""

    def __init__(
        self, source: XmlSource, counter: StepCounter, listing: EntryList, slots: Sequence[int]
    ) -> None:
        self._source, self._counter, self._listing = source, counter, listing
        self._entries = listing.entries
        self.slots, self.builder = slots, DiagramBuilder()
        self._nodes: dict[Pile, int] = {}
        self._has_warned = False
        # From this many tests on, an entry applies whatever the other parents are.
        self._sure = [
            max((i + 1 for i, test in enumerate(entry.tests) if test[1] != EACH), default=0)
            for entry in self._entries
        ]

    def roots(self, choices: Sequence[Declared]) -> list[int]:
        """One for each joint value of these action variables."""
        level_of = {x.name: level for level, x in enumerate(self._listing.levels)}
        whole = self._showing([(i, 0, 0) for i in range(len(self._entries))])
        piles: list[tuple[Pile, Path]] = [(whole, {})]
        places = [0]  # of each joint value's pile
        for choice in choices:
            size = len(choice.values)
            self.spend(len(places) * size)
            if choice.name not in level_of:
                places = [place for place in places for _ in range(size)]
                continue
            found: dict[Pile, tuple[int, Path]] = {}
            rows = [
                [
                    found.setdefault(child, (len(found), path | {choice.name: value}))[0]
                    for value, child in enumerate(self._split(pile, level_of[choice.name]))
                ]
                for pile, path in piles
            ]
            piles = [(pile, path) for pile, (_, path) in found.items()]
            places = [child for place in places for child in rows[place]]
        nodes = [self._node(pile, {**path}) for pile, path in piles]
        return [nodes[place] for place in places]

    def _node(self, pile: Pile, path: Path) -> int:
        """Depth first, with a stack of its own: a path may be longer than Python's allows."""
        stack: list[tuple[Pile, int, Iterator[Pile], list[int]]] = []
        levels, entries = self._listing.levels, self._entries
        while True:
            if (node := self._nodes.get(pile)) is None:
                self.spend(STEPS_PER_PILE)
                ahead = [tests[k][0] for i, k, _ in pile if k < len(tests := entries[i].tests)]
                if ahead:
                    stack.append((pile, min(ahead), self._split(pile, min(ahead)), []))
                else:
                    node = self._nodes[pile] = self._leaf(pile, path)
            while stack:
                parent, level, rest, children = stack[-1]
                if node is not None:
                    children.append(node)
                if (child := next(rest, None)) is not None:
                    pile, path[levels[level].name] = child, len(children)
                    break
                if levels[level].kind == OUTCOME and BLANK not in levels[level].values:
                    children.append(children[-1])  # for None, which never follows an action
                node = self._nodes[parent] = self.builder.branch(self.slots[level], children)
                del stack[-1], path[levels[level].name]
            else:
                return self._nodes[pile] if node is None else node

    def _split(self, pile: Pile, level: int) -> Iterator[Pile]:
        """The pile for each value at this level."""
        size = len(self._listing.levels[level].values)
        common, varying, chosen = [], [], defaultdict(list)
        for i, k, offset in pile:
            tests = self._entries[i].tests
            if k == len(tests) or tests[k][0] != level:
                common.append((i, k, offset))
            elif tests[k][1] == EACH:
                varying.append((i, k + 1, offset, tests[k][2]))
            else:
                chosen[tests[k][1]].append((i, k + 1, offset))
        usual = self._showing(common)
        n_special = size if varying else len(chosen)
        self.spend(len(pile) + size * (1 + len(usual) // HASHED_PER_STEP))
        self.spend(n_special * (2 + len(usual) + len(varying)))
        for value in range(size):
            if varying or value in chosen:
                moved = [(i, k, offset + value * stride) for i, k, offset, stride in varying]
                yield self._showing(sorted([*usual, *moved, *chosen.get(value, ())]))
            else:
                yield usual

    def _showing(self, pile: list[tuple[int, int, int]]) -> Pile:
        """Without the entries that later ones are sure to cover."""
        kept, covered = [], set[int]()
        for place in reversed(pile):
            if (cell := self._entries[place[0]].cell) not in covered:
                kept.append(place)
                if place[1] >= self._sure[place[0]]:
                    covered.add(cell)
                    if cell < 0 or len(covered) == self._listing.width:
                        break
        return tuple(reversed(kept))

    def _leaf(self, pile: Pile, path: Path) -> int:
        row, width = dict[int, float](), self._listing.width
        for i, _, offset in pile:
            _, cell, numbers, line = self._entries[i]
            if numbers is None:
                row = {offset: 1.0}
            elif cell >= 0 or not width:
                row[max(cell, 0)] = numbers[offset]
            elif cell == EACH:
                self.spend(width // CELLS_PER_STEP)
                row = {x: p for x, p in enumerate(numbers[offset : offset + width]) if p}
            elif numbers[offset]:
                row = dict.fromkeys(range(width), numbers[offset])
        if not width:
            return self.builder.number(row.get(0, 0.0))
        self.spend(len(row))
        total = sum(row.values())
        self.check_sum(total, line if pile else self._listing.line, path.copy)
        scale = total if abs(total - 1) > EXACT else 1.0
        return self.builder.leaf([(x, p / scale) for x, p in row.items() if p])

    def check_sum(self, total: float, line: int, find_path: Callable[[], Path]) -> None:
        """With at most one warning for a table."""
        if abs(total - 1) > (WARNED if self._has_warned else SILENT):
            path = find_path()
            parents = [x for x in self._listing.parents if x.name in path]
            given = ", ".join(f"{x.name} = {[*x.values][path[x.name]]}" for x in parents)
            what = f"the row of {self._listing.name}" + (f" for {given}" if given else "")
            self._source.check_sum(total, line, what)
            self._has_warned = True

    def spend(self, steps: int) -> None:
        self._counter.add(self._listing.line, steps)
