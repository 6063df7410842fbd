"""Belief propagation through a group of discrete factors, with the factors across vector lanes."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.logspace import blend_into
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import FLUSH, ZERO, exp, larger, log
from dfg.numba.support.vector import extent, fill, soft_max, weighted_rows
from dfg.protocol.graphs import FactorGroup

LANES = 256  # factors in a block
BLOCK_TERMS = 1 << 16  # table entries × factors in a block, so that it stays in the cache


@loop
def _cavities(
    group: FactorGroup, beliefs: Array, old: Array, first: int, cavity: Array, peaks: Array
) -> float:
    """Each belief over its old message, scaled by `peaks`. Returns the least non-zero."""
    depth = 0.0
    for slot in range(group.shape.size):
        positions, peak = group.position[slot, first:], peaks[slot]
        fill(peak, ZERO)
        for value in range(group.shape[slot]):
            row, message, shifted = cavity[slot, value], old[slot, value, first:], beliefs[value:]
            for f in range(row.size):
                row[f] = shifted[positions[f]]
            for f in range(row.size):
                row[f] = row[f] - message[f] if message[f] > ZERO else ZERO
                peak[f] = larger(peak[f], row[f])
        for value in range(group.shape[slot]):
            row = cavity[slot, value]
            for f in range(row.size):
                row[f] = row[f] - peak[f] if row[f] > ZERO else ZERO
                depth = larger(depth, -row[f] if row[f] > ZERO else 0.0)
    return depth


@loop
def _pair_sums(shape: Array, tables: Array, cavity: Array, new: Array) -> None:
    """Both messages of factors that share a table, given scaled and with its transpose."""
    for slot in range(2):
        for value in range(shape[slot]):
            row = cavity[slot, value]
            for f in range(row.size):
                row[f] = exp(row[f])
    for slot in range(2):
        other = cavity[1 - slot][: shape[1 - slot]]
        for value in range(shape[slot]):
            row = new[slot, value]
            weighted_rows(tables[slot, value], other, row)
            for f in range(row.size):
                row[f] = log(row[f])


@compiled
def _log_sums(group: FactorGroup, first: int, cavity: Array, maximise: bool, new: Array) -> None:
    tables, shape, _ = group
    n_entries, width = len(tables), cavity.shape[2]
    joint, scratch = np.empty((n_entries, width)), np.empty(width)
    for entry in range(n_entries):
        for f in range(width):
            joint[entry, f] = tables[entry, first + f if tables.shape[1] > 1 else 0]
        rest = entry
        for slot in range(shape.size - 1, -1, -1):
            row = cavity[slot, rest % shape[slot]]
            rest //= shape[slot]
            for f in range(width):
                joint[entry, f] += row[f]
    after = n_entries
    for slot in range(shape.size):
        after //= shape[slot]
        terms = np.empty((n_entries // shape[slot], width))
        for value in range(shape[slot]):
            for term in range(len(terms)):
                source = joint[(term // after * shape[slot] + value) * after + term % after]
                for f in range(width):
                    terms[term, f] = source[f]
            row, own = new[slot, value], cavity[slot, value]
            soft_max(terms, math.inf if maximise else 1.0, row, scratch)
            for f in range(width):
                row[f] = row[f] - own[f] if own[f] > ZERO else ZERO


@loop
def _finish(
    shape: Array, old: Array, first: int, damping: float, new: Array, out: Array, scales: Array
) -> None:
    """Damp `new`, which lacks the factors in `scales`, and scale it to a maximum of 1."""
    width = new.shape[2]
    for slot in range(shape.size):
        scale = scales[slot, first : first + width]
        for value in range(shape[slot]):
            row = new[slot, value]
            for f in range(width):
                row[f] += scale[f]
            blend_into(old[slot, value, first:], row, damping, row)
        soft_max(new[slot, : shape[slot]], math.inf, scale, scale)
        for value in range(out.shape[1]):
            row, target = new[slot, value], out[slot, value, first:]
            for f in range(width):
                target[f] = row[f] - scale[f] if (value < shape[slot]) & (row[f] > ZERO) else ZERO


@compiled
def factor_messages(
    group: FactorGroup, beliefs: Array, old: Array, damping: float, maximise: bool
) -> tuple[Array, Array]:
    tables, shape, _ = group
    arity, size, n_factors = old.shape
    out, scales = np.empty(old.shape), np.empty((arity, n_factors))
    table_peak, table_depth = 0.0, math.inf
    shared_pair = arity == 2 and tables.shape[1] == 1 and not maximise
    scaled = np.empty((2, size, size) if shared_pair else (0, 0, 0))
    if shared_pair:
        table_peak, table_depth = extent(tables.ravel())
        for i in range(shape[0]):
            for j in range(shape[1]):
                scaled[0, i, j] = scaled[1, j, i] = exp(tables[i * shape[1] + j, 0] - table_peak)
    lanes = max(1, min(LANES, BLOCK_TERMS // len(tables)))
    for first in range(0, n_factors, lanes):
        if interrupted(first * len(tables), lanes * len(tables)):
            break
        width = min(lanes, n_factors - first)
        cavity, new = np.empty((arity, size, width)), np.empty((arity, size, width))
        peaks, taken_out = np.empty((arity, width)), 0.0
        if _cavities(group, beliefs, old, first, cavity, peaks) + table_depth <= -FLUSH:
            _pair_sums(shape, scaled, cavity, new)
            taken_out = table_peak
        else:
            _log_sums(group, first, cavity, maximise, new)
        for slot in range(arity):
            scale = scales[slot, first : first + width]
            fill(scale, taken_out)
            for other in range(arity):
                if other != slot:
                    for f in range(width):
                        scale[f] += peaks[other, f]
        _finish(shape, old, first, damping, new, out, scales)
    return out, scales


@compiled
def add_messages(group: FactorGroup, beliefs: Array, messages: Array) -> Array:
    out = np.empty(beliefs.size)
    for i in range(out.size):
        out[i] = beliefs[i]
    for slot in range(group.shape.size):
        positions = group.position[slot]
        for value in range(group.shape[slot]):
            shifted, row = out[value:], messages[slot, value]
            for f in range(positions.size):
                shifted[positions[f]] += row[f]
    return out
