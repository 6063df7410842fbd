"""A model's functions as `Piece`s, which list their entries for many cases at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import entries_of
from dfg.model.factored.diagram import Diagram
from dfg.model.factored.tables import ACTION, Table
from dfg.protocol.circuits import ONE
from dfg.protocol.factored import LEAF

Columns = Mapping[int, Array]  # by slot; the slot ACTION has each case's root


class Listed(NamedTuple):
    """Each entry is worth its weight times its parameter."""

    case: Array
    value: Array
    weight: Array
    parameter: Array


class Piece(NamedTuple):
    reads: Sequence[int]
    entries: Callable[[Columns], Listed]
    is_counted: bool = False  # whether its entries are parameters
    takes_action: bool = True


def fixed(case: Array, value: Any, weight: Any) -> Listed:
    value, weight = np.broadcast_to(value, case.shape), np.broadcast_to(weight, case.shape)
    return Listed(case, value, weight, np.full(len(case), ONE))


def of_diagram(diagram: Diagram) -> Piece:
    def entries(columns: Columns) -> Listed:
        nodes = diagram.roots[columns[ACTION] % len(diagram.roots)]
        while len(inner := np.flatnonzero(diagram.slot[nodes] != LEAF)):
            slots = diagram.slot[nodes[inner]]
            for slot in np.unique(slots).tolist():
                own = inner[slots == slot]
                nodes[own] = diagram.target[diagram.start[nodes[own]] + columns[slot][own]]
        entry, case = entries_of(diagram.start, nodes)
        return fixed(case, diagram.target[entry], diagram.weight[entry])

    return Piece(diagram.reads(), entries, False, len(np.unique(diagram.roots)) > 1)


def of_counts(table: Table, cells: Array, first: int) -> Piece:
    """`cells` are the places in the flattened table that have a parameter, from `first` on."""
    *shape, width = table.numbers.shape
    start = cells.searchsorted(width * np.arange(np.prod(shape, dtype=int) + 1))

    def entries(columns: Columns) -> Listed:
        roots = columns[ACTION]
        is_blank = (roots >= len(table.controls)) & (table.blank is not None)
        row = np.zeros(len(roots), np.int64)
        for slot, size in zip(table.parents, shape, strict=True):
            row = row * size + (
                table.controls[roots * ~is_blank] if slot == ACTION else columns[slot]
            )
        (real,) = (~is_blank).nonzero()
        entry, case = entries_of(start, row[real])
        own = Listed(real[case], cells[entry] % width, np.ones(len(case)), first + entry)
        blank = fixed(is_blank.nonzero()[0], table.blank or 0, 1.0)
        return Listed(*map(np.concatenate, zip(own, blank, strict=True)))

    return Piece(
        [slot for slot in table.parents if slot != ACTION], entries, True, ACTION in table.parents
    )


def shifted(piece: Piece, by: int) -> Piece:
    """With other terms of the same entries as its parameters."""

    def entries(columns: Columns) -> Listed:
        own = piece.entries(columns)
        return own._replace(parameter=own.parameter + by)

    return piece._replace(entries=entries)


def surprisals(piece: Piece) -> Piece:
    """−p log p, in place of each probability that is fixed."""

    def entries(columns: Columns) -> Listed:
        own = piece.entries(columns)
        return own._replace(weight=-own.weight * np.log(own.weight))

    return piece._replace(entries=entries)
