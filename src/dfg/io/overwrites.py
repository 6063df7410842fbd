"""A sparse table written by statements with wildcards, of which the last to cover a cell counts."""

import array
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.io.text import Source

ANY = -1


class _Pattern(NamedTuple):
    """The statements with wildcards in the same places, by their other indices."""

    axes: list[int]
    keys: Array  # ascending
    entry: Array  # the last with each key


class Overwrites:
    """Cells that no statement covers are 0."""

    def __init__(self, source: Source, name: str, shape: Sequence[int]) -> None:
        self._source, self.name, self.shape = source, name, tuple(shape)
        if math.prod(shape) >= 2**63:  # the cells could not be numbered
            source.check(0, limits.POMDP_CELLS, math.prod(shape))
        # Packed, since a file may have tens of millions of statements.
        self._indices, self._places = array.array("i"), array.array("i")
        self._values = array.array("d")
        self._n_non_zero = 0
        self.set(0, [], 0.0)

    def _count(self, at: int, n_non_zero: int) -> None:
        self._n_non_zero += n_non_zero
        if self._n_non_zero > limits.POMDP_CELLS.most:  # spares a call for each statement
            self._source.check(at, limits.POMDP_CELLS, self._n_non_zero)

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
        else:
            # Before their indices take the memory.
            self._source.check(at, limits.POMDP_CELLS, int(np.count_nonzero(block)))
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
        index, values, places = self._entries
        n_cells, found = 0, [np.zeros(0, np.int64)]
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        for axes, _, entry in self._patterns:
            entry = entry[values[entry] != 0]
            if len(entry) == 0:
                continue
            free = [axis for axis in range(len(strides)) if axis not in axes]
            n_cells += len(entry) * math.prod(self.shape[axis] for axis in free)
            self._source.check(int(places[entry].max()), limits.POMDP_CELLS, n_cells)
            keys = strides @ index[:, entry].clip(0)
            for axis in free:
                keys = np.add.outer(keys, strides[axis] * np.arange(self.shape[axis])).ravel()
            found.append(keys)
        keys = np.sort(np.concatenate(found))
        cells = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)
        values, places = self.at(cells)
        return [cell[values != 0] for cell in cells], values[values != 0], places[values != 0]
