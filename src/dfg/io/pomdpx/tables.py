"""Turning entries into the elements of a table, within the limits of what can be read again."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from dfg.core import limits
from dfg.io.pomdpx.columns import Columns
from dfg.io.pomdpx.elements import Element
from dfg.io.pomdpx.entries import EACH
from dfg.io.pomdpx.paths import Line
from dfg.model.factored.tables import ACTION

ELEMENTS_PER_ENTRY, BYTES_PER_ENTRY = 3, 59  # its tags
BYTES_PER_TOKEN = 2  # at least


class TableWriter:
    """A small diagram may have any number of paths, so it counts the entries as they come."""

    def __init__(self, columns: Columns, path: Path) -> None:
        self._columns, self._path = columns, path
        self._n_elements = self._n_bytes = 0

    def probabilities(
        self, own: list[int], lines: Iterable[Line], always: Sequence[int] = (ACTION,)
    ) -> Element:
        """The table of these slots. Its parents are those it needs, and those it `always` has."""
        return self._table("CondProb", "ProbTable", self._names(own), own, lines, always)

    def reward(self, name: str, lines: Iterable[Line]) -> Element:
        return self._table("Func", "ValueTable", self._columns.add_term(name), [], lines, [ACTION])

    def _table(
        self,
        tag: str,
        numbers_tag: str,
        name: str,
        own: list[int],
        lines: Iterable[Line],
        always: Sequence[int],
    ) -> Element:
        context = f"{self._path}, the table of {name[:200]}"
        used, kept = {*always, *own}, []
        for line in lines:
            kept.append(line)
            used.update(line.tokens)
            self._n_elements += ELEMENTS_PER_ENTRY
            self._n_bytes += BYTES_PER_ENTRY + len(line.text)
            n_tokens = len(used) * len(kept)
            limits.POMDPX_ELEMENTS.check(self._n_elements, context)
            limits.POMDPX_BYTES.check(self._n_bytes + BYTES_PER_TOKEN * n_tokens, context)
        # A step's own earlier value goes last, next to the - that identity pairs it with.
        last = {*always} - {ACTION}
        parents = sorted(used - {*own}, key=lambda slot: (slot in last, slot))
        entries = []
        for tokens, text in kept or [Line({}, "0")]:
            instance = " ".join(self._token(slot, tokens.get(slot)) for slot in parents + own)
            self._n_bytes += len(instance)
            limits.POMDPX_BYTES.check(self._n_bytes, context)
            pair = Element("Instance", instance), Element(numbers_tag, text)
            entries.append(Element("Entry", children=pair))
        children = [
            Element("Var", name),
            Element("Parent", self._names(parents) or "null"),
            Element("Parameter", "", entries, {"type": "TBL"}),
        ]
        return Element(tag, children=children)

    def _names(self, slots: Iterable[int]) -> str:
        return " ".join(self._columns[slot].name for slot in slots)

    def _token(self, slot: int, value: int | None) -> str:
        return "*" if value is None else "-" if value == EACH else self._columns[slot].values[value]
