"""A table that is known exactly, or believed in through Dirichlet counts."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.core.checks import BELIEF_TOLERANCE
from dfg.errors import InvalidInputError
from dfg.protocol import Backend

OBJECTIVES = ("generalised", "bethe")


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """Positive counts, with the shape of the table that they are a belief about."""

    counts: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", deepcopy(self.counts))


class PlacedTable(NamedTuple):
    values: Array
    is_counts: bool
    valid: Array = True  # for a traced table, whose faults cannot raise


def read_table(
    backend: Backend, name: str, given: Any, axes: str, axis: int, batch: bool = False
) -> PlacedTable:
    """Probabilities that sum to 1 along `axis`, counted from the end, or `Dirichlet` counts."""
    is_counts = isinstance(given, Dirichlet)
    value = given.counts if is_counts else given
    traced = backend.is_traced(value)
    array = checks.floats(name, value, backend) if traced else checks.numbers(name, value)
    axes = f"item, {axes}" if batch and array.ndim == axes.count(",") + 2 else axes
    checks.check_rank(name, array, axes)
    if traced:
        valid = ((array > 0 if is_counts else array >= 0) & (array < np.inf)).all()
        if not is_counts:
            valid &= (abs(array.sum(axis) - 1) <= BELIEF_TOLERANCE).all()
        array = backend.xp.where(valid, array, 1.0)
        return PlacedTable(
            array if is_counts else array / array.sum(axis, keepdims=True), is_counts, valid
        )
    if not is_counts:
        array = checks.distributions(name, array, array.ndim + axis, axes)
    elif not (np.isfinite(array) & (array > 0)).all():
        entry, index = checks.first_entry(name, ~(np.isfinite(array) & (array > 0)))
        raise InvalidInputError(
            f"{entry} is {array[index]}, but Dirichlet counts must be positive."
        )
    return PlacedTable(array.astype(backend.precision()), is_counts)


def is_generalised(objective: Any) -> bool:
    name = str(objective).lower().replace("ized", "ised")
    if name not in OBJECTIVES:
        raise InvalidInputError(
            f"Unknown objective {objective!r}. Choose from {', '.join(OBJECTIVES)}."
        )
    return name == "generalised"
