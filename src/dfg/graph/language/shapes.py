"""Selecting elements of rectangular and jagged arrays, without ever wrapping round."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import GraphError
from dfg.graph.language.inputs import frozen


@dataclass(frozen=True, eq=False)
class Jagged:
    """The shape of an array whose rows have their own lengths: [3, 5, 2], or nested deeper."""

    lengths: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "lengths", frozen(self.lengths))


class Cells(NamedTuple):
    """Some variables, by number."""

    ids: Array  # in the selection's shape; flat if it is jagged
    levels: tuple[Array, ...] = ()  # if jagged: for each axis, where each row's entries start

    def describe(self) -> str:
        if not self.levels:
            return f"shape {self.ids.shape}"
        return f"row lengths {np.array2string(np.diff(self.levels[-1]), separator=', ')}"

    def aligns_with(self, other: "Cells") -> bool:
        if self.levels and other.levels and not np.array_equal(self.levels[-1], other.levels[-1]):
            return False
        return self.ids.shape == other.ids.shape


def _sizes(name: str, sizes: Any) -> Array:
    array = np.asarray(sizes)
    if array.size and (array.dtype.kind not in "iu" or array.min() < 1):
        raise GraphError("size", f"The sizes of {name} must be positive integers; got {sizes}.")
    return array.astype(np.int64)


def starts_of(lengths: Any) -> Array:
    """Where each row starts if they lie end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def rectangle(name: str, shape: Any) -> tuple[int, ...]:
    return tuple(_sizes(name, shape).reshape(-1).tolist())


def jagged(name: str, lengths: Any) -> tuple[tuple[int], tuple[Array, ...]]:
    """The flat shape, and the levels of `Cells`."""
    levels, rows = [], [lengths]
    while any(map(np.iterable, rows)):
        if not all(map(np.iterable, rows)):
            raise GraphError(
                "size", f"The row lengths of {name} must be integers, all equally deep."
            )
        levels.append(starts_of(_sizes(name, [len(row) for row in rows])))
        rows = [entry for row in rows for entry in row]
    count = int(_sizes(name, rows).sum(dtype=float))  # a float cannot wrap round
    levels.append(starts_of(rows))
    return (count,), tuple(levels) if len(levels) > 1 else ()


def flat_place(shape: tuple[int, ...], key: Any) -> int | None:
    """Where one element of a rectangle lies, if the key is an integer in range for each axis."""
    place, parts = 0, key if type(key) is tuple else (key,)
    if len(parts) != len(shape):
        return None
    for index, size in zip(parts, shape, strict=True):
        if type(index) not in (int, np.int64) or not -size <= index < size:
            return None
        place = place * size + int(index) % size
    return place


def _checked(name: str, index: Any, size: Any) -> Array:
    """An integer may count from the end. An array of them may not: that hides a missing guard."""
    array = np.asarray(index)
    if array.size and array.dtype.kind not in "iu":
        raise GraphError("index_range", f"{name} takes whole numbers as indices; got {index!r}.")
    array, least = array.astype(np.int64), -size if array.ndim == 0 else 0
    outside = (array < least) | (array >= size)
    if outside.any():
        value, length = (np.broadcast_to(a, outside.shape)[outside][0] for a in (array, size))
        raise GraphError(
            "index_range",
            f"Index {value} of {name} is outside 0 to {length - 1}. Index arrays never wrap round; "
            "pair aligned slices, such as x[1:] with x[:-1].",
        )
    return array % size


def _is_mask(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.dtype == bool


def _n_axes(part: Any) -> int:
    """How many of the array's axes one part of a key stands for."""
    if part is None or part is ...:
        return 0
    return part.ndim if _is_mask(part) else 1


def select(name: str, cells: Cells, key: Any) -> Cells:
    parts = list(key) if isinstance(key, tuple) else [key]
    parts = [np.asarray(p) if isinstance(p, list) else p for p in parts]
    widths = [*map(_n_axes, parts)]
    spare = (len(cells.levels) or cells.ids.ndim) - sum(widths)
    if spare < 0:
        raise GraphError("index_range", f"{name}, with {cells.describe()}, has too many indices.")
    at = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    if cells.levels:
        return _select_jagged(name, cells, parts[:at] + [slice(None)] * spare + parts[at + 1 :])
    for i, part in enumerate(parts):
        if widths[i] and not _is_mask(part) and not isinstance(part, slice):
            axis = sum(widths[:i]) + (spare if i > at else 0)
            parts[i] = _checked(name, part, cells.ids.shape[axis])
    try:
        return Cells(np.asarray(cells.ids[tuple(parts)]))
    except (IndexError, TypeError, ValueError) as error:
        raise GraphError("index_range", f"{name} cannot be indexed so: {error}.") from error


def _select_jagged(name: str, cells: Cells, parts: list[Any]) -> Cells:
    """Walk down the axes. A slice applies to each row by itself."""
    nodes: Array = np.zeros((), int)
    levels = []
    sliced = any(isinstance(part, slice) for part in parts)
    for starts, part in zip(cells.levels, parts, strict=True):
        first, lengths = starts[nodes], starts[nodes + 1] - starts[nodes]
        if isinstance(part, slice):
            kinds, kind = np.unique(lengths.ravel(), return_inverse=True)
            ranges = [range(length)[part] for length in kinds]
            begin, count = np.array([(r.start, len(r)) for r in ranges], int).reshape(-1, 2)[kind].T
            levels.append(starts_of(count))
            rank = np.arange(count.sum()) - np.repeat(levels[-1][:-1], count)
            nodes = np.repeat(first.ravel() + begin, count) + rank * (part.step or 1)
        elif part is None or (sliced and np.ndim(part)):
            raise GraphError(
                "index_range", f"{name} is jagged: use slices or index arrays, not both."
            )
        else:
            nodes = first + _checked(name, part, lengths)
    return Cells(np.asarray(cells.ids[nodes]), tuple(levels) if len(levels) > 1 else ())


def coordinates(cells: Cells, flat: Array) -> Array:
    """The indices, of shape (axes, n), of the elements at these flat places."""
    if not cells.levels:
        return np.array(np.unravel_index(flat, cells.ids.shape or 1))[: cells.ids.ndim]
    found = []
    for starts in reversed(cells.levels):
        parent = np.searchsorted(starts, flat, side="right") - 1
        found.append(flat - starts[parent])
        flat = parent
    return np.array(found[::-1])


def neighbours(name: str, cells: Cells, offset: Any) -> Array:
    """For each element, flat, the variable at its index minus `offset`, or -1 if there is none."""
    places, offset = coordinates(cells, np.arange(cells.ids.size)), np.reshape(offset, (-1, 1))
    if len(offset) != len(places) or offset.dtype.kind not in "iu":
        raise GraphError(
            "shape", f"offset needs an integer for each of {name}'s {len(places)} axes."
        )
    nodes, exists = np.zeros(cells.ids.size, int), np.ones(cells.ids.size, bool)
    for axis, index in enumerate(places - offset):
        if cells.levels:
            first, end = cells.levels[axis][nodes], cells.levels[axis][nodes + 1]
        else:
            first, end = nodes * cells.ids.shape[axis], (nodes + 1) * cells.ids.shape[axis]
        exists &= (index >= 0) & (index < end - first)
        nodes = np.where(exists, first + index, 0)
    return np.where(exists, cells.ids.ravel()[nodes], -1)
