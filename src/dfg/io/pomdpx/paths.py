"""A diagram as few entries: what is most common first, with a *, and then the exceptions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from dfg.io.pomdpx.entries import EACH
from dfg.model.factored.diagram import Diagram
from dfg.model.factored.tables import ACTION
from dfg.protocol.factored import LEAF

Tokens = dict[int, int]  # for each slot that is not a *, its value or EACH
Layer = tuple[Tokens, int | None, int]  # some cells, their node or None for identity, what is under
UNTOUCHED, OTHER = -1, -2  # what some cells hold so far, if not the numbers of a node
DENSE = 12  # a row's cell costs about as much text as this many zeros


class Line(NamedTuple):
    """One entry to write."""

    tokens: Tokens
    text: str


class DiagramPaths:
    """The entries of one diagram.

    Args:
        own: the slot of Var, and its number of values. None for a reward or a flag.
        copied: the slot that identity would copy.
        n_written: for some slots, how many of their values the file has.
    """

    def __init__(
        self,
        diagram: Diagram,
        own: tuple[int, int] | None = None,
        copied: int | None = None,
        n_written: Mapping[int, int] | None = None,
    ) -> None:
        self._slot, self._start, self._target, self._weight, self.roots = (
            field.tolist() for field in diagram
        )
        self._own, self._copied, self._n_written = own, copied, n_written or {}

    def row(self, leaf: int) -> dict[int, float]:
        entries = slice(self._start[leaf], self._start[leaf + 1])
        return dict(zip(self._target[entries], self._weight[entries], strict=True))

    def _children(self, node: int) -> list[int]:
        return self._target[self._start[node] : self._start[node + 1]]

    @cached_property
    def _nothing(self) -> int:
        """The leaf that an untouched table already holds: the number 0."""
        zero = {0: 0.0} if self._own is None else None
        leaves = (node for node, slot in enumerate(self._slot) if slot == LEAF)
        return next((leaf for leaf in leaves if self.row(leaf) == zero), UNTOUCHED)

    def reachable(self, roots: Iterable[int], known: Mapping[int, int]) -> dict[int, list[int]]:
        """The nodes that these values allow, from the leaves up, with the children they allow."""
        found, waiting = dict[int, list[int]](), [*roots]
        while waiting:
            if (node := waiting.pop()) not in found:
                children = [] if (slot := self._slot[node]) == LEAF else self._children(node)
                found[node] = [children[known[slot]]] if slot in known else children
                waiting += found[node]
        return dict(sorted(found.items()))

    def leaves(self, node: int, tokens: Tokens) -> Iterator[tuple[Tokens, int]]:
        """Every path that agrees with the tokens, and its leaf."""
        waiting = [(tokens, node)]
        while waiting:
            tokens, node = waiting.pop()
            if (slot := self._slot[node]) == LEAF:
                yield tokens, node
            elif (value := tokens.get(slot)) is not None:
                waiting.append((tokens, self._target[self._start[node] + value]))
            else:
                children = [*enumerate(self._children(node))]
                waiting += [(tokens | {slot: x}, child) for x, child in reversed(children)]

    def layers(self, roots: Sequence[int], tokens: Tokens, under: int) -> Iterator[Layer]:
        """Leaves, or identity, which make the diagram when laid over each other."""
        waiting = self._branch(ACTION, roots, tokens, under)
        while waiting:
            tokens, node, under = waiting.pop()
            if node == under:
                continue
            if node is None or (slot := self._slot[node]) == LEAF:
                yield tokens, node, under
            elif slot in tokens:
                waiting.append((tokens, self._target[self._start[node] + tokens[slot]], under))
            else:
                children = self._children(node)[: self._n_written.get(slot)]
                waiting += self._branch(slot, children, tokens, under)

    def _branch(
        self, slot: int, children: Sequence[int], tokens: Tokens, under: int
    ) -> list[Layer]:
        """What to write for a node, from last to first."""
        counts = Counter(children)
        usual, count = counts.most_common(1)[0]
        first: list[Layer] = []
        below = [under] * len(children)
        if slot == self._copied and self._n_staying(children) > count:
            first = [(tokens, None, under)]
            below = [self._certain.get(x, OTHER) for x in range(len(children))]
        elif count > counts[under] + 1 or count == len(children):
            first = [(tokens, usual, under)]
            below = [usual] * len(children)
        rest = [(tokens | {slot: x}, c, below[x]) for x, c in enumerate(children) if c != below[x]]
        return [*reversed(rest), *first]

    def _n_staying(self, children: Sequence[int]) -> int:
        """How many of the values mostly lead back to themselves."""
        usual = {c: c if self._slot[c] == LEAF else mode(self._children(c)) for c in {*children}}
        return sum(usual[child] == self._certain.get(x) for x, child in enumerate(children))

    @cached_property
    def _certain(self) -> dict[int, int]:
        """The leaf of each outcome that is certain somewhere."""
        leaves = (node for node, slot in enumerate(self._slot) if slot == LEAF)
        return {row[0]: leaf for leaf in leaves if len(row := self._children(leaf)) == 1}

    def lines(self, roots: Sequence[int], tokens: Tokens | None = None) -> Iterator[Line]:
        """For an untouched table, or to write over its cells that have these tokens."""
        under = self._nothing if tokens is None else OTHER
        for path, leaf, below in self.layers(roots, tokens or {}, under):
            if leaf is None:
                yield self._resting(path)
            elif self._own is None:
                yield Line(path, number(self.row(leaf)[0]))
            else:
                yield from self._row_lines(path, self.row(leaf), *self._own, below == UNTOUCHED)

    def _resting(self, tokens: Tokens) -> Line:
        """The entry by which the variable stays as it is, or the reward is nothing."""
        if self._own is None or self._copied is None:
            return Line(tokens, "0")
        return Line(tokens | {self._copied: EACH, self._own[0]: EACH}, "identity")

    def until_ended(
        self, endings: Sequence["DiagramPaths"], tokens: Tokens | None = None
    ) -> Iterator[Line]:
        """Like `lines`, but nothing happens where one of these flags is set."""
        if not endings:
            yield from self.lines(self.roots, tokens)
            return
        *others, ending = endings
        yield from self.until_ended(others, tokens)
        goes_on = ending._certain.get(0, UNTOUCHED)
        for path, leaf, _ in ending.layers(ending.roots, tokens or {}, goes_on):
            if leaf is not None and 0 in ending.row(leaf):
                yield from self.until_ended(others, path)
            elif self._own is not None and self._copied in path:
                yield from self._row_lines(path, {path[self._copied]: 1.0}, *self._own, False)
            else:
                yield self._resting(path)

    @staticmethod
    def _row_lines(
        tokens: Tokens, row: dict[int, float], slot: int, size: int, is_untouched: bool
    ) -> Iterator[Line]:
        if len(row) == size and len({*row.values()}) == 1:
            yield Line(tokens, number(row[0]))
        elif size <= DENSE * (len(row) - is_untouched):
            text = " ".join(number(row.get(x, 0.0)) for x in range(size))
            yield Line(tokens | {slot: EACH}, text)
        else:
            if not is_untouched:
                yield Line(tokens, "0")
            yield from (Line(tokens | {slot: x}, number(p)) for x, p in row.items())


def number(value: float) -> str:
    """The shortest text that reads back exactly."""
    return repr(float(value)).removesuffix(".0")
