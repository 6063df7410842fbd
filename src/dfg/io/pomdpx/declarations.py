"""The variables that a POMDPX file declares."""

import itertools
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from dfg.core import limits
from dfg.io.pomdpx.elements import VALUES, Element, XmlSource

EARLIER, LATER, OUTCOME = "a vnamePrev", "a vnameCurr", "an ObsVar"
CHOICE, TERM = "an ActionVar", "a RewardVar"
PREFIXES = {"StateVar": "s", "ActionVar": "a", "ObsVar": "o"}  # of counted values
BLANK = "None"  # the name of the outcome None
FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Declared(NamedTuple):
    """One name. Actions have negative slots, in their order, and so come before all others."""

    name: str
    kind: str
    slot: int
    values: dict[str, int]
    seen: bool
    line: int


class Declarations:
    """Attributes:
    named: everything, by its name.
    earlier, later, sensors, choices, terms: those of each kind, in order.
    """

    def __init__(self, source: XmlSource) -> None:
        self._source, self._n_values = source, 0
        self.named: dict[str, Declared] = {}
        section = source.required(source.root, "Variable")
        states, sensors, choices = map(section.every, ("StateVar", "ObsVar", "ActionVar"))
        if not states or not choices:
            raise source.error(section.line, "<Variable> needs a <StateVar> and an <ActionVar>.")
        n = len(states)
        source.check(section.line, limits.FACTORED_VARIABLES, n + len(sensors))
        self.earlier = [self._add(x, "vnamePrev", EARLIER, v) for v, x in enumerate(states)]
        self.later = [
            self._add(x, "vnameCurr", LATER, n + v, self.earlier[v].values)
            for v, x in enumerate(states)
        ]
        self.sensors = [self._add(x, "vname", OUTCOME, 2 * n + k) for k, x in enumerate(sensors)]
        self.choices = [
            self._add(x, "vname", CHOICE, i - len(choices)) for i, x in enumerate(choices)
        ]
        self.terms = [self._add(x, "vname", TERM, 0, {}) for x in section.every("RewardVar")]
        if len(choices) > 1:
            n_actions = math.prod(float(len(choice.values)) for choice in self.choices)
            self._count(choices[-1], n_actions * len(choices))

    def _add(
        self, element: Element, key: str, kind: str, slot: int, values: dict[str, int] | None = None
    ) -> Declared:
        source, line = self._source, element.line
        if not (name := " ".join(element.attributes.get(key, "").split())):
            raise source.error(line, f"<{element.tag}> has no {key}.")
        if name in self.named:
            raise source.error(line, f"the name {name[:40]!r} is declared twice.")
        if (seen := element.attributes.get("fullyObs", "false").strip().lower()) not in FLAGS:
            raise source.error(line, f"fullyObs must be true or false, not {seen[:40]!r}.")
        values = self._values(element) if values is None else values
        self.named[name] = Declared(name, kind, slot, values, FLAGS[seen], line)
        return self.named[name]

    def _values(self, variable: Element) -> dict[str, int]:
        listed = self._source.required(variable, *VALUES)
        if listed.tag == "NumValues":
            if not (word := listed.text.strip()).isdecimal() or not float(word):
                message = f"<NumValues> must be a whole number above 0, not {word[:40]!r}."
                raise self._source.error(listed.line, message)
            self._count(listed, float(word))
            return {f"{PREFIXES[variable.tag]}{i}": i for i in range(int(float(word)))}
        names = listed.text.split(maxsplit=limits.POMDPX_VALUES.most)
        self._count(listed, len(names))
        values = {name: i for i, name in enumerate(names)}
        if not names or "*" in values or "-" in values:
            raise self._source.error(listed.line, "<ValueEnum> must list names, and not * or -.")
        if len(values) < len(names):
            twice = next(name for i, name in enumerate(names) if values[name] != i)
            raise self._source.error(listed.line, f"the value {twice[:40]!r} is listed twice.")
        return values

    def _count(self, element: Element, n_values: float) -> None:
        self._source.check(element.line, limits.POMDPX_VALUES, self._n_values + n_values)
        self._n_values += int(n_values)

    def actions(self) -> list[Any]:
        joint = itertools.product(*(choice.values for choice in self.choices))
        return [*joint] if len(self.choices) > 1 else [*self.choices[0].values]

    def variable_names(self) -> list[str]:
        """robot for robot_0 and robot_1, unless that makes two names alike. Else the earlier."""
        stems = [
            match[1]
            if (match := re.fullmatch(r"(.+?)_?0", old.name)) and new.name == old.name[:-1] + "1"
            else old.name
            for old, new in zip(self.earlier, self.later, strict=True)
        ]
        names = [*stems, *(sensor.name for sensor in self.sensors)]
        return stems if len({*names}) == len(names) else [old.name for old in self.earlier]


def with_blank(outcomes: Iterable[Any]) -> list[Any]:
    """With None, for before the first action. It stands for a value that is called so."""
    return [None if name == BLANK else name for name in dict.fromkeys([*outcomes, BLANK])]
