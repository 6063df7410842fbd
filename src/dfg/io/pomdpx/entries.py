"""One `CondProb` or `Func`, as a list of entries that are never expanded."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dfg.core import limits
from dfg.io.pomdpx.declarations import CHOICE, EARLIER, LATER, OUTCOME, TERM, Declarations, Declared
from dfg.io.pomdpx.elements import REWARDS, SENSORS, START, STEPS, Element, XmlSource
from dfg.io.text import as_floats, word_start

SAME, EACH = -1, -2  # the tokens * and -
WILD = {"*": SAME, "-": EACH}
# For each section: the kind of its Var, and those of its parents.
KINDS = {
    START: (EARLIER, (EARLIER,)),
    STEPS: (LATER, (CHOICE, EARLIER, LATER)),
    SENSORS: (OUTCOME, (CHOICE, LATER)),
    REWARDS: (TERM, (CHOICE, EARLIER, LATER, OUTCOME)),
}


class Entry(NamedTuple):
    """`tests` are (level, value or EACH, stride in `numbers`), by level. A * has none."""

    tests: Sequence[tuple[int, int, int]]
    cell: int  # the value of Var, or SAME or EACH
    numbers: Sequence[float] | None  # None for identity
    line: int


class EntryList:
    """Attributes:
    own: what its Var names.
    levels: the variables in the order in which a diagram reads them. Several in Var are
        levels too, the last ones, and the table then holds numbers instead of rows.
    width: the length of a row, or 0 if it holds numbers.
    """

    def __init__(
        self, source: XmlSource, declared: Declarations, section: str, table: Element
    ) -> None:
        self._source, self._declared, self.line = source, declared, table.line
        kind, parent_kinds = KINDS[section]
        var, parent = source.required(table, "Var"), source.optional(table, "Parent")
        self.name = " ".join(var.text.split())
        names = self.name.split() if section == START and self.name else [self.name]
        self.own = [self._find(name, var, (kind,)) for name in names]
        names = parent.text.split()
        if [name.lower() for name in names] == ["null"] and names[0] not in declared.named:
            names = []
        self.parents = [self._find(name, parent, parent_kinds) for name in names]
        self._check_parents(section, parent)
        self._is_reward = kind == TERM
        self._columns = self.parents if self._is_reward else self.parents + self.own
        self.width = len(self.own[0].values) if len(self.own) == 1 else 0
        self._n_cells = math.prod(float(len(x.values)) for x in self.own)
        source.check(var.line, limits.POMDPX_JOINT, self._n_cells)
        self._parsed: dict[str, Sequence[float]] = {}
        listed = source.required(table, "Parameter").children
        instances = [*map(self._instance, listed)]
        order = self._order(instances)
        self.levels = [self._columns[column] for column in order]
        self._level_of = {column: level for level, column in enumerate(order)}
        self.entries = [*map(self._entry, listed, instances)]

    def _find(self, name: str, element: Element, kinds: tuple[str, ...]) -> Declared:
        if (found := self._declared.named.get(name)) is None:
            raise self._source.error(element.line, f"{name[:40]!r} is not declared.")
        if found.kind not in kinds:
            message = (
                f"{name} is {found.kind}, but this <{element.tag}> takes {' or '.join(kinds)}."
            )
            raise self._source.error(element.line, message)
        return found

    def _check_parents(self, section: str, element: Element) -> None:
        name, count = Counter(x.name for x in self.parents + self.own).most_common(1)[0]
        if count > 1:
            raise self._source.error(element.line, f"the table of {self.name} names {name} twice.")
        for parent in self.parents if section == STEPS else ():
            if parent.kind == LATER and (self.own[0].seen or not parent.seen):
                raise self._source.error(
                    element.line,
                    f"{self.name} cannot depend on {parent.name}. Only a hidden variable may "
                    "depend on new values, and only on those with fullyObs.",
                )

    def _instance(self, entry: Element) -> dict[int, int]:
        """The value or EACH in each column that is not a *."""
        instance = self._source.optional(entry, "Instance")
        words, tokens = instance.text.split(), {}
        if len(words) != len(self._columns):
            names = " ".join(x.name for x in self._columns)[:200] or "nothing"
            counts = f"{len(words):,} values, but needs {len(self._columns):,}"
            raise self._source.error(instance.line, f"this <Instance> has {counts}, for {names}.")
        for column, (word, variable) in enumerate(zip(words, self._columns, strict=True)):
            if (token := variable.values.get(word, WILD.get(word))) is None:
                first = next(iter(variable.values))
                message = f"{word[:40]!r} is not a value of {variable.name}, such as {first!r}."
                raise self._source.error(instance.line, message)
            if token != SAME:
                tokens[column] = token
        return tokens

    def _order(self, instances: list[dict[int, int]]) -> list[int]:
        """Actions, seen variables, then the rest. One that many entries name tends to decide which
        others matter, so it goes early."""
        uses = Counter(column for tokens in instances for column in tokens)

        def rank(column: int) -> tuple[int, bool, int]:
            parent = self.parents[column]
            return min(parent.slot, 0), not parent.seen, -uses[column]

        joint = () if self.width else range(len(self.parents), len(self._columns))
        return [*sorted(range(len(self.parents)), key=rank), *joint]

    def _entry(self, entry: Element, tokens: dict[int, int]) -> Entry:
        table = self._source.required(entry, "ProbTable", "ValueTable")
        word = "" if self._is_reward else table.text.strip().lower()
        dashes = [column for column, token in tokens.items() if token == EACH]
        strides: dict[int, int] = {}
        numbers: Sequence[float] | None = None
        if word == "identity":
            strides = {self._paired(dashes, table): 1}
        elif word == "uniform":
            numbers = (1 / self._n_cells,)
        else:
            numbers, count = self._numbers(table), 1
            for column in reversed(dashes):
                strides[column] = count
                count = min(count * len(self._columns[column].values), 2**62)  # still printable
            if len(numbers) != count:
                counts = f"{len(numbers):,} numbers, but its <Instance> needs {count:,}"
                raise self._source.error(table.line, f"this <{table.tag}> has {counts}.")
        cell = tokens.pop(len(self.parents), SAME) if self.width else SAME
        if cell == EACH and word == "uniform":
            cell = SAME
        tests = [
            (self._level_of[column], token, strides.get(column, 0))
            for column, token in tokens.items()
            if token != EACH or column in strides  # or else all its values are alike
        ]
        return Entry(sorted(tests), cell, numbers, table.line)

    def _paired(self, dashes: list[int], table: Element) -> int:
        """The parent that identity copies. Among several, it is the variable's earlier value."""
        parents = [column for column in dashes if column < len(self.parents)]
        if len(parents) > 1:
            parents = [c for c in parents if self.parents[c].values is self.own[0].values]
        sizes = [len(self.parents[column].values) for column in parents]
        if sizes != [self.width] or len(self.parents) not in dashes:
            message = f"identity needs a - for {self.name}, and for one parent with as many values."
            raise self._source.error(table.line, message)
        return parents[0]

    def _numbers(self, table: Element) -> Sequence[float]:
        if (text := table.text) not in self._parsed:
            least = -math.inf if self._is_reward else 0.0
            values, bad = as_floats(words := text.split(), least)
            if bad is not None:
                line = table.line + text.count("\n", 0, word_start(text, bad))
                self._source.number(words[bad], line, least)
            self._parsed[text] = values.data
        return self._parsed[text]
