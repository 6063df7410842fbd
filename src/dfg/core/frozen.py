"""Objects that cannot change once built, so that nothing derived from them goes stale."""

from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")


def read_only(value: Value) -> Value:
    """Lock an array, or every array in nested tuples, in place."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple):
        for part in value:
            read_only(part)
    elif hasattr(value, "indptr"):  # a sparse matrix
        read_only(tuple(vars(value).values()))
    return value


class Frozen:
    """Ends its `__init__` with `_freeze`. Copies and unpickled ones are frozen again."""

    _is_frozen = False

    def _freeze(self) -> None:
        read_only(tuple(vars(self).values()))
        vars(self)["_is_frozen"] = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_frozen:
            raise AttributeError(
                f"A {type(self).__name__} cannot be changed. Build a new one with another {name}."
            )
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()
