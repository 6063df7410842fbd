"""The exact posterior of a linear Gaussian model, by sparse QR factorisation."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled
from dfg.numba.support.interrupts import interrupted
from dfg.protocol.graphs import SparseRows


@compiled
def triangularise(
    pattern: SparseRows, rows: SparseRows, values: Array, targets: Array
) -> tuple[Array, Array, Array]:
    n = pattern.start.size - 1
    r, d, row, residuals = np.zeros(pattern.column.size), np.zeros(n), np.zeros(n), targets.copy()
    done = work = 0
    for i in range(targets.size):
        if interrupted(done, work):
            break
        done, work = done + work, 0
        for at in range(rows.start[i], rows.start[i + 1]):
            row[rows.column[at]] = values[at]
        k = np.int64(rows.column[rows.start[i]])
        while k >= 0:
            span = slice(pattern.start[k], pattern.start[k + 1])
            columns, own = pattern.column[span], r[span]
            work += own.size
            length = math.hypot(own[0], row[k])
            cos, sin = own[0] / length, row[k] / length
            own[0], row[k] = length, 0.0
            d[k], residuals[i] = cos * d[k] + sin * residuals[i], cos * residuals[i] - sin * d[k]
            for j in range(1, own.size):
                kept, passing = own[j], row[columns[j]]
                own[j], row[columns[j]] = cos * kept + sin * passing, cos * passing - sin * kept
            k = np.int64(-1)
            for j in range(1, own.size):
                if row[columns[j]] != 0:
                    k = np.int64(columns[j])
                    break
    return r, d, residuals


@compiled
def moments(pattern: SparseRows, r: Array, d: Array) -> tuple[Array, Array]:
    start, column = pattern
    mean, variance, covariance = np.empty(d.size), np.empty(d.size), np.empty(r.size)
    slopes, products = np.zeros(d.size), np.zeros(d.size)
    work = (r.size // max(d.size, 1)) ** 2  # for a row of average length
    for k in range(d.size - 1, -1, -1):
        if interrupted(k * work, work):
            break
        first, end = start[k], start[k + 1]
        mean[k], spread = d[k] / r[first], 1 / r[first] ** 2
        for at in range(first + 1, end):
            slopes[column[at]], products[column[at]] = -r[at] / r[first], 0.0
        # The covariance is symmetric, and stored above its diagonal only.
        for at in range(first + 1, end):
            i = column[at]
            columns, known = column[start[i] : start[i + 1]], covariance[start[i] : start[i + 1]]
            slope, along = slopes[i], slopes[i] * known[0]
            for j in range(1, columns.size):
                along += slopes[columns[j]] * known[j]
                products[columns[j]] += slope * known[j]
            covariance[at] = products[i] + along
            mean[k] += slope * mean[i]
            spread += slope * covariance[at]
        for at in range(first + 1, end):
            slopes[column[at]] = 0.0
        variance[k] = covariance[first] = spread
    return mean, variance
