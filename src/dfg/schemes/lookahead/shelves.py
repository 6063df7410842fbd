"""Keeping columns of numbers: one table for each stage and block, all inside one flat array."""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.lookahead import LANES, LAST_USED, N_NOTES

STALE = 0.7  # a column is stale if it was last used before this share of the work so far


class Shelves(NamedTuple):
    values: Array
    index: Array  # (stages, B) of SHELF
    n_used: Array  # (1,) how many of the values
    n_fixed: int  # every shelf starts with these columns, which have no notes until it is widened
    growth: float  # a shelf holds this times the root of the columns ever made, so it stays quick


def note_at(shelf: Any, note: int, column: int) -> int:
    return shelf.notes + note * shelf.width + column


def vacancy(shelves: Shelves, shelf: Any, first: int, last: int, clock: float) -> int:
    """A column to write: the least recently used if that is stale or the shelf is full, and else a
    new one; -1 if memory has run out. The block has the states from `first` up to `last`."""
    values, oldest, when = shelves.values, -1, 1e300
    for column in range(shelves.n_fixed, shelf.count if clock > 0 else 0):
        if values[note_at(shelf, LAST_USED, column)] < when:
            oldest, when = column, values[note_at(shelf, LAST_USED, column)]
    shelf.n_made += 1
    if when > STALE * clock and shelf.count - shelves.n_fixed < shelves.growth * shelf.n_made**0.5:
        if shelf.count == shelf.width:
            _widen(shelves, shelf, first, last)
        if shelf.count < shelf.width:
            shelf.count += 1
            return shelf.count - 1
    return oldest if clock > 0 or shelf.count == 0 else shelf.n_made % shelf.count


def _widen(shelves: Shelves, shelf: Any, first: int, last: int) -> None:
    # An odd number of cache lines, so that the rows do not all compete for the same ones.
    width, values = 16 * (shelf.width // 8) + 8 + 16 * (shelf.width % 8 > 4), shelves.values
    origin = shelves.n_used[0] - first * width
    end = origin + (last + N_NOTES) * width
    if end + LANES > len(values):
        return
    for z in range(first, last + N_NOTES * (shelf.count > shelves.n_fixed)):
        for column in range(shelf.count):
            values[origin + z * width + column] = values[shelf.origin + z * shelf.width + column]
    shelf.origin, shelf.width, shelf.notes = origin, width, origin + last * width
    shelves.n_used[0] = end
