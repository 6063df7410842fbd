"""Sizes and data that are given only when the graph is run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any

import numpy as np

from dfg.core import limits
from dfg.core.frozen import read_only
from dfg.errors import DfgError, GraphError
from dfg.graph.language.operators import Expression
from dfg.model.positions import holds_positions

Inputs = Mapping[str, Any]

IMMUTABLE = frozenset({int, float, bool, str, range, NoneType, np.int64, np.float64})
CODES = {IndexError: "index_range", ValueError: "shape", TypeError: "kind", ArithmeticError: "kind"}


class Unbound(Exception):
    """A statement needs an input, and so must wait until the graph is run."""


def _arithmetic(function: Callable[[Any, Any], Any], swapped: bool = False) -> Callable[..., Any]:
    def method(self: "Pending", other: Any) -> Any:
        if not swapped and isinstance(other, Expression) and not isinstance(other, Pending):
            return NotImplemented
        return apply(function, other, self) if swapped else apply(function, self, other)

    return method


class Pending(Expression):
    """A value worked out from the inputs. It takes arithmetic and indexing."""

    advice = "It has no value until infer. Work this out beforehand, and give it as more data."

    def __init__(self, compute: Callable[[Inputs], Any]) -> None:
        self.compute = compute

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __floordiv__, __pow__ = _arithmetic(operator.floordiv), _arithmetic(operator.pow)

    def __getitem__(self, key: Any) -> "Pending":
        return apply(operator.getitem, self, key)

    def __neg__(self) -> "Pending":
        return apply(operator.neg, self)

    def __repr__(self) -> str:
        return "<an input>"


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
            with np.errstate(all="ignore"):  # the statement reports what is not finite
                return function(*values)
        except DfgError:
            raise
        except tuple(CODES) as error:
            code = next(CODES[cause] for cause in CODES if isinstance(error, cause))
            raise GraphError(code, f"Some data does not fit how it is used: {error}") from error

    return Pending(compute) if isinstance(kept, Pending) else compute({})


def evaluate(value: Any, inputs: Inputs) -> Any:
    return value.compute(inputs) if isinstance(value, Pending) else value


def frozen(value: Any) -> Any:
    """Data as a copy that later changes cannot reach, since statements are run again.

    A list, tuple or slice with an input in it becomes one `Pending` value.
    """
    if type(value) in IMMUTABLE:
        return value
    if isinstance(value, np.ndarray):
        limits.GRAPH_ENTRIES.check(value.size, "In this array")
        return read_only(value.copy())
    if isinstance(value, (tuple, list)):
        return _frozen_parts(tuple if isinstance(value, tuple) else list, value)
    if isinstance(value, slice):
        return _frozen_parts(lambda parts: slice(*parts), (value.start, value.stop, value.step))
    if isinstance(value, Expression) and not isinstance(value, Pending):
        raise GraphError(
            "kind",
            f"{value!r} stands where only numbers or data can. To let a variable depend on "
            "others, define it by a lookup, a Categorical with given=, or a Normal's mean.",
        )
    if isinstance(value, (str, bytes, np.generic)) or holds_positions(value):
        return value
    if hasattr(value, "__array__") or isinstance(value, Sequence):
        return frozen(np.asarray(value))
    return value


def _frozen_parts(build: Callable[[Any], Any], parts: Sequence[Any]) -> Any:
    if IMMUTABLE.issuperset(map(type, parts)):
        return build(parts)
    kept = [*map(frozen, parts)]
    if any(isinstance(part, Pending) for part in kept):
        return Pending(lambda inputs: build([evaluate(part, inputs) for part in kept]))
    return build(kept)
