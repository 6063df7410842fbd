"""How a computation ended. Every result has `status`, `ok` and `converged`."""

from enum import IntEnum
from typing import Any

from dfg.core import Array


class Status(IntEnum):
    """Results hold it as an integer, or an array of them."""

    OK = 0
    NOT_CONVERGED = 1
    UNREACHABLE_GOAL = 2
    INVALID_INPUT = 3
    IMPOSSIBLE_OBSERVATION = 4
    NO_OPEN_ACTION = 5


# Named tuples cannot inherit these, so a result takes them as `ok = property(is_ok)`.
def is_ok(result: Any) -> Array:
    """Whether there is an answer, settled or not."""
    return result.status <= int(Status.NOT_CONVERGED)


def has_converged(result: Any) -> Array:
    """Whether there is an answer, and more work would not change it."""
    return result.status == int(Status.OK)
