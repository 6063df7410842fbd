"""`dfg.Graph`."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from dfg.core import checks
from dfg.errors import GraphError, InvalidInputError
from dfg.graph.engines import gaussian
from dfg.graph.engines.inference import PreparedGraph, read_strategy
from dfg.graph.language import inputs as run_time
from dfg.graph.language.expressions import (
    Categorical,
    Declaration,
    Linear,
    LookupRule,
    Normal,
    Rule,
    View,
    as_linear,
    views,
)
from dfg.graph.language.inputs import Pending, Unbound, frozen
from dfg.graph.language.statements import StatedFactors
from dfg.graph.language.states import data_with_names, state_names
from dfg.graph.result import Assignment, Result

OPTIONS = {"method", "iterations", "damping", "tolerance", "max_memory", "evidence"}


class Graph:
    """A factor graph over arrays of discrete and real variables.

    Each statement makes one factor for each element of its views, which must have equal shapes.
    ``graph[name]`` is a declared array. Broken rules raise `GraphError`, whose `code` says which.
    """

    def __init__(self) -> None:
        self._arrays: dict[str, View] = {}
        self._inputs: dict[str, bool] = {}  # whether each is a size
        self._statements: list[tuple[Any, ...]] = []  # a method of StatedFactors, and its arguments
        self._known = StatedFactors({})  # as much as can be checked without the inputs
        self._prepared: PreparedGraph | None = None

    def size(self, name: str) -> Pending:
        """A positive integer that is given to `infer` under this name."""
        return self._input(name, True)

    def data(self, name: str) -> Pending:
        """An array that is given to `infer` under this name."""
        return self._input(name, False)

    def arange(self, size: Any) -> Any:
        """0, 1, … size - 1, for a size that may be an input."""
        return run_time.apply(np.arange, size)

    def real(self, name: str, shape: Any = ()) -> View:
        """An array of real variables. `shape` is an integer, a tuple or a `Jagged`."""
        return self._declare(Declaration(name, frozen(shape), None))

    def discrete(self, name: str, shape: Any = (), *, values: Any = 2) -> View:
        """An array of discrete variables, with `values` values each.

        `values` may differ by element, or be a list of names for the states.
        """
        states = state_names(values)
        if values is None or len(set(states)) < len(states):
            raise GraphError("size", f"values of {name} must be a count or distinct names.")
        sizes = len(states) if states else frozen(values)
        return self._declare(Declaration(name, frozen(shape), sizes, states))

    def define(self, target: View, rule: Any) -> None:
        """Give each element its one generating factor.

        A real variable takes a `Normal`, a copy or a `maximum`. A discrete one takes a
        `Categorical`, a `Bernoulli`, a constant, a copy, a sum, a `lookup` or a `run_length`.
        """
        (target,) = views("The target of define", [target])
        if isinstance(rule, Categorical | LookupRule):
            views("The parents", rule.given if isinstance(rule, Categorical) else rule.inputs)
        rule = rule if isinstance(rule, (Rule, Linear)) else frozen(rule)
        if not self._state(StatedFactors.add_definition, target, rule):
            self._known.unbound.add(target.array)  # what is defined there is no longer known

    def constrain(self, expression: Any, density: Any) -> None:
        """Multiply in a `Normal` density, evaluated at a linear expression."""
        self._state(StatedFactors.add_constraint, as_linear(expression), density)

    def observe(self, target: Any, data: Any) -> None:
        """Add evidence: ``Normal(y, variance=…)`` for a real expression, or discrete values."""
        data = data if isinstance(data, Normal) else frozen(data)
        self._state(StatedFactors.add_observation, as_linear(target), data)

    def factor(
        self, variables: Sequence[View], table: Any = None, *, log_table: Any = None
    ) -> None:
        """Multiply in non-negative weights, with one axis for each of the discrete views.

        With the views' shape in front, the table has one entry for each element.
        """
        if (table is None) == (log_table is None):
            raise InvalidInputError("Give exactly one of table and log_table.")
        scope, kept = views("variables", variables), frozen(log_table if table is None else table)
        self._state(StatedFactors.add_factor, scope, kept, table is None)

    def infer(
        self,
        *,
        method: str = "auto",
        iterations: int | None = None,
        damping: float | None = None,
        tolerance: float | None = None,
        max_memory: float | None = None,
        evidence: Mapping[Any, Any] | None = None,
        **inputs: Any,
    ) -> Result:
        """Marginals and log Z.

        Args:
            method: "exact", "loopy", or "auto", which is exact whenever that is affordable.
            iterations, damping, tolerance: for message passing: the most iterations, the weight
                of a new message, and the residual at which to stop.
            max_memory: the bytes that exact inference may use; 4 GiB by default.
            evidence: values of discrete arrays or views, for this call only.
            inputs: every size and data of the graph, by name.
        """
        strategy = read_strategy(method, iterations, damping, tolerance, max_memory)
        prepared = self._bound(inputs)
        unary = prepared.unary(self._evidence(evidence))
        discrete = prepared.solve(unary, strategy, maximise=False)
        real = gaussian.solve(prepared.factors, strategy)
        joints = partial(prepared.joints, unary, strategy, discrete.exact)
        return Result(prepared, discrete, real, joints)

    def most_probable(
        self, *, evidence: Mapping[Any, Any] | None = None, **arguments: Any
    ) -> Assignment:
        """The joint values of highest weight. It takes the arguments of `infer`."""
        strategy = read_strategy(**{key: arguments.pop(key) for key in OPTIONS & set(arguments)})
        prepared = self._bound(arguments)
        if prepared.factors.real.count:
            raise GraphError("kind", "most_probable is for discrete graphs. Use infer for means.")
        unary = prepared.unary(self._evidence(evidence))
        return Assignment(prepared.factors, prepared.solve(unary, strategy, maximise=True))

    @property
    def names(self) -> list[str]:
        return list(self._arrays)

    def __getitem__(self, name: str) -> View:
        if not isinstance(name, str):
            raise GraphError("kind", f"Give a variable's name, or a view of it; got {name!r}.")
        if name not in self._arrays:
            close = get_close_matches(name.lower(), map(str.lower, self._arrays), n=1)
            guess = "".join(f" Did you mean {n!r}?" for n in self._arrays if [n.lower()] == close)
            raise InvalidInputError(f"The graph has no variable {name!r}.{guess}")
        return self._arrays[name]

    def __repr__(self) -> str:
        waits = f", taking {', '.join(self._inputs)}" if self._inputs else ""
        n_statements = len(self._statements) - len(self._arrays)
        return f"<Graph: {len(self._arrays)} arrays, {n_statements} statements{waits}>"

    def _input(self, name: str, is_size: bool) -> Pending:
        if name in OPTIONS or self._inputs.setdefault(name, is_size) != is_size:
            raise InvalidInputError(f"The name {name!r} is taken. Choose another for this input.")
        return run_time.named(name)

    def _declare(self, array: Declaration) -> View:
        if not isinstance(array.name, str) or array.name in self._arrays:
            raise GraphError("redefined", f"An array needs a name of its own; got {array.name!r}.")
        if not self._state(StatedFactors.declare, array):
            self._known.unbound.add(array)
        self._arrays[array.name] = view = View(array)
        return view

    def _state(self, *statement: Any) -> bool:
        """Record a statement, and check it now unless it needs an input. Whether it was checked."""
        try:
            statement[0](self._known, *statement[1:])
            checked = True
        except Unbound:
            checked = False
        self._statements.append(statement)
        self._prepared = None
        return checked

    def _evidence(self, evidence: Mapping[Any, Any] | None) -> list[tuple[View, Any]]:
        if not isinstance(evidence, Mapping | None):
            raise InvalidInputError(f"evidence must map variables to values; got {evidence!r}.")
        items = (evidence or {}).items()
        return [(key if isinstance(key, View) else self[key], frozen(data)) for key, data in items]

    def _bound(self, inputs: dict[str, Any]) -> PreparedGraph:
        if inputs.keys() != self._inputs.keys():
            raise InvalidInputError(
                f"The graph's inputs are {sorted(self._inputs)}, but {sorted(inputs)} were given. "
                "Give all of them, by name, in every call."
            )
        if not inputs:
            self._prepared = self._prepared or PreparedGraph(self._known)
            return self._prepared
        values, has_names = {}, any(view.array.states for view in self._arrays.values())
        for name, value in inputs.items():
            if self._inputs[name]:
                if not isinstance(value, Integral) or isinstance(value, bool) or value < 1:
                    raise GraphError("size", f"{name} must be a positive integer; got {value!r}.")
                values[name] = value
            elif has_names:
                values[name] = data_with_names(name, value)
            else:
                values[name] = checks.numbers(name, value).copy()
        factors = StatedFactors(values)
        for method, *arguments in self._statements:
            method(factors, *arguments)
        return PreparedGraph(factors)
