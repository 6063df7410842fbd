"""A factored model's variables, actions and sensors, and the values that each can take."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from dfg.core import limits
from dfg.errors import InvalidInputError
from dfg.model.names import Axis, label


class Values(Axis):
    """An axis that keeps the Python values behind its names."""

    def __init__(self, what: str, listed: Any) -> None:
        listed = range(listed) if isinstance(listed, Integral) else listed
        if isinstance(listed, str | set | frozenset) or not isinstance(listed, Iterable):
            raise InvalidInputError(f"List each {what}, in a fixed order; got {listed!r}.")
        limits.FACTORED_VALUES.check(len(listed[: 2**62]) if isinstance(listed, range) else 0, what)
        self.listed = tuple(listed)
        limits.FACTORED_VALUES.check(len(self.listed), what)
        try:
            self.position = {value: i for i, value in enumerate(self.listed)}
        except TypeError:
            raise InvalidInputError(
                f"Each {what} must be hashable. Use tuples and frozensets, not lists and sets."
            ) from None
        if len(self.position) < len(self.listed):
            twice = next(v for i, v in enumerate(self.listed) if self.position[v] != i)
            raise InvalidInputError(f"The {what} {twice!r} is listed twice.")
        super().__init__(what, len(self.listed), self.listed)

    @cached_property
    def _named(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self)}

    def of(self, value: Any) -> int:
        """The position of a value, or of the one that prints like it. A number is never a place."""
        try:
            return self.position[value]
        except (KeyError, TypeError):
            plain = _hashable(value.tolist() if hasattr(value, "tolist") else value)
        for form in (plain, *(plain if isinstance(plain, tuple) and len(plain) == 1 else ())):
            if label(form) in self._named:
                return self._named[label(form)]
        raise InvalidInputError(f"There is no {self.what} {label(plain)!r}. Choose from {self}.")


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


class Scope(NamedTuple):
    variables: Values
    values: tuple[Values, ...]
    seen: tuple[bool, ...]
    actions: Values
    sensors: Values
    outcomes: tuple[Values, ...]

    def values_at(self, slot: int) -> Values:
        n = len(self.values)
        return self.values[slot % n] if slot < 2 * n else self.outcomes[slot - 2 * n]

    def name_at(self, slot: int) -> str:
        n = len(self.values)
        if slot >= 2 * n:
            return self.sensors[slot - 2 * n]
        return self.variables[slot] if slot < n else f"next {self.variables[slot - n]}"
