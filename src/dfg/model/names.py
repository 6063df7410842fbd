"""What a model's states, actions, hypotheses and sensors are called."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from dfg import checks
from dfg.errors import InvalidInputError
from dfg.records import Array


def label(value: Any) -> str:
    """A Python value's name. Values that compare equal, such as 1 and np.int64(1), share it."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, tuple):
        return f"({', '.join(map(label, value))})"
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(label, value)))}}}"
    return str(value)


class Axis(Sequence[str]):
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

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[i] for i in range(self._size)[index])
        return str(range(self._size)[index]) if self.given is None else self.given[index]

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.given or ())}

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether a number can only mean a position."""
        names = enumerate(self.given or ())
        return not any(name.lstrip("-").isdecimal() and name != str(i) for i, name in names)

    def find(self, value: Any) -> int:
        """The position of a name, or of a position where that cannot be taken for a name."""
        if (name := label(value)) in self._number_of:
            return self._number_of[name]
        if self.takes_numbers and name.isdecimal() and len(name) < 20 and int(name) < self._size:
            return int(name)
        close = get_close_matches(name, islice(self.given or (), 10_000), n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise InvalidInputError(f"There is no {self.what} {name!r}.{guess} Choose from {self}.")

    def spread(self, name: str, value: Any) -> Any:
        """A belief given as a name, or as a dict from names to probabilities, as a vector."""
        if isinstance(value, str | Enum):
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
        return ", ".join(map(repr, self.given[:12])) + ", …" * (self._size > 12)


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
