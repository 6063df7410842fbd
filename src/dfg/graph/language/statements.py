"""Turning each statement into one batch of factors. A statement that fails adds nothing."""

import math
from operator import le
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks, limits
from dfg.core.arrays import logs
from dfg.errors import GraphError, InvalidInputError
from dfg.graph.language import states
from dfg.graph.language.binding import Binding, VariableKind
from dfg.graph.language.expressions import Categorical, Linear, LookupRule, Maximum, Normal, View
from dfg.graph.language.inputs import Inputs
from dfg.graph.language.shapes import Cells
from dfg.graph.language.singles import LOGS, PROBS, WEIGHTS, Singles, plainly_right


class Tables(NamedTuple):
    variables: Array  # (arity, F)
    logs: Array  # (F|1, values…), at least as long on each axis as any of its variables

    def logs_at(self, values: Array) -> Array:
        """Each factor's log weight, given a value for every variable of the graph."""
        own = np.arange(len(self.logs)) if len(self.logs) > 1 else 0
        return self.logs[own, *values[self.variables]]

    def some(self, chosen: Array) -> "Tables":
        own = self.logs[chosen] if len(self.logs) > 1 else self.logs
        return Tables(self.variables[:, chosen], own)


class Functions(NamedTuple):
    variables: Array  # (inputs + 1, F), the output last
    table: Array  # (values of the inputs…) the output's value


class Normals(NamedTuple):
    """N(Σ coefficient · variable; mean, variance)."""

    variables: Array  # (terms, F)
    coefficients: Array
    mean: Array
    variance: Array


class StatedFactors(Binding):
    """The factors of a graph with its inputs filled in."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.tables: list[Tables] = []
        self.singles = Singles()
        self.functions: list[Functions] = []
        self.observed: list[tuple[Array, Array]] = []  # variables and their values
        self.normals: list[Normals] = []
        self.copies: list[Array] = []  # (2, F) source and copy
        self.maxima: list[Array] = []  # (3, F) x, y and max(x, y)
        self.log_constant, self._n_entries = 0.0, 0

    def add_definition(self, target: View, rule: Any) -> None:
        name, real = target.array.name, target.array.is_real
        if not real and isinstance(rule, Categorical):
            self._add_categorical(target, rule)
        elif real and isinstance(rule, Normal):
            normals = self._normals(-rule.mean + target, rule.variance)
            self.define([*(view for _, view in rule.mean.terms), target], normals.variables)
            self._keep(self.normals, normals, self.real)
        elif real and isinstance(rule, View | Maximum):
            views = [rule, target] if isinstance(rule, View) else [*rule.inputs, target]
            _, ids = self.aligned(views, self.real)
            self.define(views, ids)
            self._keep(self.copies if isinstance(rule, View) else self.maxima, ids, self.real)
        elif real:
            raise GraphError("kind", f"{name} is real: define it by a Normal, a copy or a maximum.")
        elif isinstance(rule, LookupRule | Linear):
            self._add_function(target, rule)
        elif isinstance(rule, Normal | Maximum):
            raise GraphError(
                "kind", f"{name} is discrete: define it by a Categorical, sum or lookup."
            )
        else:
            observed = self.read_observation(target, rule)
            self.define([target], observed[0][None])
            self._keep(self.observed, observed, self.discrete)

    def add_constraint(self, expression: Linear, density: Any) -> None:
        if not isinstance(density, Normal):
            raise GraphError(
                "kind", f"A real expression takes a dfg.Normal(value, variance=…); got {density!r}."
            )
        normals = self._normals(expression - density.mean, density.variance)
        self._keep(self.normals, normals, self.real)

    def add_observation(self, target: Linear, data: Any) -> None:
        if isinstance(target, View) and not target.array.is_real and not isinstance(data, Normal):
            self._keep(self.observed, self.read_observation(target, data), self.discrete)
        else:
            self.add_constraint(target, data)

    def add_factor(self, views: tuple[View, ...], table: Any, in_logs: bool) -> None:
        name = "log_table" if in_logs else "table"
        array = checks.numbers(name, self.value(table))
        if views and self._add_single(views, array, LOGS if in_logs else WEIGHTS):
            return
        array = array.astype(np.float64, copy=False)
        if in_logs:
            checks.check_logs(name, array)
        else:
            checks.check_weights(name, array)
            array = logs(array)
        if views:
            self._keep(self.tables, self._tables(name, views, array), self.discrete)
        else:
            self.log_constant += float(array.sum())

    def read_observation(self, target: View, data: Any, kept: bool = True) -> tuple[Array, Array]:
        """The variables, and the positions of their values."""
        array, data = target.array, self._positions(target, data)
        variables, widths = self.one_each([target])
        if variables and type(data) is int and 0 <= data < widths[0]:
            return np.array(variables), np.array([data])
        cells, (ids,) = self.aligned([target], self.discrete, kept)
        values = self.broadcast(f"The value of {array.name}", data, cells)
        sizes = self.sizes(target, ids)
        wrong = ~((values >= 0) & (values < sizes) & (values == np.floor(values)))
        if wrong.any():
            i = wrong.argmax()
            raise GraphError(
                "value_range",
                f"{self.name_of(ids[i], self.discrete)} cannot be {values[i]}: its values are the "
                f"whole numbers from 0 to {sizes[i] - 1}.",
            )
        return ids, values.astype(np.int64)

    def _positions(self, target: View, data: Any) -> Any:
        self.check_kind(target, self.discrete)
        return states.positions(target.array, self.layout(target.array).widest, self.value(data))

    def _check_room(self, views: Any, n_entries: int, advice: str = "") -> None:
        if (total := self._n_entries + n_entries) > limits.GRAPH_ENTRIES.most:
            limit = limits.GRAPH_ENTRIES._replace(advice=advice)
            raise limit.passed(total, f"With this table for {views[-1].array.name}")

    def _keep(self, batches: list[Any], batch: Any, kind: VariableKind) -> None:
        batches.append(batch)
        self._n_entries += batch[1].size if isinstance(batch, (Tables, Functions)) else 0
        kind.n_links += (batch[0] if isinstance(batch, tuple) else batch).size

    def _add_single(self, views: Any, table: Array, form: str) -> bool:
        """Add one small factor if it is plainly right, and say whether it was."""
        variables, widths = self.one_each(views)
        if not variables or widths != table.shape or not plainly_right(table, form):
            return False
        self._check_room(views, table.size)
        if form == PROBS and not self.define_one(views, variables):
            return False
        self.singles.add(variables, table, form)
        self._n_entries += table.size
        return True

    def _numbers(self, name: str, value: Any, cells: Cells) -> Array:
        return checks.finite(name, self.broadcast(name, value, cells))

    def _normals(self, residual: Linear, variance: Any) -> Normals:
        if not residual.terms:
            raise GraphError("kind", "This statement has no variables in it.")
        cells, ids = self.aligned([view for _, view in residual.terms], self.real)
        of = f"for {residual.terms[-1][1].array.name}"
        coefficients = [self._numbers(f"A coefficient {of}", c, cells) for c, _ in residual.terms]
        variances = self._numbers(f"The variance {of}", variance, cells)
        if (variances <= 0).any():
            raise InvalidInputError(f"The variance {of} must be positive; got {variances.min()}.")
        mean = -self._numbers(f"The mean {of}", residual.constant, cells)
        return Normals(ids, np.array(coefficients), mean, variances)

    def _widths(self, views: Any, ids: Array) -> tuple[int, ...]:
        """The most values that any selected element of each view has."""
        return tuple(int(self.sizes(v, i).max(initial=0)) for v, i in zip(views, ids, strict=True))

    def _tables(self, name: str, views: Any, array: Array) -> Tables:
        self._check_room(views, array.size)
        cells, ids = self.aligned(views, self.discrete)
        needed = self._widths(views, ids)
        lead, given = array.shape[: -len(views)], array.shape[-len(views) :]
        widest = [self.layout(view.array).widest for view in views]
        fits = all(map(le, needed, given)) and all(map(le, given, widest))
        if len(given) != len(views) or not fits or lead not in ((), cells.ids.shape):
            raise GraphError(
                "shape",
                f"The {name} for {', '.join(view.array.name for view in views)} has shape "
                f"{array.shape}. It needs shape {needed} to be shared by all elements, or "
                f"{cells.ids.shape + needed} for one each.",
            )
        return Tables(ids, array.reshape(-1, *given))

    def _add_categorical(self, target: View, rule: Categorical) -> None:
        views, name = [*rule.given, target], f"The probs of {target.array.name}"
        array = checks.numbers(name, self.value(rule.probs))
        if self._add_single(views, array, PROBS):
            return
        variables = self._tables("probs", views, array).variables
        if array.size:
            axes = ["…"] * (array.ndim - len(views))
            axes += [view.array.name.replace(",", "") for view in views]
            array = checks.distributions(name, array, array.ndim - 1, ", ".join(axes))
        array = array.reshape(-1, *array.shape[-len(views) :])
        possible = array.reshape(len(array), -1 if array.size else 0, array.shape[-1]).any(axis=1)
        highest = (possible * np.arange(array.shape[-1])).max(axis=1)
        self._check_range(target, variables[-1], highest)
        self.define(views, variables)
        self._keep(self.tables, Tables(variables, logs(array)), self.discrete)

    def _add_function(self, target: View, rule: LookupRule | Linear) -> None:
        views = [
            *(rule.inputs if isinstance(rule, LookupRule) else [v for _, v in rule.terms]),
            target,
        ]
        _, ids = self.aligned(views, self.discrete)
        widths = self._widths(views[:-1], ids[:-1])
        self._check_room(views, math.prod(widths), "Use partial sums.")
        if isinstance(rule, LookupRule):
            table = np.asarray(self._positions(target, rule.table))
        else:
            weights = [self.value(rule.constant), *(self.value(c) for c, _ in rule.terms)]
            if any(map(np.ndim, weights)):
                raise GraphError("shape", "A sum of discrete variables takes only scalar weights.")
            table = weights[0] + sum(map(np.multiply, weights[1:], np.indices(widths, sparse=True)))
        if table.ndim != len(widths) or (np.array(table.shape) < widths).any() or not widths:
            raise GraphError(
                "shape", f"The table of lookup has shape {table.shape}; it needs {widths}."
            )
        table = table[tuple(map(slice, widths))]
        if (table < 0).any() or (table != np.floor(table)).any():
            raise GraphError("value_range", f"{target.array.name} would be negative or fractional.")
        if ids.size:
            highest = table
            for axis in range(table.ndim):
                highest = np.maximum.accumulate(highest, axis)
            corners = tuple(self.sizes(v, i) - 1 for v, i in zip(views[:-1], ids, strict=False))
            self._check_range(target, ids[-1], highest[corners])
            self.define(views, ids)
            self._keep(self.functions, Functions(ids, table.astype(np.int64)), self.discrete)

    def _check_range(self, target: View, ids: Array, highest: Array) -> None:
        sizes, highest = np.broadcast_arrays(self.sizes(target, ids), highest)
        if (highest >= sizes).any():
            i = (highest >= sizes).argmax()
            raise GraphError(
                "value_range",
                f"{self.name_of(ids[i], self.discrete)} has {sizes[i]} values, but its definition "
                f"can give {highest[i]:.0f}. Declare it with at least {highest[i] + 1:.0f}.",
            )
