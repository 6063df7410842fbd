"""The discrete part of a graph, in the form that its engines share."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import distinct, entries_of
from dfg.errors import TooLargeError
from dfg.graph.engines.batches import joined, joined_functions
from dfg.graph.language.statements import Functions, StatedFactors, Tables
from dfg.graph.limits import MOST_EXPANDED


class Discrete:
    """Attributes:
    sizes, start: each variable's number of values, and where they lie in a flat array.
    unary: the flat logs of all the factors on one variable, and of the evidence.
    memo: for engines to keep what they have worked out.
    """

    def __init__(self, factors: StatedFactors) -> None:
        self.sizes = factors.discrete_sizes()
        self.start = np.concatenate([[0], np.cumsum(self.sizes)])
        self._uniform = len(self.sizes) == 0 or self.sizes.min() == self.sizes.max()
        self.log_constant, self.functions = (
            factors.log_constant,
            joined_functions(factors.functions),
        )
        self.unary, self.memo = np.zeros(self.start[-1]), dict[Any, Any]()
        self.tables: list[Tables] = []
        for tables in joined([*factors.tables, *map(Tables._make, factors.singles.batches())]):
            self._add(tables, self.tables, self.unary)
        self.unary = self.given(factors.observed)

    def _add(self, tables: Tables, into: list[Tables], unary: Array) -> None:
        """Split a batch so that its tables fit exactly, and name no variable twice."""
        variables, logs = tables
        if variables.size == 0:
            return
        sizes = self.sizes[variables[:, :1] if self._uniform else variables]
        if (sizes != sizes[:, :1]).any():
            _, kind = distinct(sizes.T)
            order = np.argsort(kind, kind="stable")
            for chosen in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
                self._add(some(tables, chosen), into, unary)
            return
        logs = logs[(slice(None), *map(slice, sizes[:, 0]))]
        for second in range(len(variables)):
            for first in range(second):
                same = variables[first] == variables[second]
                if same.any():
                    scope, square = some(Tables(variables, logs), same)
                    diagonal = np.moveaxis(square.diagonal(0, first + 1, second + 1), -1, first + 1)
                    self._add(Tables(np.delete(scope, second, 0), diagonal), into, unary)
                    self._add(some(Tables(variables, logs), ~same), into, unary)
                    return
        if len(variables) > 1:
            into.append(Tables(variables, logs))
        elif (np.diff(variables[0]) == 1).all():
            span = unary[self.start[variables[0, 0]] : self.start[variables[0, -1] + 1]]
            span.reshape(-1, logs.shape[1])[:] += logs
        else:
            np.add.at(unary, self.start[variables[0], None] + np.arange(logs.shape[1]), logs)

    def places(self, variables: Array) -> Array:
        """Where the values of some variables lie, end to end."""
        return entries_of(self.start, variables)[0]

    def padded(self, flat: Array, variables: Array, width: int) -> Array:
        """Some variables' logs as rows of one width."""
        rows = np.full((len(variables), width), -np.inf)
        rows[np.arange(width) < self.sizes[variables, None]] = flat[self.places(variables)]
        return rows

    def unpadded(self, rows: Array, variables: Array) -> Array:
        return rows[np.arange(rows.shape[1]) < self.sizes[variables, None]]

    def given(self, observed: list[tuple[Array, Array]]) -> Array:
        """The unary logs with further evidence."""
        if not observed:
            return self.unary
        variables, values = map(np.concatenate, zip(*observed, strict=True))
        seen = np.full(len(self.sizes), -1)
        seen[variables] = values
        unary = np.where(np.repeat(seen < 0, self.sizes), self.unary, -np.inf)
        places = self.start[variables] + values
        unary[places] = self.unary[places]
        unary[self.places(variables[seen[variables] != values])] = -np.inf  # seen as two values
        return unary

    def with_functions(self, functions: list[Functions]) -> "Discrete":
        other = copy(self)
        other.functions, other.memo = functions, {}
        other.__dict__.pop("as_tables", None)
        return other

    def with_pairs(self, pairs: Array, shape: tuple[int, int]) -> "Discrete":
        """With a further variable for each pair (2, F), whose value spells out the pair's two."""
        n_pairs, n_values = pairs.shape[1], shape[0] * shape[1]
        spelled = len(self.sizes) + np.arange(n_pairs)
        function = Functions(np.vstack([pairs, spelled]), np.arange(n_values).reshape(shape))
        other = self.with_functions([*self.functions, function])
        other.sizes = np.r_[self.sizes, np.full(n_pairs, n_values)]
        other._uniform = False
        other.start = np.r_[0, np.cumsum(other.sizes)]
        return other

    @cached_property
    def as_tables(self) -> list[Tables]:
        """Every factor on several variables as a table, with small batches of one shape joined."""
        tables = list(self.tables)
        room = float(MOST_EXPANDED)
        for variables, table in self.functions:
            shapes = distinct(self.sizes[variables].T)[0]
            n_values = shapes[:, -1].max()
            room -= max(table.size * float(n_values), shapes.prod(axis=1, dtype=float).sum())
            if room < 0:
                raise TooLargeError(
                    f"A sum or lookup with {table.size:,} cases and {n_values:,} results is too "
                    "large to expand. It stays compact only in a chain whose inputs have no other "
                    'links, and not under method="loopy".'
                )
            logs = np.where(table[None, ..., None] == np.arange(n_values), 0.0, -np.inf)
            self._add(Tables(variables, logs), tables, self.unary)
        return joined(tables)


def some(tables: Tables, chosen: Array) -> Tables:
    return Tables(
        tables.variables[:, chosen], tables.logs[chosen] if len(tables.logs) > 1 else tables.logs
    )
