"""Arithmetic on logarithms."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.intrinsics import ZERO, larger
from dfg.numba.support.vector import rescale, soft_max, total
from dfg.protocol.tables import SATURATED


@compiled
def safe_log(values: Array) -> Array:
    out = np.empty(values.shape)
    source, target = values.ravel(), out.ravel()
    for i in range(source.size):
        target[i] = math.log(source[i]) if source[i] > 0 else ZERO
    return out


@loop
def _product(a: float, b: float, power: float) -> float:
    return a + power * b if b > ZERO else ZERO


@compiled
def _combine(a: Array, b: Array, power: float) -> Array:
    """a · b^power for arrays of rank 3 that broadcast."""
    shape = (max(a.shape[0], b.shape[0]), max(a.shape[1], b.shape[1]), max(a.shape[2], b.shape[2]))
    out = np.empty(shape)
    _combine_into(a, b, power, out)
    return out


@loop
def _combine_into(a: Array, b: Array, power: float, out: Array) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            left = a[i if a.shape[0] > 1 else 0, j if a.shape[1] > 1 else 0]
            right = b[i if b.shape[0] > 1 else 0, j if b.shape[1] > 1 else 0]
            row, left_first, right_first = out[i, j], left[0], right[0]
            if left.size == right.size:
                for k in range(row.size):
                    row[k] = _product(left[k], right[k], power)
            elif right.size == 1:
                for k in range(row.size):
                    row[k] = _product(left[k], right_first, power)
            else:
                for k in range(row.size):
                    row[k] = _product(left_first, right[k], power)


@compiled
def _broadcast(a: Array, b: Array, power: float) -> Array:
    # Numba settles a test of `ndim` while compiling, so each rank has one return type.
    if a.ndim == 3:
        return _combine(a, b, power)
    return _combine(a.reshape((1, *a.shape)), b.reshape((1, *b.shape)), power)[0]


@compiled
def multiply(a: Array, b: Array) -> Array:
    return _broadcast(a, b, 1.0)


@compiled
def divide(a: Array, b: Array) -> Array:
    return _broadcast(a, b, -1.0)


@compiled
def restrict(values: Array, support: Array) -> Array:
    return _broadcast(values, support, 0.0)


@loop
def blend_into(old: Array, new: Array, damping: float, out: Array) -> None:
    for i in range(out.size):
        mixed = new[i] if damping == 1 else (1 - damping) * old[i] + damping * new[i]
        out[i] = larger(mixed, SATURATED) if mixed > ZERO else ZERO


@compiled
def blend(old: Array, new: Array, damping: float) -> Array:
    out = np.empty(new.shape)
    blend_into(old.ravel(), new.ravel(), damping, out.ravel())
    return out


@compiled
def _log_sum(values: Array) -> Array:
    n_blocks, n, width = values.shape
    out, scratch, flat = np.empty((n_blocks, width)), np.empty(n + width), values.ravel()
    for i in range(n_blocks):
        if width == 1:
            out[i, 0] = total(flat[i * n : (i + 1) * n], scratch)
        else:
            soft_max(values[i], 1.0, out[i], scratch)
    return out


@compiled
def log_sum(values: Array) -> Array:
    if values.ndim == 2:
        return _log_sum(values.reshape((*values.shape, 1))).ravel()
    return _log_sum(values)


@compiled
def normalise(values: Array) -> Array:
    sums = log_sum(values)
    return divide(values, sums.reshape((len(sums), 1, *sums.shape[1:])))


@compiled
def growth(old: Array, new: Array) -> Array:
    before, after = old.ravel(), new.ravel()
    largest = 0.0
    for i in range(after.size):
        rise = (after[i] - before[i]) / (1 + abs(after[i]))
        largest = larger(largest, rise if after[i] > before[i] else 0.0)
    return largest


@compiled
def exponentiate(values: Array) -> Array:
    out = np.empty(values.shape)
    rescale(values.ravel(), 0.0, out.ravel())
    return out
