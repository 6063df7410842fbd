"""A graph with its inputs filled in: numbered variables, and who defines whom."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array, checks, limits
from dfg.errors import GraphError
from dfg.graph.language import shapes
from dfg.graph.language.expressions import Declaration, View
from dfg.graph.language.inputs import Inputs, Unbound, evaluate
from dfg.graph.language.shapes import Cells, Jagged

# An element's mark. One that is awaited was read by its own array's statement while undefined.
UNDEFINED, AWAITED, DEFINED = range(3)


class VariableKind:
    """The real variables of a graph, or the discrete ones. Each kind is numbered by itself."""

    def __init__(self, name: str, count_limit: limits.Limit, link_limit: limits.Limit) -> None:
        self.name, self.count_limit, self.link_limit = name, count_limit, link_limit
        self.count = self.n_links = 0  # a link is a variable's place in a factor or observation
        self.arcs: list[tuple[Array, Array]] = []  # parents, and the children that they define


class Layout:
    """One array's variables."""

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
        self.real = VariableKind("real", limits.REAL_VARIABLES, limits.REAL_LINKS)
        self.discrete = VariableKind("discrete", limits.DISCRETE_VARIABLES, limits.DISCRETE_LINKS)
        self._n_values = 0
        self._single_arcs: list[int] = []  # discrete: parent, child, parent, child, …
        self._reads_ahead = False

    def value(self, value: Any) -> Any:
        return evaluate(value, self.inputs)

    def kind_of(self, array: Declaration) -> VariableKind:
        return self.real if array.is_real else self.discrete

    def declare(self, array: Declaration) -> None:
        name, kind, values = array.name, self.kind_of(array), self.value(array.values)
        levels: tuple[Array, ...] = ()
        if isinstance(shape := self.value(array.shape), Jagged):
            shape, levels = shapes.jagged(name, self.value(shape.lengths))
        elif type(shape) is not tuple or shape:
            shape = shapes.rectangle(name, shape)
        count = math.prod(shape)
        kind.count_limit.check(kind.count + count, f"With {name}")
        layout = Layout(kind.count, shape, levels)
        if type(values) is int and values > 0:
            layout.widest = values
        elif not array.is_real:
            sizes = checks.numbers(f"values of {name}", values)
            if sizes.dtype.kind not in "iu" or (sizes < 1).any():
                raise GraphError("size", f"values of {name} must be positive integers.")
            sizes = self.broadcast(f"values of {name}", sizes, layout.cells)
            layout.widest = int(sizes.max())
            layout.sizes = sizes.astype(np.int64) if sizes.min() < layout.widest else None
        n_values = count * layout.widest if layout.sizes is None else int(sizes.sum(dtype=float))
        limits.GRAPH_VALUES.check(self._n_values + n_values, f"With {name}")
        self.layouts[array] = layout
        kind.count += count
        self._n_values += n_values

    def layout(self, array: Declaration) -> Layout:
        if array in self.unbound:
            raise Unbound(array.name)
        if array not in self.layouts:
            raise GraphError("kind", f"{array.name} belongs to another graph, or was added later.")
        return self.layouts[array]

    def one_each(self, views: Any) -> tuple[list[int], tuple[int, ...]]:
        """Numbers and sizes, without NumPy; empty unless each view is one discrete variable."""
        variables, sizes = [], []
        for view in views:
            layout, steps = self.layouts.get(view.array), view.steps
            if layout is None or not layout.widest or view.array in self.unbound:
                return [], ()
            place = None if steps or layout.shape else 0
            if len(steps) == 1 and steps[0][0] is shapes.select and not layout.levels:
                place = shapes.flat_place(layout.shape, steps[0][1])
            if place is None:
                return [], ()
            variables.append(layout.first + place)
            sizes.append(layout.widest if layout.sizes is None else int(layout.sizes[place]))
        return variables, tuple(sizes)

    def check_kind(self, view: View, kind: VariableKind) -> None:
        if self.kind_of(view.array) is not kind:
            raise GraphError(
                "kind", f"{view.array.name} is not {kind.name}, as this statement needs."
            )

    def aligned(self, views: Any, kind: VariableKind, kept: bool = True) -> tuple[Cells, Array]:
        """The views' common shape, and their variables (views, elements). `kept` ones are links."""
        for view in views:
            self.check_kind(view, kind)
        found = [view.cells(self.layout(view.array).cells, self.inputs) for view in views]
        widest = max(range(len(found)), key=lambda i: (len(found[i].levels), found[i].ids.ndim))
        for view, cells in zip(views, found, strict=True):
            if cells.ids.ndim and not cells.aligns_with(found[widest]):
                raise GraphError(
                    "shape",
                    f"{view.array.name} is selected with {cells.describe()}, but "
                    f"{views[widest].array.name} with {found[widest].describe()}. Only scalars "
                    "broadcast: pair x[k:] with x[:-k], or use pairs() on a jagged array.",
                )
        if kept:
            n_links = kind.n_links + len(found) * found[widest].ids.size
            kind.link_limit.check(n_links, f"With this use of {views[-1].array.name}")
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

    def name_of(self, variable: int, kind: VariableKind) -> str:
        for array, layout in reversed(self.layouts.items()):
            if self.kind_of(array) is kind and layout.first <= variable:
                index = shapes.coordinates(layout.cells, np.array([variable - layout.first]))
                return array.name + (str(index.ravel().tolist()) if index.size else "")
        raise IndexError(variable)

    def define(self, views: Any, ids: Array) -> None:
        """Record that the last of the views is generated from the others, if the rules allow."""
        array, layout = views[-1].array, self.layout(views[-1].array)
        kind, own = self.kind_of(array), ids[-1] - layout.first
        marks = layout.mark_array[own]

        def refuse(code: str, where: Array, text: str) -> None:
            if where.any():
                raise GraphError(code, f"{self.name_of(ids[-1][where.argmax()], kind)} {text}")

        twice = (marks == DEFINED) | _repeated(own)
        refuse("redefined", twice, "is defined twice. Use constrain or factor to add more to it.")
        refuse("order", marks == AWAITED, "is read before it is defined. State base cases first.")
        parents = zip(views[:-1], ids[:-1], strict=True)
        within = [(read, ids[-1]) for view, read in parents if view.array is array]
        self._check_acyclic(within, kind)

        layout.mark_array[own] = DEFINED
        for view, read in zip(views[:-1], ids[:-1], strict=True):
            source = self.layout(view.array)
            missing = read[source.mark_array[read - source.first] != DEFINED]
            if source is layout:
                source.mark_array[missing - source.first] = AWAITED
            self._reads_ahead |= len(missing) > 0
            kind.arcs.append((read, ids[-1]))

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

    def _check_acyclic(self, arcs: list[tuple[Array, Array]], kind: VariableKind) -> None:
        if all((p < c).all() for p, c in arcs) or all((p > c).all() for p, c in arcs):
            return
        from scipy.sparse import coo_array, csgraph

        parent, child = ends = np.hstack(arcs)
        n = kind.count
        if ends.size < n:  # so that a small statement costs little in a large graph
            met, places = np.unique(ends, return_inverse=True)
            ends, n = places.reshape(2, -1), len(met)
        graph = coo_array((np.ones(len(parent)), tuple(ends)), shape=(n, n))
        _, component = csgraph.connected_components(graph, connection="strong")
        circular = component[ends[0]] == component[ends[1]]
        if circular.any():
            raise GraphError(
                "cycle",
                f"{self.name_of(child[circular].min(), kind)} is defined in terms of itself. "
                "Definitions may not form a cycle; close a loop with constrain or factor.",
            )

    def check_complete(self) -> None:
        """A discrete array may do without definitions, but not with only some."""
        for array, layout in self.layouts.items():
            n_defined = layout.marks.count(DEFINED)
            if (array.is_real or n_defined) and n_defined < len(layout.marks):
                place = (layout.mark_array == DEFINED).argmin()
                name = self.name_of(layout.first + int(place), self.kind_of(array))
                raise GraphError(
                    "undefined",
                    f"{name} is never defined. A recursion that reaches back k steps needs k base "
                    "cases.",
                )
        if self._reads_ahead:
            parents, children = np.array(self._single_arcs, np.int64).reshape(-1, 2).T
            self._check_acyclic(self.real.arcs, self.real)
            self._check_acyclic([*self.discrete.arcs, (parents, children)], self.discrete)


def _repeated(values: Array) -> Array:
    """Which entries occur more than once."""
    if (values[1:] > values[:-1]).all():
        return np.zeros(len(values), bool)
    ordered = np.sort(values)
    return np.isin(values, ordered[1:][ordered[1:] == ordered[:-1]])
