"""The part of the protocol that is trivial for a backend on NumPy arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from dfg.core import Array

Record = TypeVar("Record")

xp = np


def precision() -> Any:
    """The float type of the backend's arrays."""
    return np.float64


def is_traced(value: Any) -> bool:
    """Whether a value, or part of it, is a placeholder whose numbers cannot be read."""
    return False


def is_tracing() -> bool:
    """Whether the caller is inside a transformation that stages whatever it computes."""
    return False


def padded(length: int, used: set[int]) -> int:
    """The length to give an axis whose size varies from call to call.

    A backend that compiles for each shape reuses the lengths in `used`, and adds to them.
    """
    return length


def constant(length: int) -> int:
    """A loop's length, fixed while the caller traces, since a gradient needs to know it."""
    return length


def footprint(steps: int, by_step: int, n_edges: int) -> int:
    """The memory of messages with `by_step` values for each step, counted as on NumPy arrays."""
    return steps * by_step


def place(record: Record) -> Record:
    """A model's record in the backend's own layout.

    To Numba a read-only array is another type, and another compilation, so those are copied.
    """
    if isinstance(record, tuple):
        return cast(Record, getattr(record, "_make", tuple)(map(place, record)))
    if isinstance(record, np.ndarray) and not record.flags.writeable:
        return cast(Record, record.copy())
    return record


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    """One of two values."""
    return if_true if condition else if_false


def within(messages: Array, count: int) -> Array:
    """Flatten the padding: the rows from `count` on."""
    return messages


def interrupted(done: int, more: int) -> bool:
    """Whether a loop should end for Ctrl-C, given its work so far and that of its next step.

    Python raises by itself, so only compiled code has to ask.
    """
    return False


def iterate(
    step: Callable[..., Any], backend: Any, problem: Any, state: Any, limit: int, work: float
) -> tuple[Any, Array]:
    """Apply `step` while `state.moving`, at most `limit` times; the last state and the count.

    `work` is about how many edges a step visits, which sets how often to look out for Ctrl-C.
    """
    count = 0
    while count < limit and state.moving:
        state = step(backend, problem, state)
        if backend.interrupted(count * int(work), int(work)):
            break
        count += 1
    return state, count


def repeat(step: Callable[..., Any], backend: Any, problem: Any, state: Any, count: int) -> Any:
    """Apply `step` exactly `count` times."""
    for _ in range(count):
        state = step(backend, problem, state)
    return state


def select_rows(conditions: Array, if_true: Array, if_false: Array) -> Array:
    """Each row from one of two tables, by a column of conditions."""
    out = if_false.copy()
    for i in range(len(out)):
        if conditions[i, 0]:
            put(out, i, if_true[i : i + 1])
    return out


def put(table: Array, index: int, row: Array) -> Array:
    """The table with a (1, n) row replaced. It consumes the table, so as not to copy it."""
    for j in range(row.shape[1]):
        table[index, j] = row[0, j]
    return table
