"""A graph with its inputs filled in: numbered variables, and who defines whom."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.errors import GraphError
from dfg.graph.language import shapes
from dfg.graph.language.expressions import Declaration, View
from dfg.graph.language.inputs import Inputs, Unbound, evaluate
from dfg.graph.language.shapes import Cells, Jagged
from dfg.graph.limits import MOST_LINKS, MOST_VALUES, MOST_VARIABLES, too_many

KINDS = {False: "discrete", True: "real"}
# An element's mark. One that is awaited was read by its own array's statement while undefined.
UNDEFINED, AWAITED, DEFINED = range(3)


class Layout:
    """One array's variables. Real and discrete variables are numbered separately."""

    def __init__(self, first: int, shape: tuple[int, ...], levels: tuple[Array, ...]) -> None:
        self.first, self.shape, self.levels = first, shape, levels
        self.marks = bytearray(math.prod(shape))
        self.widest = 0  # the most values that any has; 0 if they are real
        self.sizes: Array | None = None  # the number of values of each, flat, if they differ

    @cached_property
    def cells(self) -> Cells:
        ids = np.arange(self.first, self.first + len(self.marks))
        return Cells(ids.reshape(self.shape), self.levels)

    @property
    def mark_array(self) -> Array:
        return np.frombuffer(self.marks, np.uint8)


class Binding:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.layouts: dict[Declaration, Layout] = {}
        self.unbound: set[Declaration] = set()
        self.counts, self.n_links = {True: 0, False: 0}, {True: 0, False: 0}  # by whether real
        self._n_values = 0
        self.arcs: dict[bool, list[tuple[Array, Array]]] = {True: [], False: []}
        self._single_arcs: list[int] = []  # discrete: parent, child, parent, child, …
        self._reads_ahead = False

    def value(self, value: Any) -> Any:
        return evaluate(value, self.inputs)

    def declare(self, array: Declaration) -> None:
        name, real, values = array.name, array.is_real, self.value(array.values)
        levels: tuple[Array, ...] = ()
        if isinstance(shape := self.value(array.shape), Jagged):
            shape, levels = shapes.jagged(name, self.value(shape.lengths))
        elif type(shape) is not tuple or shape:
            shape = shapes.rectangle(name, shape)
        count, first = math.prod(shape), self.counts[real]
        if first + count > MOST_VARIABLES[real]:
            raise too_many(name, first + count, f"{KINDS[real]} variables", MOST_VARIABLES[real])
        layout, n_values = Layout(first, shape, levels), self._n_values
        if type(values) is int and values > 0:
            layout.widest = values
        elif not real:
            sizes = checks.numbers(f"values of {name}", values)
            if sizes.dtype.kind not in "iu" or (sizes < 1).any():
                raise GraphError("size", f"values of {name} must be positive integers.")
            sizes = self.broadcast(f"values of {name}", sizes, layout.cells)
            layout.widest = int(sizes.max())
            layout.sizes = sizes.astype(np.int64) if sizes.min() < layout.widest else None
        n_values += count * layout.widest if layout.sizes is None else int(sizes.sum(dtype=float))
        if n_values > MOST_VALUES:
            raise too_many(name, n_values, "discrete values", MOST_VALUES)
        self.layouts[array], self.counts[real], self._n_values = layout, first + count, n_values

    def layout(self, array: Declaration) -> Layout:
        if array in self.unbound:
            raise Unbound(array.name)
        if array not in self.layouts:
            raise GraphError("kind", f"{array.name} belongs to another graph, or was added later.")
        return self.layouts[array]

    def cells(self, view: View) -> Cells:
        return view.cells(self.layout(view.array).cells, self.inputs)

    def one_each(self, views: Any) -> tuple[list[int], tuple[int, ...]] | None:
        """If each view is plainly one discrete variable: their numbers and sizes, without NumPy."""
        variables, sizes = [], []
        for view in views:
            layout, steps = self.layouts.get(view.array), view.steps
            if layout is None or not layout.widest or view.array in self.unbound:
                return None
            if not steps and not layout.shape:
                place: int | None = 0
            elif len(steps) == 1 and steps[0][0] is shapes.select and not layout.levels:
                place = shapes.flat_place(layout.shape, steps[0][1])
            else:
                return None
            if place is None:
                return None
            variables.append(layout.first + place)
            sizes.append(layout.widest if layout.sizes is None else int(layout.sizes[place]))
        return variables, tuple(sizes)

    def check_kind(self, view: View, real: bool) -> None:
        if view.array.is_real != real:
            raise GraphError(
                "kind", f"{view.array.name} is not {KINDS[real]}, as this statement needs."
            )

    def aligned(self, views: Any, real: bool, in_statement: bool = True) -> tuple[Cells, Array]:
        """The views' common shape, and their variables as (views, elements)."""
        for view in views:
            self.check_kind(view, real)
        found = [self.cells(view) for view in views]
        widest = max(range(len(found)), key=lambda i: (len(found[i].levels), found[i].ids.ndim))
        for view, cells in zip(views, found, strict=True):
            if cells.ids.ndim and not cells.aligns_with(found[widest]):
                raise GraphError(
                    "shape",
                    f"{view.array.name} is selected with {cells.describe()}, but "
                    f"{views[widest].array.name} with {found[widest].describe()}. Only scalars "
                    "broadcast: pair x[k:] with x[:-k], or use pairs() on a jagged array.",
                )
        n_links = self.n_links[real] + len(found) * found[widest].ids.size
        if n_links > MOST_LINKS[real] and in_statement:
            what = f"links between factors and {KINDS[real]} variables"
            raise too_many(f"this use of {views[-1].array.name}", n_links, what, MOST_LINKS[real])
        ids = np.empty((len(found), *found[widest].ids.shape), np.int64)
        for slot, cells in enumerate(found):
            ids[slot] = cells.ids
        return found[widest], ids.reshape(len(found), -1)

    def broadcast(self, name: str, value: Any, cells: Cells) -> Array:
        """Data for each element, flat."""
        array = checks.numbers(name, self.value(value))
        if array.ndim and array.shape != cells.ids.shape:
            raise GraphError(
                "shape",
                f"{name} has shape {array.shape}, but its variables have shape {cells.ids.shape}. "
                "Give one value for each, or a scalar.",
            )
        return np.full(cells.ids.size, array) if array.ndim == 0 else array.ravel()

    def sizes(self, view: View, ids: Array) -> Array:
        layout = self.layout(view.array)
        if layout.sizes is None:
            return np.broadcast_to(layout.widest, ids.shape)
        return layout.sizes[ids - layout.first]

    def discrete_sizes(self) -> Array:
        """Each discrete variable's number of values."""
        layouts = [layout for layout in self.layouts.values() if layout.widest]
        widest, counts = [each.widest for each in layouts], [len(each.marks) for each in layouts]
        sizes = np.repeat(np.array(widest, np.int64), counts)
        for layout in layouts:
            if layout.sizes is not None:
                sizes[layout.first : layout.first + len(layout.marks)] = layout.sizes
        return sizes

    def name_of(self, variable: int, real: bool) -> str:
        for array, layout in reversed(self.layouts.items()):
            if array.is_real == real and layout.first <= variable:
                index = shapes.coordinates(layout.cells, np.array([variable - layout.first]))
                return array.name + (str(index.ravel().tolist()) if index.size else "")
        raise IndexError(variable)

    def define(self, views: Any, ids: Array) -> None:
        """Record that the last of the views is generated from the others, if the rules allow."""
        array, layout = views[-1].array, self.layout(views[-1].array)
        own = ids[-1] - layout.first
        marks = layout.mark_array[own]

        def refuse(code: str, where: Array, text: str) -> None:
            if where.any():
                name = self.name_of(ids[-1][where.argmax()], array.is_real)
                raise GraphError(code, f"{name} {text}")

        twice = (marks == DEFINED) | _repeated(own)
        refuse("redefined", twice, "is defined twice. Use constrain or factor to add more to it.")
        refuse("order", marks == AWAITED, "is read before it is defined. State base cases first.")
        parents = zip(views[:-1], ids[:-1], strict=True)
        within = [(read, ids[-1]) for view, read in parents if view.array is array]
        self._check_acyclic(within, array.is_real)

        layout.mark_array[own] = DEFINED
        for view, read in zip(views[:-1], ids[:-1], strict=True):
            source = self.layout(view.array)
            missing = read[source.mark_array[read - source.first] != DEFINED]
            if source is layout:
                source.mark_array[missing - source.first] = AWAITED
            self._reads_ahead |= len(missing) > 0
            self.arcs[array.is_real].append((read, ids[-1]))

    def define_one(self, views: Any, variables: list[int]) -> bool:
        """`define`, for the result of `one_each`. Where that would refuse, this gives False."""
        *parents, child = variables
        layout = self.layouts[views[-1].array]
        if layout.marks[child - layout.first] != UNDEFINED or child in parents:
            return False
        layout.marks[child - layout.first] = DEFINED
        for view, parent in zip(views, parents, strict=False):
            source = self.layouts[view.array]
            if source.marks[parent - source.first] != DEFINED:
                self._reads_ahead = True
                if source is layout:
                    source.marks[parent - source.first] = AWAITED
            self._single_arcs += parent, child
        return True

    def _check_acyclic(self, arcs: list[tuple[Array, Array]], real: bool) -> None:
        if not arcs:
            return
        parent, child = map(np.concatenate, zip(*arcs, strict=True))
        if (parent < child).all() or (parent > child).all():
            return
        from scipy.sparse import coo_array, csgraph

        ends, n = np.array([parent, child]), self.counts[real]
        if ends.size < n:  # so that a small statement costs little in a large graph
            met, places = np.unique(ends, return_inverse=True)
            ends, n = places.reshape(2, -1), len(met)
        graph = coo_array((np.ones(len(parent)), tuple(ends)), shape=(n, n))
        _, component = csgraph.connected_components(graph, connection="strong")
        circular = component[ends[0]] == component[ends[1]]
        if circular.any():
            raise GraphError(
                "cycle",
                f"{self.name_of(child[circular].min(), real)} is defined in terms of itself. "
                "Definitions may not form a cycle; close a loop with constrain or factor.",
            )

    def check_complete(self) -> None:
        """A discrete array may do without definitions, but not with only some."""
        for array, layout in self.layouts.items():
            n_defined = layout.marks.count(DEFINED)
            if (array.is_real or n_defined) and n_defined < len(layout.marks):
                place = (layout.mark_array == DEFINED).argmin()
                name = self.name_of(layout.first + int(place), array.is_real)
                raise GraphError(
                    "undefined",
                    f"{name} is never defined. A recursion that reaches back k steps needs k base "
                    "cases.",
                )
        if self._reads_ahead:
            parents, children = np.array(self._single_arcs, np.int64).reshape(-1, 2).T
            self._check_acyclic(self.arcs[True], True)
            self._check_acyclic([*self.arcs[False], (parents, children)], False)


def _repeated(values: Array) -> Array:
    """Which entries occur more than once."""
    if (values[1:] > values[:-1]).all():
        return np.zeros(len(values), bool)
    ordered = np.sort(values)
    return np.isin(values, ordered[1:][ordered[1:] == ordered[:-1]])
