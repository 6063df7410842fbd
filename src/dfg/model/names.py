"""What a model's states, actions, hypotheses and sensors are called."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.frozen import Frozen
from dfg.errors import InvalidInputError
from dfg.model.positions import Positions, holds_positions

NUMERAL = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,3})?\Z", re.ASCII)


def label(value: Any) -> str:
    """A Python value's name. Values that compare equal, such as 1 and np.int64(1), share it."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, tuple):
        return f"({', '.join(map(label, value))})"
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(label, value)))}}}"
    return str(value)


def as_lists(values: Any) -> Any:
    """Nested lists in place of arrays, since NumPy would drop the mark from those in a list."""
    if isinstance(values, np.ndarray):
        return values.tolist()
    return [*map(as_lists, values)] if isinstance(values, list) else values


class Axis(Frozen, Sequence[str]):
    """The names along one axis, in order. Without `given`, they are the numbers."""

    def __init__(self, what: str, size: int, given: Iterable[Any] | None = None) -> None:
        self.what, self._size = what, size
        if isinstance(given, str) or not isinstance(given, Iterable | None):
            raise InvalidInputError(f"Give a list with a name for each {what}; got {given!r}.")
        self.given = None if given is None else tuple(map(label, given))
        if self.given is not None and len(self.given) != size:
            raise InvalidInputError(
                f"There must be {size:,} names, one for each {what}; got {len(self.given):,}."
            )
        if self.given is not None and len(set(self.given)) < size:
            twice = Counter(self.given).most_common(1)[0][0]
            raise InvalidInputError(f"More than one {what} is called {twice!r}. Tell them apart.")
        self._freeze()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[i] for i in range(self._size)[index])
        return str(range(self._size)[index]) if self.given is None else self.given[index]

    @cached_property
    def _position_of(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.given or ())}

    @cached_property
    def _numerals(self) -> dict[Decimal, int]:
        """The position of each name that spells a number."""
        return {Decimal(name): i for name, i in self._position_of.items() if NUMERAL.match(name)}

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether a number can only mean a position."""
        return all(number == i or number != int(number) for number, i in self._numerals.items())

    def find(self, value: Any) -> int:
        """The position that a value stands for: by name, unless it can only be a position."""
        if type(value) is str and value in self._position_of:
            return self._position_of[value]
        if type(value) is int and 0 <= value < self._size and self.takes_numbers:
            return value
        if isinstance(value, list) or getattr(value, "ndim", 0) > 0:
            value = self._unwrapped(value)
        if holds_positions(value):
            number = np.asarray(value).item()  # pymdp's worlds give whole floats
            whole = int(number) if type(number) is float and number.is_integer() else number
            return checks.count(f"The {self.what}", whole, 0, self._size - 1)
        name = label(value[()] if isinstance(value, np.ndarray) else value)
        if name in self._position_of:
            return self._position_of[name]
        if (position := self._find_number(name)) is not None:
            return position
        close = get_close_matches(name, islice(self.given or (), 10_000), n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise InvalidInputError(f"There is no {self.what} {name!r}.{guess} Choose from {self}.")

    def _unwrapped(self, row: Any) -> Any:
        """A row stands for the tuple of its entries, or else for its only entry."""
        entries = tuple(row if isinstance(row, list) else row.ravel())
        return (
            entries[0] if len(entries) == 1 and label(entries) not in self._position_of else entries
        )

    def _find_number(self, name: str) -> int | None:
        """A truth value or a number in another spelling, such as TRUE or 1.0; else a position."""
        if name in ("False", "True"):
            spelled = (i for other, i in self._position_of.items() if other.title() == name)
            number = int(name == "True")
            if self.given is not None:
                return next(spelled, self._numerals.get(Decimal(number)))
            name = str(number)
        if not NUMERAL.match(name):
            return None
        if (numeral := Decimal(name)) in self._numerals:
            return self._numerals[numeral]
        is_position = self.takes_numbers and 0 <= numeral < self._size and numeral == int(numeral)
        return int(numeral) if is_position else None

    def find_all(self, name: str, values: Any) -> Array:
        """`find` for each entry of an array, or of nested lists."""
        numbered = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        if holds_positions(values) or (numbered and self.takes_numbers):
            return checks.indices(name, values, self._size, f"a {self.what}")
        if isinstance(values, np.ndarray) and values.dtype != object:
            kinds, kind = np.unique(values, return_inverse=True)
            return np.array([*map(self.find, kinds)], np.int64)[kind].reshape(values.shape)
        entries = np.array(as_lists(values), object)
        find = lru_cache(None, typed=True)(self.find)  # a long list repeats a few values
        found = [find(e) if type(e) in (int, str) else self.find(e) for e in entries.flat]
        return np.array(found, np.int64).reshape(entries.shape)

    def marked(self, positions: Any) -> Any:
        """One position or an array of them, in a form that `find` reads back as it was meant."""
        if self.takes_numbers or holds_positions(positions):
            return positions
        return np.asarray(positions).view(Positions)[()]

    def spread(self, name: str, value: Any) -> Any:
        """A belief given as a name, or as a dict from names to probabilities, as a vector."""
        if isinstance(value, np.ndarray):
            return value
        is_name = isinstance(value, tuple | float) and label(value) in self._position_of
        if is_name or isinstance(value, str | Enum | int | np.integer | frozenset):
            value = {value: 1.0}
        if not isinstance(value, Mapping):
            return value
        belief = np.zeros(self._size)
        chances = checks.numbers(name, [*value.values()]).ravel()
        if len(chances) != len(value):
            raise InvalidInputError(f"{name} must give one probability for each name.")
        np.add.at(belief, np.array([*map(self.find, value)], int), chances)
        return belief

    def belief(self, name: str, value: Any) -> Array:
        """One checked distribution."""
        belief = checks.numbers(name, self.spread(name, value)).astype(np.float64)
        if belief.shape != (self._size,):
            raise InvalidInputError(
                f"{name} has shape {belief.shape}, but this model needs shape ({self._size},). "
                "For a batch, use dfg.update_belief and dfg.plan."
            )
        checks.check_belief(name, belief)
        return belief / belief.sum()

    def __repr__(self) -> str:
        if self.given is None:
            return f"0 to {self._size - 1}"
        shown = ", ".join(map(repr, self.given[:12]))
        return f"{shown}, …" if self._size > 12 else shown


@dataclass(frozen=True, kw_only=True, eq=False)
class Names:
    """Names for a model's axes. Any may be left out.

    Attributes:
        states, actions, hypotheses, sensors: a name for each, in order.
        outcomes: for each sensor, the names of its outcomes, or None.
    """

    states: Any = None
    actions: Any = None
    hypotheses: Any = None
    sensors: Any = None
    outcomes: Any = None

    @cached_property
    def numbers_suffice(self) -> bool:
        """Whether an array of outcomes can only mean their positions."""
        return all(axis.takes_numbers for axis in self.outcomes)

    def checked(
        self, n_states: int, n_actions: int, n_hypotheses: int, n_outcomes: tuple[int, ...]
    ) -> "Names":
        """The same names, each list as an `Axis`."""
        sensors = Axis("sensor", len(n_outcomes), self.sensors)
        outcomes = [None] * len(sensors) if self.outcomes is None else self.outcomes
        if not isinstance(outcomes, Sequence) or len(outcomes) != len(sensors):
            raise InvalidInputError(
                f"names.outcomes needs a list of names for each of the {len(sensors)} sensors."
            )
        return Names(
            states=Axis("state", n_states, self.states),
            actions=Axis("action", n_actions, self.actions),
            hypotheses=Axis("hypothesis", n_hypotheses, self.hypotheses),
            sensors=sensors,
            outcomes=tuple(
                Axis(f"outcome of sensor {sensor}", size, given)
                for sensor, size, given in zip(sensors, n_outcomes, outcomes, strict=True)
            ),
        )
