"""The part of the protocol that is trivial for a backend on NumPy arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from dfg.records import Array

Record = TypeVar("Record")

xp = np


def precision() -> Any:
    """The float type of the backend's arrays."""
    return np.float64


def is_traced(value: Any) -> bool:
    """Whether a value, or part of it, is a placeholder whose numbers cannot be read."""
    return False


def padded(length: int, used: set[int]) -> int:
    """The length to give an axis whose size varies from call to call.

    A backend that compiles for each shape reuses the lengths in `used`, and adds to them.
    """
    return length


def place(record: Record) -> Record:
    """A model's record in the backend's own layout."""
    return record


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    """One of two scalars."""
    return if_true if condition else if_false


def within(messages: Array, count: int) -> Array:
    """Flatten the padding: the rows from `count` on."""
    return messages


def iterate(
    step: Callable[..., Any], backend: Any, problem: Any, state: Any, limit: int
) -> tuple[Any, Array]:
    """Apply `step` while `state.moving`, at most `limit` times; the last state and the count."""
    count = 0
    while count < limit and state.moving:
        state = step(backend, problem, state)
        count += 1
    return state, count
