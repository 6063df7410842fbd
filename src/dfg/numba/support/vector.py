"""The flat loops that the kernels share. Each writes into arrays that it is given."""

import math

from dfg.core import Array
from dfg.numba.support.compiler import loop
from dfg.numba.support.intrinsics import ZERO, exp, larger, log
from dfg.numba.support.tiles import tile_1, tile_8, tile_32


@loop
def weighted_rows(weights: Array, table: Array, out: Array) -> None:
    """out = weights @ table. A last tile overlaps the one before it, rather than run over."""
    width = out.size
    for column in range(0, width - 31, 32):
        tile_32(weights, table, out, column)
    for column in range(width - width % 32, width, 8 if width >= 8 else 1):
        if width >= 8:
            tile_8(weights, table, out, min(column, width - 8))
        else:
            tile_1(weights, table, out, column)


@loop
def fill(values: Array, value: float) -> None:
    for i in range(values.size):
        values[i] = value


@loop
def top(values: Array) -> float:
    best = ZERO
    for i in range(values.size):
        best = larger(best, values[i])
    return best


@loop
def extent(values: Array) -> tuple[float, float]:
    """The maximum, and how far below it the least non-zero lies."""
    peak = depth = ZERO
    for i in range(values.size):
        peak = larger(peak, values[i])
        depth = larger(depth, -values[i] if values[i] > ZERO else ZERO)
    return peak, peak + depth


@loop
def rescale(values: Array, peak: float, scaled: Array) -> None:
    for i in range(values.size):
        scaled[i] = exp(values[i] - peak)


@loop
def unscale(sums: Array, peak: float) -> None:
    for i in range(sums.size):
        sums[i] = log(sums[i]) + peak


@loop
def shift(values: Array, log_factor: float) -> None:
    """Divide in place by a factor, unless that is zero."""
    if log_factor > ZERO:
        for i in range(values.size):
            values[i] -= log_factor


@loop
def soft_max(values: Array, sharpness: float, out: Array, sums: Array) -> None:
    """out[j] = (Σ_i values[i, j]^sharpness)^(1/sharpness); infinite sharpness gives the max."""
    n, width = values.shape
    fill(out, ZERO)
    for i in range(n):
        for j in range(width):
            out[j] = larger(out[j], values[i, j])
    if sharpness < math.inf:
        fill(sums[:width], 0.0)
        for i in range(n):
            for j in range(width):
                sums[j] += exp(sharpness * (values[i, j] - out[j]))
        softness = 1 / sharpness
        for j in range(width):
            out[j] += softness * log(sums[j])


@loop
def total(values: Array, scratch: Array) -> float:
    """The log of the sum."""
    peak = top(values)
    rescale(values, peak, scratch)
    added = 0.0
    for i in range(values.size):
        added += scratch[i]
    return log(added) + peak
