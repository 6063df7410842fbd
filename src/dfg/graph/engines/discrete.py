"""The discrete part of a graph, in the form that its engines share."""

from copy import copy
from functools import cached_property
from itertools import combinations

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import distinct, entries_of
from dfg.graph.engines.batches import joined, joined_functions
from dfg.graph.language.shapes import starts_of
from dfg.graph.language.statements import Functions, StatedFactors, Tables


class Discrete:
    """Attributes:
    sizes, start: each variable's number of values, and where they lie in a flat array.
    unary: the flat logs of all the factors on one variable, and of the evidence.
    """

    def __init__(self, factors: StatedFactors) -> None:
        self.sizes = factors.discrete_sizes()
        self.start = starts_of(self.sizes)
        self._uniform = len(self.sizes) == 0 or self.sizes.min() == self.sizes.max()
        self.functions = joined_functions(factors.functions)
        self.unary = np.full(self.start[-1], 0.0)  # adding to `zeros` faults each page in twice
        self.tables: list[Tables] = []
        for tables in joined([*factors.tables, *map(Tables._make, factors.singles.batches())]):
            self._add(tables, self.tables)
        self.unary = self.given(factors.observed)

    def _add(self, tables: Tables, into: list[Tables]) -> None:
        """Split a batch so that its tables fit exactly, and name no variable twice."""
        variables, logs = tables
        if variables.size == 0:
            return
        sizes = self.sizes[variables[:, :1] if self._uniform else variables]
        if (sizes != sizes[:, :1]).any():
            _, kind = distinct(sizes.T)
            order = np.argsort(kind, kind="stable")
            for chosen in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
                self._add(tables.some(chosen), into)
            return
        logs = logs[(slice(None), *map(slice, sizes[:, 0]))]
        for first, second in combinations(range(len(variables)), 2):
            same = variables[first] == variables[second]
            if same.any():
                scope, square = Tables(variables, logs).some(same)
                diagonal = np.moveaxis(square.diagonal(0, first + 1, second + 1), -1, first + 1)
                self._add(Tables(np.delete(scope, second, 0), diagonal), into)
                self._add(Tables(variables, logs).some(~same), into)
                return
        if len(variables) > 1:
            into.append(Tables(variables, logs))
        elif (np.diff(variables[0]) == 1).all():
            span = self.unary[self.start[variables[0, 0]] : self.start[variables[0, -1] + 1]]
            span.reshape(-1, logs.shape[1])[:] += logs
        else:
            np.add.at(self.unary, self.start[variables[0], None] + np.arange(logs.shape[1]), logs)

    def places(self, variables: Array) -> Array:
        """Where the values of some variables lie, end to end."""
        return entries_of(self.start, variables)[0]

    def lowest(self, chosen: Array) -> Array:
        """Each variable's lowest value among those that a flat mask chooses."""
        places, firsts = np.flatnonzero(chosen), self.start[:-1]
        return places[np.searchsorted(places, firsts)] - firsts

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
        other.functions = functions
        vars(other).pop("as_tables", None)  # it was worked out from the old ones
        return other

    def with_pairs(self, pairs: Array, shape: tuple[int, int]) -> "Discrete":
        """With a further variable for each pair (2, F), whose value spells out the pair's two."""
        n_pairs, n_values = pairs.shape[1], shape[0] * shape[1]
        spelled = len(self.sizes) + np.arange(n_pairs)
        function = Functions(np.vstack([pairs, spelled]), np.arange(n_values).reshape(shape))
        other = self.with_functions([*self.functions, function])
        other.sizes = np.r_[self.sizes, np.full(n_pairs, n_values)]
        other._uniform = False
        other.start = starts_of(other.sizes)
        return other

    @cached_property
    def as_tables(self) -> list[Tables]:
        """Every factor on several variables as a table, with small batches of one shape joined."""
        tables, n_entries = list(self.tables), 0.0
        for variables, table in self.functions:
            shapes = distinct(self.sizes[variables].T)[0]
            n_values = shapes[:, -1].max()
            n_entries += max(table.size * float(n_values), shapes.prod(axis=1, dtype=float).sum())
            limits.EXPANDED_ENTRIES.check(
                n_entries, f"With {table.size:,} cases and {n_values:,} results"
            )
            logs = np.where(table[None, ..., None] == np.arange(n_values), 0.0, -np.inf)
            self._add(Tables(variables, logs), tables)
        return joined(tables)
