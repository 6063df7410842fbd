"""A graph with its inputs filled in: numbered variables, and who defines whom."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dfg import checks
from dfg.errors import GraphError
from dfg.graph import shapes
from dfg.graph.expressions import Declaration, View
from dfg.graph.inputs import Inputs, Unbound, evaluate
from dfg.graph.shapes import Cells, Jagged
from dfg.records import Array

MOST_VALUES = 250_000_000  # summed over the discrete variables


@dataclass
class Layout:
    """One array's variables. Real and discrete variables are numbered separately."""

    cells: Cells
    first: int
    sizes: Array | None  # the number of values of each, flat
    defined: Array = field(init=False)
    awaited: Array = field(init=False)  # read by its own array's statement, but not yet defined

    def __post_init__(self) -> None:
        self.widest = 0 if self.sizes is None else int(self.sizes.max())
        self.uniform = self.sizes is None or self.sizes.min() == self.widest
        self.defined, self.awaited = np.zeros((2, self.cells.ids.size), bool)


class Binding:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.layouts: dict[Declaration, Layout] = {}
        self.unbound: set[Declaration] = set()
        self.counts, self._n_values = {True: 0, False: 0}, 0  # by whether they are real
        self.arcs: dict[bool, list[tuple[Array, Array]]] = {True: [], False: []}
        self._reads_ahead = False

    def value(self, value: Any) -> Any:
        return evaluate(value, self.inputs)

    def declare(self, array: Declaration) -> None:
        first, values = self.counts[array.is_real], self.value(array.values)
        if isinstance(array.shape, Jagged):
            cells = shapes.jagged(array.name, self.value(array.shape.lengths), first)
        else:
            cells = shapes.rectangle(array.name, self.value(array.shape), first)
        sizes = None
        if not array.is_real:
            sizes = checks.numbers(f"values of {array.name}", values)
            if sizes.dtype.kind not in "iu" or (sizes < 1).any():
                raise GraphError("size", f"values of {array.name} must be positive integers.")
            sizes = self.broadcast(f"values of {array.name}", sizes.astype(np.int64), cells)
            if self._n_values + sizes.sum(dtype=float) > MOST_VALUES:
                raise GraphError(
                    "size",
                    f"With {array.name}, the variables have over {MOST_VALUES:,} values in all.",
                )
            self._n_values += sizes.sum()
        self.layouts[array] = Layout(cells, first, sizes)
        self.counts[array.is_real] += cells.ids.size

    def layout(self, array: Declaration) -> Layout:
        if array in self.unbound:
            raise Unbound(array.name)
        if array not in self.layouts:
            raise GraphError("kind", f"{array.name} belongs to another graph, or was added later.")
        return self.layouts[array]

    def cells(self, view: View) -> Cells:
        return view.cells(self.layout(view.array).cells, self.inputs)

    def aligned(self, views: Any, real: bool) -> tuple[Cells, Array]:
        """The views' common shape, and their variables as (views, elements)."""
        for view in views:
            if view.array.is_real != real:
                wanted = "real" if real else "discrete"
                raise GraphError(
                    "kind", f"{view.array.name} is not {wanted}, as this statement needs."
                )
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
        assert layout.sizes is not None
        if layout.uniform:
            return np.broadcast_to(layout.widest, ids.shape)
        return layout.sizes[ids - layout.first]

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

        def refuse(code: str, where: Array, text: str) -> None:
            if where.any():
                name = self.name_of(ids[-1][where.argmax()], array.is_real)
                raise GraphError(code, f"{name} {text}")

        twice = layout.defined[own] | (np.bincount(own, minlength=len(layout.defined))[own] > 1)
        refuse("redefined", twice, "is defined twice. Use constrain or factor to add more to it.")
        refuse(
            "order", layout.awaited[own], "is read before it is defined. State base cases first."
        )
        parents = zip(views[:-1], ids[:-1], strict=True)
        within = [(read, ids[-1]) for view, read in parents if view.array is array]
        self._check_acyclic(within, array.is_real)

        layout.defined[own] = True
        for view, read in zip(views[:-1], ids[:-1], strict=True):
            source = self.layout(view.array)
            missing = (read - source.first)[~source.defined[read - source.first]]
            source.awaited[missing] |= view.array is array
            self._reads_ahead |= len(missing) > 0
            self.arcs[array.is_real].append((read, ids[-1]))

    def _check_acyclic(self, arcs: list[tuple[Array, Array]], real: bool) -> None:
        if not arcs:
            return
        parent, child = map(np.concatenate, zip(*arcs, strict=True))
        if (parent < child).all() or (parent > child).all():
            return
        from scipy.sparse import coo_array, csgraph

        graph = coo_array((np.ones(len(parent)), (parent, child)), shape=(self.counts[real],) * 2)
        _, component = csgraph.connected_components(graph, connection="strong")
        circular = component[parent] == component[child]
        if circular.any():
            raise GraphError(
                "cycle",
                f"{self.name_of(child[circular].min(), real)} is defined in terms of itself. "
                "Definitions may not form a cycle; close a loop with constrain or factor.",
            )

    def check_complete(self) -> None:
        """A discrete array may do without definitions, but not with only some."""
        for array, layout in self.layouts.items():
            if (array.is_real or layout.defined.any()) and not layout.defined.all():
                name = self.name_of(layout.first + layout.defined.argmin(), array.is_real)
                raise GraphError(
                    "undefined",
                    f"{name} is never defined. A recursion that reaches back k steps needs k base "
                    "cases.",
                )
        for real, arcs in self.arcs.items() if self._reads_ahead else ():
            self._check_acyclic(arcs, real)
