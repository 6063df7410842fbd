"""Exact means, variances and log Z of exp(-|A x - b|² / 2)."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.graph.engines import ordering
from dfg.graph.engines.answer import Answer, Strategy
from dfg.graph.language.shapes import starts_of
from dfg.protocol import Backend
from dfg.protocol.graphs import SparseRows

AFFORDABLE = 1e10  # the sum of the squared widths of R's rows: about half a minute's work
NARROW = 100  # a mean squared width that is not worth a search for a better order
BYTES_PER_ENTRY = 48  # of R: its pattern while that is built, its values and the covariance


def scopes_by_arity(matrix: Any) -> list[tuple[Array, Array]]:
    """For each number of variables in a row: those rows, and their entries' places (arity, F)."""
    arity = np.diff(matrix.indptr)
    rows = [np.flatnonzero(arity == k) for k in np.flatnonzero(np.bincount(arity))]
    return [(r, matrix.indptr[r] + np.arange(arity[r[0]])[:, None]) for r in rows]


def _envelope(first: Array) -> Any:
    """The pattern in which each column is filled from the first row that meets it."""
    from scipy.sparse import csc_array

    heights = np.arange(len(first)) - first + 1
    starts = starts_of(heights)
    rows = np.arange(starts[-1]) - np.repeat(starts[:-1] - first, heights)
    return csc_array((np.ones(len(rows), bool), rows, starts), shape=(len(first),) * 2).tocsr()


def _order_and_pattern(matrix: Any, strategy: Strategy, forwards: bool) -> tuple[Array, Any] | None:
    """Children before their parents where that costs no more, since a prior is then exact."""
    from scipy.sparse import eye_array, triu

    n = matrix.shape[1]
    scopes = [matrix.indices[places] for _, places in scopes_by_arity(matrix)]

    def candidate(order: Array) -> tuple[float, float, Array, Array]:
        first = ordering.first_needed(scopes, order)
        widths = 1 + ordering.frontier(first, np.ones(n))
        return widths @ widths, widths.sum(), order, first

    declared = np.arange(n)[::-1] if forwards else np.arange(n)
    best = candidate(declared)
    if best[0] > NARROW * n:
        links = ordering.adjacency(scopes, n)
        narrow = ordering.narrow_order(links)
        if ordering.is_forest(links):
            return narrow, triu(links[narrow][:, narrow] + eye_array(n, dtype=bool), format="csr")
        best = min(best, candidate(narrow), candidate(declared[::-1]), key=lambda c: c[0])
    work, entries, order, first = best
    if entries * BYTES_PER_ENTRY > strategy.max_memory:
        strategy.refuse_if_exact(np.log2(entries * BYTES_PER_ENTRY))
        return None
    return (order, _envelope(first)) if work <= AFFORDABLE or strategy.method == "exact" else None


def _rows(matrix: Any) -> SparseRows:
    matrix.sort_indices()
    return SparseRows(matrix.indptr.astype(np.int64), as_index(matrix.indices))


def solve(
    backend: Backend, matrix: Any, targets: Array, strategy: Strategy, forwards: bool
) -> Answer | None:
    found = _order_and_pattern(matrix, strategy, forwards)
    if found is None:
        return None
    order, pattern = found[0], _rows(found[1])
    matrix = matrix[:, order].sorted_indices()
    # In order of their first columns, rows are used up after a few rotations.
    by_column = np.argsort(matrix.indices[matrix.indptr[:-1]], kind="stable")
    matrix = matrix[by_column]
    r, d, residuals = backend.triangularise(pattern, _rows(matrix), matrix.data, targets[by_column])
    moments = np.empty((2, len(order)))
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports it
        moments[:, order] = backend.moments(pattern, r, d)
    pivots = np.asarray(r, np.float64)[pattern.start[:-1]]
    residuals = np.asarray(residuals, np.float64)
    log_z = (len(order) * np.log(2 * np.pi) - residuals @ residuals) / 2 - np.log(pivots).sum()
    return Answer(moments, float(log_z), "sparse QR")
