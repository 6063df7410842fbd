"""Sums over the edge list."""

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import FLUSH, NEGLIGIBLE, ZERO, exp, larger, log
from dfg.numba.support.vector import extent, fill, rescale, unscale
from dfg.protocol.messages import Edges


@compiled
def _contract_logs(
    group: Array, a: Array, a_index: Array, b: Array, b_index: Array, out: Array
) -> None:
    terms, owners, sums = np.empty(group.size), np.empty_like(group), np.empty(out.size)
    fill(out, ZERO)
    fill(sums, 0.0)
    for e in range(group.size):
        term = terms[e] = a[a_index[e]] + b[b_index[e]]
        out[group[e]] = larger(out[group[e]], term)
    # Values this far apart leave few terms that count. Pack those, without branching.
    kept = np.uint64(0)
    for e in range(group.size):
        gap = terms[e] - out[group[e]]
        terms[kept], owners[kept] = gap, group[e]
        kept += np.uint64(gap > NEGLIGIBLE)
    for e in range(kept):
        terms[e] = exp(terms[e])
    for e in range(kept):
        sums[owners[e]] += terms[e]
    for i in range(out.size):
        out[i] += log(sums[i])


@loop
def contract(
    group: Array, a: Array, a_index: Array, b: Array, b_index: Array, out: Array, scratch: Array
) -> None:
    """out[i] = Σ a[a_index] · b[b_index] over the edges of group i; `scratch` holds a and b.

    Scaled probabilities need no exp for each edge, and serve wherever no product can underflow.
    """
    (a_peak, a_depth), (b_peak, b_depth) = extent(a), extent(b)
    if a_depth + b_depth > -FLUSH:
        _contract_logs(group, a, a_index, b, b_index, out)
        return
    scaled_b = scratch[a.size :]
    rescale(a, a_peak, scratch)
    rescale(b, b_peak, scaled_b)
    fill(out, 0.0)
    for e in range(group.size):
        out[group[e]] += scratch[a_index[e]] * scaled_b[b_index[e]]
    unscale(out, a_peak + b_peak)


@loop
def sum_rows_into(
    edges: Edges, by_kind: Array, by_target: Array, out: Array, scratch: Array
) -> None:
    kind, target = edges.kind, edges.target
    if kind.size == out.size:  # one edge in each row
        for row in range(out.size):
            out[row] = by_kind[kind[row]] + by_target[target[row]]
    else:
        contract(edges.row, by_kind, kind, by_target, target, out, scratch)


@compiled
def mean_rows_into(
    edges: Edges, by_kind: Array, by_target: Array, out: Array, scratch: Array
) -> None:
    row, target, kind, _ = edges
    totals = np.empty(out.size)
    for k in range(by_kind.size):
        # Even a weight that underflows must carry a -inf through.
        scratch[k] = exp(larger(by_kind[k], FLUSH)) if by_kind[k] > ZERO else 0.0
    fill(out, 0.0)
    fill(totals, 0.0)
    for e in range(row.size):
        weight = scratch[kind[e]]
        totals[row[e]] += weight
        out[row[e]] += weight * by_target[target[e]] if weight > 0 else 0.0
    for r in range(out.size):
        out[r] = log(totals[r]) + out[r] / totals[r] if totals[r] > 0 else ZERO


@loop
def step_of(table: Array, t: int) -> int:
    """Where to find step t in a table that may be the same at every step."""
    return t if table.shape[0] > 1 else 0


@compiled
def sum_by_row(edges: Edges, by_kind: Array, by_target: Array, n_actions: int) -> Array:
    steps, n_states = by_target.shape
    out, scratch = np.empty((steps, n_actions * n_states)), np.empty(by_kind.shape[1] + n_states)
    for t in range(steps):
        if interrupted(t * edges.row.size, edges.row.size):
            break
        sum_rows_into(edges, by_kind[step_of(by_kind, t)], by_target[t], out[t], scratch)
    return out.reshape((steps, n_actions, n_states))


@compiled
def sum_by_kind(edges: Edges, by_row: Array, by_target: Array) -> Array:
    steps, n_states = by_target.shape
    rows = by_row.reshape((steps, -1))
    out = np.empty((steps, edges.log_weights.shape[1]))
    scratch = np.empty(rows.shape[1] + n_states)
    for t in range(steps):
        if interrupted(t * edges.row.size, edges.row.size):
            break
        contract(edges.kind, rows[t], edges.row, by_target[t], edges.target, out[t], scratch)
    return out
