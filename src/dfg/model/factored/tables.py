"""A table in place of a function: reading one, and its diagram."""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, Protocol, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks, limits
from dfg.core.arrays import distinct
from dfg.core.frozen import Frozen
from dfg.errors import InvalidInputError
from dfg.model.dirichlet import Dirichlet
from dfg.model.factored.diagram import Diagram, tabulated
from dfg.model.factored.scope import Scope
from dfg.protocol.factored import LEAF

ACTION = -1  # as a parent
# Tables that are given the same Dirichlet share its numbers, which is what ties them.
_COUNTS: WeakKeyDictionary[Dirichlet, Array] = WeakKeyDictionary()


@runtime_checkable
class Probabilities(Protocol):
    """What `dfg.Categorical` makes."""

    probs: Any
    given: Any


@runtime_checkable
class Entries(Protocol):
    """What `dfg.lookup` makes."""

    table: Any
    inputs: Any


class Holds(Enum):
    PROBABILITIES = "probabilities"  # along a last axis, and so are counts
    COUNTS = "counts"
    OUTCOMES = "outcomes"  # each one's position
    FLAGS = "flags"
    NUMBERS = "numbers"


class Table(Frozen):
    """Checked numbers with an axis for each parent. They are never merged, unlike the diagram's.

    Attributes:
        parents: a slot for each axis, or ACTION.
        controls: (roots,) each one's place along the action's axis. A sensor that is given the
            action lacks its last root, at which it shows the outcome `blank`.
        sizes: of the parents. A reward's axis for a sensor may lack that outcome.
        earlier: of preferences that vary with the steps ahead, the rows before the last.
    """

    def __init__(
        self,
        holds: Holds,
        numbers: Array,
        parents: Sequence[int],
        controls: Array,
        sizes: Sequence[int],
        blank: int | None = None,
        earlier: Array | None = None,
    ) -> None:
        self.holds, self.numbers, self.parents = holds, numbers, tuple(parents)
        self.controls, self.sizes, self.blank = controls, tuple(sizes), blank
        self.earlier = earlier
        self._freeze()

    def with_numbers(self, name: str, given: Any) -> "Table":
        kind = Holds.PROBABILITIES if self.holds is Holds.COUNTS else self.holds
        holds, numbers = read_numbers(name, given, kind)
        if holds is Holds.OUTCOMES:
            raise InvalidInputError(f"{name} is a lookup, which only another part can replace.")
        if numbers.shape != self.numbers.shape:
            raise InvalidInputError(
                f"{name} has shape {numbers.shape}, but replaces a table of {self.numbers.shape}."
            )
        return Table(holds, numbers, self.parents, self.controls, self.sizes, self.blank)

    def holding(self, numbers: Array) -> "Table":
        """With other numbers, unchecked."""
        return Table(self.holds, numbers, self.parents, self.controls, self.sizes, self.blank)

    @property
    def by_step(self) -> Array:
        """Preferences, with a row for each step ahead."""
        if self.earlier is None:
            return self.numbers[None]
        xp = np if isinstance(self.earlier, np.ndarray) else active().xp
        return xp.concatenate([self.earlier, self.numbers[None]])

    @cached_property
    def diagram(self) -> Diagram:
        table = checks.numbers("A table of the model", self.numbers)
        if self.holds is Holds.COUNTS:
            table = table / table.sum(axis=-1, keepdims=True)
        lacking = [size - n for size, n in zip(self.sizes, table.shape, strict=False)]
        table = np.pad(table, [(0, n) for n in lacking]) if any(lacking) else table
        is_given = ACTION in self.parents
        table = np.moveaxis(table, self.parents.index(ACTION), 0) if is_given else table[None]
        slots = [slot for slot in self.parents if slot != ACTION]
        for axis in range(len(slots), 0, -1):  # sorting the rows costs far more than this
            if (table == table.take([0], axis)).all():
                table, slots = table.take(0, axis), slots[: axis - 1] + slots[axis:]
        diagram = tabulated(self._leaves(table, table.shape[: 1 + len(slots)]), slots)
        roots = diagram.roots[self.controls]
        return diagram._replace(roots=roots if self.blank is None else np.r_[roots, np.int32(0)])

    def _leaves(self, table: Array, shape: tuple[int, ...]) -> Diagram:
        """A leaf for each distinct row, after the one for `blank`."""
        rows, leaf = distinct(table.reshape(math.prod(shape), -1) + 0)
        owner, target, weight = np.arange(len(rows)), rows[:, 0], np.ones(len(rows))
        if self.holds is Holds.NUMBERS:
            target, weight = 0 * owner, rows[:, 0]
        elif self.holds in (Holds.PROBABILITIES, Holds.COUNTS):
            owner, target = rows.nonzero()
            weight = rows[owner, target]
        if self.blank is not None:
            owner, leaf = np.r_[0, owner + 1], leaf + 1
            target, weight = np.r_[self.blank, target], np.r_[1.0, weight]
        start = owner.searchsorted(np.arange(owner[-1] + 2))
        return Diagram(np.full(owner[-1] + 1, LEAF), start, target, weight, leaf.reshape(shape))


def is_traced(part: Any) -> bool:
    return isinstance(part, Table) and not isinstance(part.numbers, np.ndarray)


def read_numbers(name: str, given: Any, holds: Holds) -> tuple[Holds, Array]:
    """A private copy. The numbers of a traced one cannot be checked."""
    if isinstance(given, Dirichlet) and holds is Holds.PROBABILITIES:
        if given not in _COUNTS:
            _COUNTS[given] = read_numbers(name, given.counts, Holds.COUNTS)[1]
        return Holds.COUNTS, _COUNTS[given]
    if not isinstance(given, np.ndarray) and active().is_traced(given):
        return holds, active().xp.asarray(given)
    array = checks.numbers(name, given)
    limits.FACTORED_TABLE.check(array.size, name)
    if holds is Holds.OUTCOMES:
        return holds, checks.indices(name, array, limits.FACTORED_VALUES.most, "a position")
    if holds is Holds.FLAGS:
        return holds, checks.indices(name, array, 2, "a flag")
    if holds is Holds.NUMBERS:
        return holds, checks.finite(name, array)
    if holds is Holds.PROBABILITIES:
        axes = "a parent, " * (array.ndim - 1) + "its values"
        return holds, checks.distributions(name, array, array.ndim - 1, axes).copy()
    checks.check_weights(name, array)
    if array.ndim == 0 or not array.any(axis=-1).all():
        raise InvalidInputError(f"{name} needs a positive count in every row.")
    return holds, array.astype(np.float64)


def read_parents(
    name: str, given: Sequence[Any], slots: Mapping[Any, int], scope: Scope, n_roots: int
) -> tuple[list[int], Array]:
    """Each parent's slot, and each root's place along the action's axis."""
    parents, controls = [], np.zeros(n_roots, np.int64)
    for parent in given:
        is_control = callable(parent) and "action" in slots
        if not is_control and not (isinstance(parent, str | int | tuple) and parent in slots):
            raise InvalidInputError(
                f"{name} is given {parent!r}, which it cannot read. Choose from "
                f"{', '.join(map(repr, [*slots][:12]))}{', …' if len(slots) > 12 else ''}."
            )
        parents.append(ACTION if is_control else slots[parent])
        if parents[-1] == ACTION:
            controls = (
                _controls(name, parent, scope) if is_control else np.arange(len(scope.actions))
            )
    if len(set(parents)) < len(parents):
        raise InvalidInputError(f"{name} is given the same parent twice: {[*given]}.")
    return parents, controls


def _controls(name: str, place_of: Callable[[Any], Any], scope: Scope) -> Array:
    places = [*map(place_of, scope.actions.listed)]
    return checks.indices(f"The action's places in {name}", places, 2**31, "a position")
