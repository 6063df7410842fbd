"""`core.indexing`, compiled."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled

SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


@compiled
def integers(length: int, value: int) -> Array:
    out = np.empty(length, np.int64)
    for i in range(length):
        out[i] = value
    return out


@compiled
def positions(values: Array, above: float) -> Array:
    out, count = np.empty(len(values), np.int64), 0
    for i in range(len(values)):
        out[count] = i
        count += values[i] > above
    return out[:count]


@compiled
def picked(values: Array, index: Array) -> Array:
    out = np.empty(len(index), values.dtype)
    for i in range(len(index)):
        out[i] = values[np.uint64(index[i])]
    return out


@compiled
def pairs(n_left: int, n_right: int) -> tuple[Array, Array]:
    left, right = np.empty(n_left * n_right, np.int64), np.empty(n_left * n_right, np.int64)
    for i in range(n_left):
        for j in range(n_right):
            left[i * n_right + j], right[i * n_right + j] = i, j
    return left, right


@compiled
def stacked(upper: Array, rows: Array, columns: Array, lower: Array, lower_columns: Array) -> Array:
    out = np.empty((len(rows) + len(lower), len(columns)), np.int32)
    for r in range(len(rows)):
        row = np.uint64(rows[r])
        for i in range(len(columns)):
            out[r, i] = upper[row, np.uint64(columns[i])]
    for r in range(len(lower)):
        for i in range(len(columns)):
            out[len(rows) + r, i] = lower[r, np.uint64(lower_columns[i])]
    return out


@compiled
def grouped(values: Array, rows: Array) -> tuple[Array, Array]:
    n = values.shape[1]
    group, first = integers(n, 0), np.empty(n, np.int64)
    if len(rows) == len(values):
        for i in range(n):
            group[i] = first[i] = i
        return group, first
    # A column's digits make one number, or, past 63 bits, a hash that must be confirmed.
    keys, span = integers(n, 0), 1.0
    for row in rows:
        largest = 0
        for i in range(n):
            largest = max(largest, values[row, i])
        span *= (largest + 1) | 1
        for i in range(n):
            keys[i] = keys[i] * ((largest + 1) | 1) + values[row, i]
    bits = 1
    while 1 << bits < 2 * n:
        bits += 1
    table, count = integers(1 << bits, -1), 0
    for i in range(n):
        place = np.int64(np.uint64(keys[i]) * SCATTER >> np.uint64(64 - bits))
        while table[place] >= 0:
            other = first[table[place]]
            is_same = keys[other] == keys[i]
            if is_same and span > 2.0**63:
                for row in rows:
                    is_same &= values[row, other] == values[row, i]
            if is_same:
                break
            place = (place + 1) & (len(table) - 1)
        if table[place] < 0:
            table[place], first[count] = count, i
            count += 1
        group[i] = table[place]
    return group, first[:count]


@compiled
def joined(pieces: list[Any]) -> Array:
    length = 0
    for piece in pieces:
        length += len(piece)
    out, length = np.empty(length, pieces[0].dtype), 0
    for piece in pieces:
        for i in range(len(piece)):
            out[np.uint64(length + i)] = piece[i]
        length += len(piece)
    return out
