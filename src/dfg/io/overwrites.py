"""A sparse table written by statements with wildcards, of which the last to cover a cell counts."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfg.errors import FileFormatError
from dfg.io.text import Source
from dfg.records import Array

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
            raise self.too_large(1)
        self._singles: list[tuple[float, ...]] = [(*[ANY] * len(shape), 0.0, 1)]
        self._blocks: list[Array] = []
        self._n_entries = 0

    def too_large(self, line: int) -> FileFormatError:
        return self._source.error(line, f"{self.name} passes the limit of {MOST_CELLS:,} entries.")

    def set(self, line: int, index: Sequence[int], value: float) -> None:
        self._singles.append((*index, value, line))

    def set_block(self, line: int, at: list[int], cells: Sequence[Array], values: Array) -> None:
        """Replace a row or a matrix by its non-zero cells."""
        self._n_entries += len(values)
        if self._n_entries > MOST_CELLS:
            raise self.too_large(line)
        self.set(line, at + [ANY] * len(cells), 0.0)
        block = np.stack(np.broadcast_arrays(*at, *cells, values, line), axis=1)
        self._blocks += [np.array(self._singles), block]
        self._singles = []

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        """The indices, values and lines, in the order written."""
        last = np.reshape(self._singles, (-1, len(self.shape) + 2))
        entries = np.concatenate([*self._blocks, last])
        return entries[:, :-2].T.astype(np.int64), entries[:, -2], entries[:, -1]

    def _key(self, index: Sequence[Array], axes: list[int]) -> Array:
        key = np.zeros(len(index[0]), np.int64)
        for axis in axes:
            key = key * self.shape[axis] + index[axis]
        return key

    @cached_property
    def _patterns(self) -> list[_Pattern]:
        index, patterns = self._entries[0], []
        code = 2 ** np.arange(len(index)) @ (index != ANY)
        for kind in np.flatnonzero(np.bincount(code)):
            axes = [axis for axis in range(len(index)) if kind >> axis & 1]
            latest_first = np.flatnonzero(code == kind)[::-1]
            keys, first = np.unique(self._key(index[:, latest_first], axes), return_index=True)
            patterns.append(_Pattern(axes, keys, latest_first[first]))
        return patterns

    def depends_on(self, axis: int) -> bool:
        return any(axis in pattern.axes for pattern in self._patterns)

    def at(self, cells: Sequence[Array]) -> tuple[Array, Array]:
        """The values of some cells, and the lines that gave them."""
        latest = np.zeros(len(cells[0]), np.int64)
        for axes, keys, entry in self._patterns:
            wanted = self._key(cells, axes)
            place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            latest = np.maximum(latest, np.where(keys[place] == wanted, entry[place], 0))
        return self._entries[1][latest], self._entries[2][latest]

    def non_zeros(self) -> tuple[list[Array], Array, Array]:
        """The cells that end up non-zero, with their values and lines."""
        (index, values, lines), n_cells, found = self._entries, 0, []
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        for axes, _, entry in self._patterns:
            entry = entry[values[entry] != 0]
            free = [axis for axis in range(len(strides)) if axis not in axes]
            n_cells += len(entry) * math.prod(self.shape[axis] for axis in free)
            if n_cells > MOST_CELLS:
                raise self.too_large(int(lines[entry].max()))
            keys = strides @ index[:, entry].clip(0)
            for axis in free * bool(len(entry)):
                keys = np.add.outer(keys, strides[axis] * np.arange(self.shape[axis])).ravel()
            found.append(keys)
        keys = np.sort(np.concatenate(found))
        cells = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)
        values, lines = self.at(cells)
        return [cell[values != 0] for cell in cells], values[values != 0], lines[values != 0]
