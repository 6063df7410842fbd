"""Reading the values of discrete variables, by the rule for names and positions of `Axis`."""

from enum import Enum
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.errors import GraphError, InvalidInputError
from dfg.graph.language.expressions import Declaration
from dfg.model.names import Axis, as_lists, label
from dfg.model.positions import Position, Positions, holds_positions


def state_names(values: Any) -> tuple[str, ...]:
    """The names in the `values` of a declaration; none if those are counts."""
    if isinstance(values, (list, tuple)):
        for value in values:
            if isinstance(value, (str, bool, Enum)):
                return tuple(values if set(map(type, values)) == {str} else map(label, values))
    return ()


def positions(array: Declaration, widest: int, data: Any) -> Any:
    """What data stands for among an array's states. Without names, numbers are left unchecked."""
    try:
        if type(data) is int and not array.states:
            return data
        if array.states and type(data) in (int, str):
            return array.axis.find(data)
        if array.states:
            return array.axis.find_all(f"The value of {array.name}", _grouped(array.axis, data))
        if (plain := np.asarray(data)).dtype.kind in "fiub":
            return plain
        return Axis(f"state of {array.name}", widest).find_all(array.name, data)
    except InvalidInputError as error:
        raise GraphError("value_range", str(error)) from None
    except ValueError:
        raise GraphError("shape", f"The rows for {array.name} differ in length.") from None


def _grouped(axis: Axis, data: Any) -> Any:
    """The data with each tuple that names a state as that name, so that it is not taken apart."""
    if holds_positions(data) or not isinstance(data, (list, tuple, np.ndarray)):
        return data
    if not any(name.startswith("(") for name in axis):
        return data
    if not isinstance(nested := as_lists(data), (list, tuple)):
        return nested
    name = label(_as_tuples(nested))
    return name if name in axis else [_grouped(axis, entry) for entry in nested]


def _as_tuples(data: Any) -> Any:
    return tuple(map(_as_tuples, data)) if isinstance(data, list) else data


def data_with_names(name: str, value: Any) -> Array:
    """An input as an array of its own, in which names and marked positions keep their meaning."""
    if holds_positions(value):
        return np.array(value).view(Positions)
    if not isinstance(value, (list, tuple, Enum)):
        return np.array(value)
    entries = np.array(as_lists(value), object)
    kinds = set(map(type, entries.flat))
    if kinds == {Position}:
        return entries.astype(np.int64).view(Positions)
    if any(issubclass(kind, (str, Enum, Position, tuple, frozenset)) for kind in kinds):
        return entries
    return checks.numbers(name, value).copy()
