"""What statements are made of: views of variables, sums of them, and distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfg import checks
from dfg.errors import GraphError
from dfg.graph import shapes
from dfg.graph.inputs import Inputs, Operand, apply, evaluate, frozen
from dfg.graph.shapes import Cells
from dfg.records import Array


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    shape: Any
    values: Any  # None for a real variable
    states: tuple[str, ...] = ()

    @property
    def is_real(self) -> bool:
        return self.values is None


class Linear(Operand):
    """Σ coefficient · view + constant."""

    def __init__(self, terms: Sequence[tuple[Any, "View"]], constant: Any = 0) -> None:
        self.terms, self.constant = tuple(terms), constant

    def __add__(self, other: Any) -> "Linear":
        other = as_linear(other)
        return Linear(self.terms + other.terms, apply(np.add, self.constant, other.constant))

    def __mul__(self, factor: Any) -> "Linear":
        if isinstance(factor, Linear):
            raise GraphError("kind", "A product of variables is not linear. Multiply by numbers.")
        terms = [
            (apply(np.multiply, coefficient, factor), view) for coefficient, view in self.terms
        ]
        return Linear(terms, apply(np.multiply, self.constant, factor))

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: Any) -> "Linear":
        return self + -as_linear(other)

    def __rsub__(self, other: Any) -> "Linear":
        return -self + other

    def __truediv__(self, divisor: Any) -> "Linear":
        return self * apply(np.divide, 1, divisor)

    __radd__, __rmul__ = __add__, __mul__


def as_linear(value: Any) -> Linear:
    return value if isinstance(value, Linear) else Linear((), frozen(value))


class View(Linear):
    """Some elements of an array of variables. Index it as you would a NumPy array."""

    __iter__ = None  # a statement takes whole views; a loop over elements is never needed

    def __init__(
        self, array: Declaration, steps: Sequence[Callable[[Cells, Inputs], Cells]] = ()
    ) -> None:
        self.array, self._steps, self.constant = array, tuple(steps), 0

    @property
    def terms(self) -> tuple[tuple[Any, "View"], ...]:  # type: ignore[override]
        return ((1, self),)

    def cells(self, whole: Cells, inputs: Inputs) -> Cells:
        for step in self._steps:
            whole = step(whole, inputs)
        return whole

    def _then(self, step: Callable[[str, Cells, Any], Cells], argument: Any) -> "View":
        name, kept = self.array.name, frozen(argument)
        return View(
            self.array, [*self._steps, lambda c, inputs: step(name, c, evaluate(kept, inputs))]
        )

    def __getitem__(self, key: Any) -> "View":
        return self._then(shapes.select, key)

    def _by_neighbour(self, offset: Any, pick: Callable[[Array, Array], Array]) -> "View":
        return self._then(
            lambda n, c, o: Cells(pick(c.ids.ravel(), shapes.neighbours(n, c, o))), offset
        )

    def pairs(self, offset: Any) -> tuple["View", "View"]:
        """The elements with a neighbour at their index minus `offset`, and those neighbours."""
        own = self._by_neighbour(offset, lambda ids, other: ids[other >= 0])
        return own, self._by_neighbour(offset, lambda ids, other: other[other >= 0])

    def unpaired(self, offset: Any) -> "View":
        """The elements that `pairs` leaves out: the base cases."""
        return self._by_neighbour(offset, lambda ids, other: ids[other < 0])

    def __repr__(self) -> str:
        return f"<{'part of ' * bool(self._steps)}{self.array.name}>"


class Normal:
    """A Gaussian density. Its mean may be data, or linear in real variables."""

    def __init__(self, mean: Any, *, variance: Any) -> None:
        self.mean, self.variance = as_linear(mean), frozen(variance)


class Categorical:
    """Probabilities with axes (…parents' values, value), for all elements or for each."""

    def __init__(self, probs: Any, *, given: Sequence[View] = ()) -> None:
        self.probs, self.given = frozen(probs), views("given", given)


class Bernoulli(Categorical):
    """1 with probability p, and otherwise 0."""

    def __init__(self, p: Any) -> None:
        super().__init__(apply(lambda p: np.stack([np.subtract(1, p), p], axis=-1), p))


@dataclass(frozen=True, eq=False)
class Maximum:
    inputs: tuple[View, ...]


@dataclass(frozen=True, eq=False)
class Lookup:
    table: Any
    inputs: tuple[View, ...]


def views(name: str, given: Any) -> tuple[View, ...]:
    listed = (given,) if isinstance(given, View) else given
    if not isinstance(listed, Sequence) or not all(isinstance(view, View) for view in listed):
        raise GraphError("kind", f"{name} must be variables or slices of them; got {given!r}.")
    return tuple(listed)


def maximum(x: View, y: View) -> Maximum:
    """The larger of two real variables, to define a third."""
    return Maximum(views("The arguments of maximum", (x, y)))


def lookup(table: Any, *inputs: View) -> Lookup:
    """table[inputs…]: a discrete variable as a function of others."""
    return Lookup(frozen(table), views("The inputs of lookup", inputs))


def run_length(previous: View, flips: View, *, cap: Any) -> Lookup:
    """The current run of heads, which stays at `cap` once it gets there."""

    def table(cap: Any) -> Array:
        runs = np.arange(checks.count("cap", cap, 1, shapes.MOST_ELEMENTS) + 1)
        return np.where(runs[:, None] == cap, cap, (runs[:, None] + 1) * [0, 1])

    return lookup(apply(table, cap), previous, flips)
