"""Places along an axis, marked so that they are not read as names when they are handed back."""

from typing import Any

import numpy as np


class Position(int):
    """A place along an axis, even where some name on it is another number."""

    __slots__ = ()

    def item(self) -> "Position":
        """Itself, as a NumPy integer would give."""
        return self

    tolist = item


class Positions(np.ndarray):
    """An array whose entries come out as `Position`. Arithmetic gives plain arrays."""

    def __getitem__(self, index: Any) -> Any:
        return _as_positions(super().__getitem__(index))

    def item(self, *index: Any) -> Any:
        return _as_positions(super().item(*index))

    def tolist(self) -> Any:
        return _as_positions(super().tolist())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


def _as_positions(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_as_positions, value)]
    return Position(value) if isinstance(value, int | np.integer) else value


def holds_positions(value: Any) -> bool:
    """Whether a value is marked, or is a JAX array: under `jit`, one has no names to look up."""
    return isinstance(value, Position | Positions) or hasattr(value, "aval")
