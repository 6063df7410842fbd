"""The names in a written file: single words, each used once."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dfg.io.pomdpx.declarations import PREFIXES
from dfg.io.pomdpx.elements import Element
from dfg.model.factored.scope import Scope
from dfg.model.factored.tables import ACTION

RESERVED = ("", "*", "-", "null")


class Column(NamedTuple):
    name: str
    values: Sequence[str]


class Vocabulary:
    """Gives each name a word of its own."""

    def __init__(self) -> None:
        self._taken, self._copies = {*RESERVED}, dict[str, int]()

    def word(self, name: str, endings: Iterable[str] = ("",)) -> str:
        """It is free with each of these endings."""
        word = stem = re.sub(r"\s", "_", name.replace(", ", ","))
        if not stem.isprintable():  # XML has no way to write some of these
            word = stem = "".join(letter if letter.isprintable() else "_" for letter in stem)
        while any(word + ending in self._taken for ending in endings):
            self._copies[stem] = self._copies.get(stem, 1) + 1
            word = f"{stem}_{self._copies[stem]}"
        self._taken.update(word + ending for ending in endings)
        return word


class Columns(dict[int, Column]):
    """What each slot is called, and the `declarations` that say so."""

    def __init__(self, scope: Scope, n_outcomes: Sequence[int]) -> None:
        self._names, self._declared = Vocabulary(), list[Element]()
        n = len(scope.variables)
        for v, name in enumerate(scope.variables):
            self._state(name, scope.values[v], scope.seen[v], v, n + v)
        for k, name in enumerate(scope.sensors):
            self._single("ObsVar", name, scope.outcomes[k][: n_outcomes[k]], 2 * n + k)
        self._single("ActionVar", "action", scope.actions, ACTION)

    def add_seen(self, name: str, values: Sequence[str]) -> tuple[int, int]:
        """A variable that the model does not have: its slots before and after the action."""
        slots = len(self), len(self) + 1
        self._state(name, values, True, *slots)
        return slots

    def add_term(self, name: str) -> str:
        word = self._names.word(name)
        self._declared.append(Element("RewardVar", attributes={"vname": word}))
        return word

    def declarations(self) -> Element:
        order = ["StateVar", "ObsVar", "ActionVar", "RewardVar"]
        return Element("Variable", "", sorted(self._declared, key=lambda x: order.index(x.tag)))

    def _state(self, name: str, values: Sequence[str], seen: bool, old: int, new: int) -> None:
        stem = self._names.word(name, ("_0", "_1"))
        names = {"vnamePrev": f"{stem}_0", "vnameCurr": f"{stem}_1", "fullyObs": str(seen).lower()}
        words = self._declare("StateVar", names, values)
        self[old], self[new] = Column(f"{stem}_0", words), Column(f"{stem}_1", words)

    def _single(self, tag: str, name: str, values: Sequence[str], slot: int) -> None:
        word = self._names.word(name)
        self[slot] = Column(word, self._declare(tag, {"vname": word}, values))

    def _declare(self, tag: str, names: dict[str, str], values: Sequence[str]) -> list[str]:
        words = [f"{PREFIXES[tag]}{i}" for i in range(len(values))]
        listed = Element("NumValues", str(len(words)))
        if [*values] not in (words, [word[1:] for word in words]):
            words = [*map(Vocabulary().word, values)]
            listed = Element("ValueEnum", " ".join(words))
        self._declared.append(Element(tag, "", [listed], names))
        return words
