"""Messages through dense tables."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import FLUSH, NEGLIGIBLE, ZERO, exp, larger, log
from dfg.numba.support.vector import extent, fill, rescale, unscale, weighted_rows

TRUSTED = FLUSH + 60  # a scaled sum this large has lost nothing to underflow that would show


@compiled
def zeros(shape: tuple[int, ...]) -> Array:
    out = np.empty(shape)
    fill(out.ravel(), 0.0)
    return out


@compiled
def transpose(table: Array) -> Array:
    out = np.empty((table.shape[1], table.shape[0]))
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            out[j, i] = table[i, j]
    return out


@compiled
def gather_sum(values: Array, index: Array) -> Array:
    out = zeros((1, index.shape[1]))
    for k in range(index.shape[0]):
        for x in range(index.shape[1]):
            out[0, x] += values[0, index[k, x]]
    return out


@loop
def _column_in_logs(vector: Array, table: Array, j: int) -> float:
    """Values this far apart leave few terms that count."""
    peak, added = ZERO, 0.0
    for i in range(vector.size):
        peak = larger(peak, vector[i] + table[i, j])
    for i in range(vector.size):
        gap = vector[i] + table[i, j] - peak
        if gap > NEGLIGIBLE:
            added += exp(gap) if gap < 0 else 1.0
    return peak if added == 1 else peak + log(added)


@compiled
def log_matmul(vectors: Array, table: Array) -> Array:
    n, width = table.shape
    out, scratch = np.empty((len(vectors), width)), np.empty(n + width)
    scaled_table = np.empty(table.shape)
    table_peak, table_depth = extent(table.ravel())
    rescale(table.ravel(), table_peak, scaled_table.ravel())
    for t in range(len(vectors)):
        if interrupted(t * table.size, table.size):
            break
        peak, depth = extent(vectors[t])
        rescale(vectors[t], peak, scratch)
        weighted_rows(scratch, scaled_table, out[t])
        unscale(out[t], peak + table_peak)
        if depth + table_depth > -FLUSH:
            for j in range(width):
                if out[t, j] < peak + table_peak + TRUSTED:
                    out[t, j] = _column_in_logs(vectors[t], table, j)
    return out


@compiled
def expectation(vectors: Array, table: Array) -> Array:
    out = zeros((vectors.shape[0], table.shape[1]))
    for t in range(vectors.shape[0]):
        if interrupted(t * table.size, table.size):
            break
        for i in range(table.shape[0]):
            if vectors[t, i] > ZERO:
                # Even a weight that underflows must carry a -inf through.
                weight = math.exp(max(vectors[t, i], FLUSH))
                for j in range(table.shape[1]):
                    out[t, j] += weight * table[i, j]
    return out
