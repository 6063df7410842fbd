"""The exact posterior of a linear Gaussian model, by sparse QR factorisation.

The model is exp(-|A x - b|² / 2). Factorising A rather than AᵀA keeps twice the digits. `pattern`
lists the columns of each row of R, the diagonal first, and includes all fill.
"""

import numpy as np

from dfg.core import Array
from dfg.protocol.graphs import SparseRows


def _span(rows: SparseRows, row: int) -> slice:
    return slice(rows.start[row], rows.start[row + 1])


def triangularise(
    pattern: SparseRows, rows: SparseRows, values: Array, targets: Array
) -> tuple[Array, Array, Array]:
    """Rotate the rows of A, in order, into R: its values, Qᵀb, and each row's leftover residual."""
    n = len(pattern.start) - 1
    r, d, residuals = np.zeros(len(pattern.column)), np.zeros(n), targets.copy()
    for i in range(len(targets)):
        row = np.zeros(n)
        row[rows.column[_span(rows, i)]] = values[_span(rows, i)]
        while row.any():
            k = int(np.flatnonzero(row)[0])
            span = _span(pattern, k)
            columns, pivot = pattern.column[span], r[span][0]
            rotation = np.array([[pivot, row[k]], [-row[k], pivot]]) / np.hypot(pivot, row[k])
            r[span], row[columns] = rotation @ [r[span], row[columns]]
            d[k], residuals[i] = rotation @ [d[k], residuals[i]]
            row[k] = 0
    return r, d, residuals


def moments(pattern: SparseRows, r: Array, d: Array) -> tuple[Array, Array]:
    """The mean R⁻¹d, and the diagonal of the covariance (RᵀR)⁻¹, by Takahashi's recursion."""
    mean = np.zeros(len(d))
    covariance: dict[tuple[int, int], float] = {}
    for k in reversed(range(len(d))):
        (_, *later), (pivot, *rest) = pattern.column[_span(pattern, k)], r[_span(pattern, k)]
        slopes = -np.array(rest) / pivot
        mean[k] = d[k] / pivot + slopes @ mean[later]
        for j in later:
            covariance[k, j] = covariance[j, k] = slopes @ [covariance[i, j] for i in later]
        covariance[k, k] = 1 / pivot**2 + slopes @ [covariance[k, j] for j in later]
    return mean, np.array([covariance[k, k] for k in range(len(d))])
