"""`Counts`: the tables of a factored model that are learnt or traced, as one list of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array
from dfg.model.factored.model import FactoredModel, table_names
from dfg.model.factored.parts import Part
from dfg.model.factored.tables import Holds, Table, is_traced
from dfg.protocol.circuits import CountRows

GROUPS = ("sensors", "steps", "starts")


def is_dirichlet(part: Part) -> bool:
    return isinstance(part, Table) and part.holds is Holds.COUNTS


def dirichlet_tables(model: FactoredModel) -> dict[Any, Table]:
    """By the name of the sensor or the variable; a start's is "start" and the name."""
    names, parts = table_names(model.scope), model.parts
    tables: Any = zip(names, (*parts.sensors, *parts.steps, *parts.starts), strict=True)
    return {name: table for name, table in tables if is_dirichlet(table)}


def can_learn(model: Any) -> bool:
    return isinstance(model, FactoredModel) and bool(
        dirichlet_tables(model).keys() - {*model.fixed}
    )


class Counts:
    """Tables that share their numbers are tied, and have them once. A zero has none, unless traced.

    Attributes:
        first: (tables + 1,) where each one's numbers begin. The sensors' come first.
        learns: 1 or 0, for each number.
    """

    def __init__(self, model: FactoredModel) -> None:
        self._model, self._numbers, self._cells = model, list[Array](), list[Array]()
        ends = {}
        for group in GROUPS:
            for part in getattr(model.parts, group):
                if (is_dirichlet(part) or is_traced(part)) and self._place(part) is None:
                    self._numbers.append(part.numbers)
                    self._cells.append(
                        np.flatnonzero(
                            np.ones(part.numbers.shape) if is_traced(part) else part.numbers
                        )
                    )
            ends[group] = sum(map(len, self._cells))
        self.first = np.cumsum([0, *map(len, self._cells)])
        rows = [
            first + np.flatnonzero(np.diff(cells // numbers.shape[-1], prepend=-1))
            for first, cells, numbers in zip(self.first, self._cells, self._numbers, strict=False)
        ]
        self.rows = CountRows(
            np.concatenate([*rows, self.first[-1:]]), ends["sensors"], ends["steps"]
        )
        tables = dirichlet_tables(model)
        held = {self._place(tables[name]) for name in model.fixed if name in tables}
        learning = {*map(self._place, tables.values())} - held
        self.learns = np.array([1.0 * (i in learning) for i in range(len(self._cells))]).repeat(
            np.diff(self.first)
        )

    def _place(self, table: Table) -> int | None:
        return next((i for i, own in enumerate(self._numbers) if own is table.numbers), None)

    def of(self, part: Part) -> tuple[Array, int] | None:
        """Its cells and where their numbers begin, if it has any."""
        place = self._place(part) if isinstance(part, Table) else None
        return None if place is None else (self._cells[place], int(self.first[place]))

    def as_stated(self, xp: Any = np) -> Array:
        own = (
            numbers.ravel()[cells]
            for numbers, cells in zip(self._numbers, self._cells, strict=True)
        )
        return xp.concatenate([np.zeros(0), *own])

    def model_with(self, counts: Array) -> FactoredModel:
        tables = [np.zeros(numbers.shape) for numbers in self._numbers]
        for table, cells, first in zip(tables, self._cells, self.first, strict=False):
            table.flat[cells] = counts[first : first + len(cells)]
        return self._holding(tables)

    def traced_model(self, counts: Array) -> FactoredModel:
        """The same, on JAX."""
        xp, own = active().xp, zip(self._numbers, self._cells, self.first, strict=False)
        return self._holding(
            [
                xp.zeros(numbers.size)
                .at[cells]
                .set(counts[first : first + len(cells)])
                .reshape(numbers.shape)
                for numbers, cells, first in own
            ]
        )

    def _holding(self, tables: Sequence[Array]) -> FactoredModel:
        def refilled(part: Any) -> Any:
            place = self._place(part) if isinstance(part, Table) else None
            return part if place is None else part.holding(tables[place])

        parts = self._model.parts
        changed: Any = {group: tuple(map(refilled, getattr(parts, group))) for group in GROUPS}
        return self._model.with_parts(parts._replace(**changed))
