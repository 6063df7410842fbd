"""What statements are made of: views of variables, sums of them, and distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array, checks, limits
from dfg.errors import GraphError
from dfg.graph.language import shapes
from dfg.graph.language.inputs import Inputs, apply, evaluate, frozen
from dfg.graph.language.operators import Expression
from dfg.graph.language.shapes import Cells
from dfg.model.names import Axis
from dfg.model.positions import Positions

Step = tuple[Callable[[str, Cells, Any], Cells], Any]  # a way to select, and its argument


class Declaration:
    def __init__(self, name: str, shape: Any, values: Any, states: tuple[str, ...] = ()) -> None:
        self.name, self.shape, self.values, self.states = name, shape, values, states
        self.is_real = values is None

    @cached_property
    def axis(self) -> Axis:
        """The states, if they have names."""
        return Axis(f"state of {self.name}", len(self.states), self.states)


class Linear(Expression):
    """Σ coefficient · view + constant."""

    advice = (
        "Variables can be sliced, then added, subtracted and multiplied by numbers. Write a matrix "
        "product as a sum of slices, and any other function of discrete variables as a lookup."
    )

    def __init__(self, terms: Sequence[tuple[Any, "View"]], constant: Any = 0) -> None:
        self.terms, self.constant = tuple(terms), constant

    def __add__(self, other: Any) -> "Linear":
        other = as_linear(other)
        return Linear(self.terms + other.terms, apply(np.add, self.constant, other.constant))

    def __mul__(self, factor: Any) -> "Linear":
        if isinstance(factor, Linear):
            raise GraphError("kind", "A product of variables is not linear. Multiply by numbers.")
        terms = [(apply(np.multiply, weight, factor), view) for weight, view in self.terms]
        return Linear(terms, apply(np.multiply, self.constant, factor))

    def __pos__(self) -> "Linear":
        return self

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: Any) -> "Linear":
        return self + -as_linear(other)

    def __rsub__(self, other: Any) -> "Linear":
        return -self + other

    def __truediv__(self, divisor: Any) -> "Linear":
        if isinstance(divisor, Linear):
            divisor.refuse("division")
        return self * apply(np.divide, 1, divisor)

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"<a sum over {', '.join(dict.fromkeys(v.array.name for _, v in self.terms))}>"


def as_linear(value: Any) -> Linear:
    return value if isinstance(value, Linear) else Linear((), frozen(value))


class View(Linear):
    """Some elements of an array of variables. Index it as you would a NumPy array."""

    constant = 0

    def __init__(self, array: Declaration, steps: tuple[Step, ...] = ()) -> None:
        self.array, self.steps = array, steps

    @property
    def terms(self) -> tuple[tuple[Any, "View"], ...]:  # type: ignore[override]
        return ((1, self),)

    def cells(self, whole: Cells, inputs: Inputs) -> Cells:
        for step, argument in self.steps:
            whole = step(self.array.name, whole, evaluate(argument, inputs))
        return whole

    def _then(self, step: Callable[[str, Cells, Any], Cells], argument: Any) -> "View":
        return View(self.array, (*self.steps, (step, frozen(argument))))

    def __getitem__(self, key: Any) -> "View":
        return self._then(shapes.select, key)

    def _by_neighbour(self, offset: Any, pick: Callable[[Array, Array], Array]) -> "View":
        def step(name: str, cells: Cells, offset: Any) -> Cells:
            return Cells(pick(cells.ids.ravel(), shapes.neighbours(name, cells, offset)))

        return self._then(step, offset)

    def pairs(self, offset: Any) -> tuple["View", "View"]:
        """The elements with a neighbour at their index minus `offset`, and those neighbours."""
        own = self._by_neighbour(offset, lambda ids, other: ids[other >= 0])
        return own, self._by_neighbour(offset, lambda ids, other: other[other >= 0])

    def unpaired(self, offset: Any) -> "View":
        """The elements that `pairs` leaves out: the base cases."""
        return self._by_neighbour(offset, lambda ids, other: ids[other < 0])

    def __repr__(self) -> str:
        return f"<part of {self.array.name}>" if self.steps else f"<{self.array.name}>"


class Rule(Expression):
    """What defines a variable. It cannot be changed, since statements are run again."""

    def __setattr__(self, name: str, value: Any) -> None:
        self.refuse("changes")


class Normal(Rule):
    """A Gaussian density. Its mean may be data, or linear in real variables."""

    mean: Linear
    variance: Any

    def __init__(self, mean: Any, *, variance: Any) -> None:
        object.__setattr__(self, "mean", as_linear(mean))
        object.__setattr__(self, "variance", frozen(variance))


class Categorical(Rule):
    """Probabilities with axes (…parents' values, value), for all elements or for each.

    In a graph the parents are variables, and in a `FactoredModel` their names.
    """

    probs: Any
    given: tuple[Any, ...]

    def __init__(self, probs: Any, *, given: Sequence[Any] = ()) -> None:
        object.__setattr__(self, "probs", frozen(probs))
        object.__setattr__(self, "given", _parents("given", given))


class Bernoulli(Categorical):
    """1 with probability p, and otherwise 0."""

    def __init__(self, p: Any) -> None:
        super().__init__(apply(lambda p: np.stack([np.subtract(1, p), p], axis=-1), p))


@dataclass(frozen=True, eq=False, repr=False)
class Maximum(Rule):
    inputs: tuple[View, ...]


@dataclass(frozen=True, eq=False, repr=False)
class LookupRule(Rule):
    table: Any
    inputs: tuple[View, ...]


def views(name: str, given: Any) -> tuple[View, ...]:
    listed = given if isinstance(given, (list, tuple)) else (given,)
    for view in listed:
        if not isinstance(view, View):
            raise GraphError("kind", f"{name} must be variables or slices of them; got {view!r}.")
    return tuple(listed)


def _parents(name: str, given: Any) -> tuple[Any, ...]:
    """Variables, or else the names that a `FactoredModel` will check."""
    listed = tuple(given) if isinstance(given, (list, tuple)) else (given,)
    are_names = all(isinstance(parent, str | int | tuple) or callable(parent) for parent in listed)
    return listed if are_names else views(name, listed)


def maximum(x: View, y: View) -> Maximum:
    """The larger of two real variables, to define a third."""
    return Maximum(views("The arguments of maximum", (x, y)))


def lookup(table: Any, *inputs: Any) -> LookupRule:
    """table[inputs…]: a discrete variable as a function of others, or a `FactoredModel`'s part."""
    return LookupRule(frozen(table), _parents("The inputs of lookup", inputs))


def run_length(previous: View, flips: View, *, cap: Any) -> LookupRule:
    """The current run of heads, which stays at `cap` once it gets there."""

    def table(cap: Any) -> Array:
        runs = np.arange(checks.count("cap", cap, 1, limits.DISCRETE_VARIABLES.most) + 1)
        return np.where(runs[:, None] == cap, cap, (runs[:, None] + 1) * [0, 1]).view(Positions)

    return lookup(apply(table, cap), previous, flips)
