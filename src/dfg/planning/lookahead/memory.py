"""The arrays that a search works in, which it cannot allocate itself."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.protocol.lookahead import (
    BELIEF,
    LANES,
    N_NOTES,
    OUTCOME,
    SHELF,
    Beliefs,
    Fields,
    Process,
    Scratch,
)
from dfg.schemes.lookahead.lower import Desk
from dfg.schemes.lookahead.shelves import Shelves
from dfg.schemes.lookahead.trials import Bounds
from dfg.schemes.lookahead.upper import Ceiling

VECTOR_GROWTH, POINT_GROWTH, ARCHIVE_GROWTH = 16.0, 64.0, 1e9
MOST_MADE = 60_000_000  # values that one set of shelves may add; then old columns make way
LEAST_ROOM = 200_000  # free values before each round
LINE = 8  # values in a cache line


def records(shape: Any, fields: Fields) -> Array:
    return np.zeros(shape, _record_type(fields))


@cache
def _record_type(fields: Fields) -> Any:
    return np.dtype((np.record, [*fields]))


def padded(values: Array, room: int = 0) -> Array:
    """A flat copy that starts on a cache line, then zeros: `room`, and enough to overrun."""
    out = np.zeros(values.size + room + LANES + LINE)
    out = out[-(out.ctypes.data // out.itemsize) % LINE :]
    out[: values.size].reshape(values.shape)[...] = values
    return out


def aligned(values: Array, *shape: int) -> Array:
    """A copy that starts on a cache line, in its own shape or another."""
    return padded(values)[: values.size].reshape(shape or values.shape)


def _room(n_states: int) -> int:
    return max(LEAST_ROOM, 32 * n_states)


def new_shelves(shape: tuple[int, ...], n_blocks: int, growth: float) -> Shelves:
    """Shelves that hold only some fixed columns, (stages, Z, columns), which are zero as yet."""
    (n_stages, n_states, width), size = shape, math.prod(shape)
    index = records((n_stages, n_blocks), SHELF)
    if width:
        index["origin"] = np.arange(n_stages)[:, None] * n_states * width
        index["width"] = index["count"] = width
    values = padded(np.zeros(0), size + LINE + 2 * _room(n_states))
    return Shelves(values, index, np.array([size + -size % LINE]), width, growth)


def fixed_of(shelves: Shelves, n_states: int) -> Array:
    """A view of the fixed columns."""
    shape = len(shelves.index), n_states, shelves.n_fixed
    return shelves.values[: math.prod(shape)].reshape(shape)


def new_bounds(shape: tuple[int, ...], n_fixed: int, n_blocks: int) -> Bounds:
    """Zeros, for informed values of this `shape` and `n_fixed` vectors, to be written in place."""
    flat, empty = padded(np.zeros(0), math.prod(shape)), (*shape[:2], 0)
    informed, corners = flat[: math.prod(shape)].reshape(shape), np.zeros((*shape[:2], 1))
    return Bounds(
        new_shelves((*shape[:2], n_fixed), n_blocks, VECTOR_GROWTH),
        new_shelves(empty, n_blocks, ARCHIVE_GROWTH),
        Ceiling(informed, flat, corners, new_shelves(empty, n_blocks, POINT_GROWTH)),
    )


def bounds_from(fixed: Array, informed: Array, n_blocks: int) -> Bounds:
    bounds = new_bounds(informed.shape, fixed.shape[2], n_blocks)
    fixed_of(bounds.vectors, fixed.shape[1])[...], bounds.ceiling.informed[...] = fixed, informed
    informed.max(axis=2, keepdims=True, out=bounds.ceiling.corners)
    return bounds


def copied(shelves: Shelves, room: int | None = None) -> Shelves:
    """By default with as much room as they have."""
    room = max(len(shelves.values) - shelves.n_used[0] - LANES, 0) if room is None else room
    values = padded(shelves.values[: shelves.n_used[0]], room)
    return shelves._replace(values=values, index=shelves.index.copy(), n_used=shelves.n_used.copy())


def with_room(shelves: Shelves, process: Process) -> Shelves:
    """The shelves, or a copy in a longer array if they might soon run out of it."""
    n_used, n_states = int(shelves.n_used[0]), len(process.reward)
    n_made = n_used - shelves.n_fixed * n_states * len(process.haste)
    room = min(max(_room(n_states), n_made // 2), MOST_MADE - n_made)
    if len(shelves.values) - n_used >= room:
        return shelves
    # Memory is taken only as it is written, so much room costs less than copying often.
    return copied(shelves, MOST_MADE - n_made if n_made > LEAST_ROOM else 2 * room)


def trimmed(shelves: Shelves) -> Shelves:
    return shelves._replace(values=shelves.values[: shelves.n_used[0] + LANES])


def new_beliefs(n_rows: int, n_entries: int) -> Beliefs:
    return Beliefs(records(n_rows, BELIEF), np.empty(n_entries, np.uint32), np.empty(n_entries))


def new_desk(process: Process, clock: float) -> Desk:
    n_states, n_branches = len(process.reward), process.n_outcomes + len(process.first)
    scratch = Scratch(
        np.zeros(n_states),
        np.empty(n_states, np.uint32),
        records(n_branches, OUTCOME),
        np.empty(n_branches, np.uint32),
        np.zeros(2 * LANES + 2 * n_states),
    )
    branches = new_beliefs(n_branches, len(process.sights.value) + n_states)
    return Desk(branches, branches.rows.copy(), scratch, np.array([clock]))


def tables(
    shelves: Shelves, firsts: Array, stages: slice = slice(None)
) -> Iterator[tuple[int, Array]]:
    """For each shelf that has been added to, its block and a view of its states and its notes."""
    index = shelves.index[stages]
    for stage, block in np.argwhere(index["count"] > shelves.n_fixed).tolist():
        origin, width, count, notes, _ = index[stage, block].item()
        values = shelves.values[origin + firsts[block] * width : notes + N_NOTES * width]
        yield block, values.reshape(-1, width)[:, :count]


def packed(shelves: Shelves, firsts: Array) -> Array:
    """All the `tables`, end to end."""
    return np.concatenate([np.zeros(0), *(table.ravel() for _, table in tables(shelves, firsts))])


def unpacked(empty: Shelves, firsts: Array, count: Array, values: Array) -> Shelves:
    """New shelves that hold `count` columns each, from what `packed` gave."""
    index, (stage, block) = empty.index.copy(), np.nonzero(count > empty.n_fixed)
    width, height = count[stage, block], np.diff(firsts)[block]
    sizes = width * (height + N_NOTES)
    if sizes.sum() != len(values):
        raise ValueError("the numbers of vectors do not fit their values.")
    starts = empty.n_used[0] + sizes.cumsum() - sizes
    fields = {"origin": starts - firsts[block] * width, "notes": starts + height * width}
    for name, field in (fields | {"width": width, "count": width}).items():
        index[name][stage, block] = field
    values = np.concatenate(
        [empty.values[: empty.n_used[0]], values, np.zeros(-len(values) % LINE)]
    )
    return empty._replace(values=padded(values), index=index, n_used=np.array([len(values)]))
