"""Sizes and data that are given only when the graph is run."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dfg.errors import GraphError

Inputs = Mapping[str, Any]


class Unbound(Exception):
    """A statement needs an input, and so must wait until the graph is run."""


class Operand:
    """Has arithmetic of its own, to which NumPy arrays and `Pending` values give way."""

    __array_ufunc__ = None


def _arithmetic(function: Callable[[Any, Any], Any], swapped: bool = False) -> Callable[..., Any]:
    def method(self: "Pending", other: Any) -> Any:
        if isinstance(other, Operand) and not isinstance(other, Pending):
            return NotImplemented
        return apply(function, *((other, self) if swapped else (self, other)))

    return method


class Pending(Operand):
    """A value worked out from the inputs. It takes arithmetic and indexing."""

    def __init__(self, compute: Callable[[Inputs], Any]) -> None:
        self.compute = compute

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __floordiv__, __pow__ = _arithmetic(operator.floordiv), _arithmetic(operator.pow)
    __getitem__ = _arithmetic(operator.getitem)
    __iter__ = None  # indexing never runs out, so iterating would not end

    def __neg__(self) -> "Pending":
        return apply(operator.neg, self)


def named(name: str) -> Pending:
    def compute(inputs: Inputs) -> Any:
        if name not in inputs:
            raise Unbound(name)
        return inputs[name]

    return Pending(compute)


def apply(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's value, now if it can be, or else once the inputs are known."""
    kept = frozen(arguments)

    def compute(inputs: Inputs) -> Any:
        values = evaluate(kept, inputs)
        try:
            return function(*values)
        except (IndexError, ValueError) as error:
            code = "index_range" if isinstance(error, IndexError) else "shape"
            raise GraphError(code, f"Some data does not fit how it is used: {error}") from error

    return Pending(compute) if any(isinstance(a, Pending) for a in kept) else compute({})


def evaluate(value: Any, inputs: Inputs) -> Any:
    if isinstance(value, Pending):
        return value.compute(inputs)
    if isinstance(value, slice):
        return slice(*evaluate((value.start, value.stop, value.step), inputs))
    if isinstance(value, tuple | list) and any(
        isinstance(v, Pending | slice | tuple) for v in value
    ):
        return type(value)(evaluate(item, inputs) for item in value)
    return value


def frozen(value: Any) -> Any:
    """A copy that the caller's later changes cannot reach, since statements are run again."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, tuple):
        return tuple(map(frozen, value))
    if isinstance(value, list):
        return [frozen(v) for v in value] if value and not np.isscalar(value[0]) else value.copy()
    return value
