"""Turning entries into the elements of a table, within the limits of what can be read again."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from dfg.core import limits
from dfg.io.pomdpx.columns import Columns
from dfg.io.pomdpx.elements import Element
from dfg.io.pomdpx.entries import EACH
from dfg.io.pomdpx.paths import Line
from dfg.model.factored.tables import ACTION

ELEMENTS_PER_ENTRY, BYTES_PER_ENTRY = 3, 59


class Sheets:
    def __init__(self, columns: Columns, path: Path) -> None:
        self._columns, self._path, self._n_elements, self._n_bytes = columns, path, 0, 0

    def table(
        self, own: Sequence[int] | str, lines: Iterable[Line], always: Iterable[int] = ()
    ) -> Element:
        """Of these slots, or of the reward with this name. Its parents are the slots it needs."""
        columns, is_reward = self._columns, isinstance(own, str)
        slots = [] if isinstance(own, str) else [*own]
        name = own if isinstance(own, str) else " ".join(columns[slot].name for slot in slots)
        context, used, kept = f"{self._path}, the table of {name[:200]}", {*always, *slots}, []
        n_bytes = self._n_bytes
        for line in lines:
            kept.append(line)
            used.update(line.tokens)
            n_bytes += BYTES_PER_ENTRY + len(line.text)
            self._n_elements += ELEMENTS_PER_ENTRY
            limits.POMDPX_ELEMENTS.check(self._n_elements, context)
            limits.POMDPX_BYTES.check(n_bytes + 2 * len(used) * len(kept), context)
        # A step's own earlier value goes last, next to the - that identity pairs it with.
        last = {*always} - {ACTION}
        parents = sorted(used - {*slots}, key=lambda slot: (slot in last, slot))
        entries = []
        for tokens, text in kept or [Line({}, "0")]:
            instance = " ".join(self._token(slot, tokens.get(slot)) for slot in parents + slots)
            limits.POMDPX_BYTES.check(n_bytes := n_bytes + len(instance), context)
            numbers = Element("ValueTable" if is_reward else "ProbTable", text)
            entries.append(Element("Entry", "", (Element("Instance", instance), numbers)))
        self._n_bytes = n_bytes
        children = [
            Element("Var", name),
            Element("Parent", " ".join(columns[slot].name for slot in parents) or "null"),
            Element("Parameter", "", entries, {"type": "TBL"}),
        ]
        return Element("Func" if is_reward else "CondProb", "", children)

    def _token(self, slot: int, value: int | None) -> str:
        return "*" if value is None else "-" if value == EACH else self._columns[slot].values[value]
