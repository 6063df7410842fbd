"""A sparse table written by statements with wildcards, of which the last to cover a cell counts."""

import array
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import FileFormatError
from dfg.io.text import Source

ANY = -1
MOST_CELLS = 10_000_000  # that are not zero, in one table


class _Pattern(NamedTuple):
    """The statements with wildcards in the same places, by their other indices."""

    axes: list[int]
    keys: Array  # ascending
    entry: Array  # the last with each key


class Overwrites:
    """Cells that no statement covers are 0."""

    def __init__(self, source: Source, name: str, shape: Sequence[int]) -> None:
        self._source, self.name, self.shape = source, name, tuple(shape)
        if math.prod(shape) >= 2**63:
            raise self.too_large(0)
        # Packed, since a file may have tens of millions of statements.
        self._indices, self._places = array.array("i"), array.array("i")
        self._values = array.array("d")
        self._n_non_zero = 0
        self.set(0, [], 0.0)

    def too_large(self, at: int) -> FileFormatError:
        return self._source.error(at, f"{self.name} passes the limit of {MOST_CELLS:,} entries.")

    def _count(self, at: int, n_non_zero: int) -> None:
        self._n_non_zero += n_non_zero
        if self._n_non_zero > MOST_CELLS:
            raise self.too_large(at)

    def set(self, at: int, index: list[int], value: float) -> None:
        """Give one value to all the cells whose indices start so."""
        if value:
            self._count(at, 1)
        self._indices.fromlist(index + [ANY] * (len(self.shape) - len(index)))
        self._values.append(value)
        self._places.append(at)

    def set_block(self, at: int, index: list[int], block: Array) -> None:
        """Replace a number, a row or a matrix."""
        if block.ndim == 0:
            self.set(at, index, float(block))
        elif np.count_nonzero(block) > MOST_CELLS:  # before their indices take the memory
            raise self.too_large(at)
        else:
            cells = np.nonzero(block)
            self.set_cells(at, index, cells, block[cells])

    def set_cells(self, at: int, index: list[int], cells: Sequence[Array], values: Array) -> None:
        """Replace a row or a matrix by its non-zero cells."""
        self._count(at, len(values))
        self.set(at, index, 0.0)
        indices = np.full((len(values), len(self.shape)), ANY, np.intc)
        for axis, column in enumerate([*index, *cells]):
            indices[:, axis] = column
        self._indices.frombytes(indices.tobytes())
        self._values.frombytes(values.tobytes())
        self._places.extend(array.array("i", [at]) * len(values))

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        """The indices, values and places in the file, in the order written."""
        indices = np.asarray(self._indices).reshape(-1, len(self.shape))
        return indices.T, np.asarray(self._values), np.asarray(self._places)

    def _key(self, index: Sequence[Array], axes: list[int]) -> Array:
        key = np.zeros(len(index[0]), np.int64)
        for axis in axes:
            key = key * self.shape[axis] + index[axis]
        return key

    @cached_property
    def _patterns(self) -> list[_Pattern]:
        index, patterns = self._entries[0], []
        code = np.packbits(index != ANY, axis=0, bitorder="little")[0]
        for kind in np.flatnonzero(np.bincount(code)):
            axes = [axis for axis in range(len(index)) if kind >> axis & 1]
            latest_first = np.flatnonzero(code == kind)[::-1]
            keys, first = np.unique(self._key(index[:, latest_first], axes), return_index=True)
            patterns.append(_Pattern(axes, keys, latest_first[first]))
        return patterns

    def depends_on(self, axis: int) -> bool:
        return any(axis in pattern.axes for pattern in self._patterns)

    def at(self, cells: Sequence[Array]) -> tuple[Array, Array]:
        """The values of some cells, and the places that gave them."""
        latest = np.zeros(len(cells[0]), np.int64)
        for axes, keys, entry in self._patterns:
            wanted = self._key(cells, axes)
            place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            latest = np.maximum(latest, np.where(keys[place] == wanted, entry[place], 0))
        return self._entries[1][latest], self._entries[2][latest]

    def non_zeros(self) -> tuple[list[Array], Array, Array]:
        """The cells that end up non-zero, with their values and places."""
        (index, values, places), n_cells, found = self._entries, 0, []
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        for axes, _, entry in self._patterns:
            entry = entry[values[entry] != 0]
            free = [axis for axis in range(len(strides)) if axis not in axes]
            n_cells += len(entry) * math.prod(self.shape[axis] for axis in free)
            if n_cells > MOST_CELLS:
                raise self.too_large(int(places[entry].max()))
            keys = strides @ index[:, entry].clip(0)
            for axis in free * bool(len(entry)):
                keys = np.add.outer(keys, strides[axis] * np.arange(self.shape[axis])).ravel()
            found.append(keys)
        keys = np.sort(np.concatenate(found))
        cells = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)
        values, places = self.at(cells)
        return [cell[values != 0] for cell in cells], values[values != 0], places[values != 0]
