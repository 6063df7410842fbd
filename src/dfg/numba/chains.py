"""Exact inference on a chain of discrete variables."""

import math

import numpy as np

from dfg.graph_records import Chain
from dfg.numba.compiler import compiled, loop, unrolled
from dfg.numba.intrinsics import ZERO, exp, larger, log
from dfg.numba.vector import extent, fill, shift, soft_max, top, total, weighted_rows
from dfg.records import Array

# A product of three scaled values above this is still a normal number.
LOG_SAFE = -200.0
SAFE = math.exp(LOG_SAFE)


@unrolled
def _advance(n: int, known: Array, seen: Array, table: Array, out: Array, weights: Array) -> float:
    """out = (known · seen) @ table, over the sum of known · seen, which is returned."""
    mass = 0.0
    for i in range(n):
        mass += known[i] * seen[i]
    inverse = 1 / mass if mass > 0 else 0.0
    if n > 4:
        for i in range(n):
            weights[i] = known[i] * seen[i] * inverse
        weighted_rows(weights, table, out)
        return mass
    for j in range(n):
        added = 0.0
        for i in range(n):
            added += known[i] * seen[i] * table[i, j]
        out[j] = added * inverse
    return mass


@unrolled
def _scaled_passes(
    n: int,
    chain: Chain,
    scaled: Array,
    work: Array,
    seen: Array,
    flat_seen: Array,
    logs: Array,
    weights: Array,
) -> bool:
    """Both passes in one loop, so that each hides the other's latency. `seen` ends as the answer.

    Returns whether any value came near to underflowing.
    """
    unary, table_of, last, faint = chain.unary, chain.table_of, len(seen) - 1, False
    ahead, behind, masses, peaks = work[0], work[1], logs[0], logs[1]
    for t in range(last + 1):
        peak = ZERO
        for i in range(n):
            peak = larger(peak, unary[t, i])
        peaks[t] = peak
        for i in range(n):
            seen[t, i] = unary[t, i] - peak
    faint |= _exponentiate(flat_seen)
    fill(ahead[0], 1.0)
    fill(behind[last], 1.0)
    for t in range(last):
        s = last - t
        masses[t] = _advance(n, ahead[t], seen[t], scaled[0, table_of[t]], ahead[t + 1], weights)
        _advance(n, behind[s], seen[s], scaled[1, table_of[s - 1]], behind[s - 1], weights)
    for t in range(last + 1):
        mass = 0.0
        for i in range(n):
            before, after = ahead[t, i], behind[t, i]
            faint |= ((before > 0) & (before < SAFE)) | ((after > 0) & (after < SAFE))
            seen[t, i] *= before * after
            mass += seen[t, i]
        inverse = 1 / mass if mass > 0 else 0.0
        for i in range(n):
            seen[t, i] *= inverse
    masses[last] = mass
    return faint


@loop
def _exponentiate(values: Array) -> bool:
    """exp in place; whether any non-zero came out below `SAFE`."""
    faint = False
    for i in range(values.size):
        faint |= (values[i] > ZERO) & (values[i] < LOG_SAFE)
        values[i] = exp(values[i])
    return faint


@compiled
def _smooth_in_logs(chain: Chain) -> tuple[Array, Array]:
    unary, tables, table_of = chain
    steps, n = unary.shape
    out, log_scales, terms = unary.copy(), np.empty(steps), np.empty((n, n))
    message, scratch = np.empty(n), np.empty(n)
    for t in range(steps):
        if t > 0:
            for i in range(n):
                for j in range(n):
                    terms[i, j] = out[t - 1, i] + tables[table_of[t - 1], i, j] + unary[t, j]
            soft_max(terms, 1.0, out[t], scratch)
        log_scales[t] = total(out[t], scratch)
        shift(out[t], log_scales[t])
    fill(message, 0.0)
    for t in range(steps - 1, -1, -1):
        if t < steps - 1:
            for j in range(n):
                for i in range(n):
                    terms[j, i] = tables[table_of[t], i, j] + unary[t + 1, j] + message[j]
            soft_max(terms, 1.0, message, scratch)
            shift(message, top(message))
        for i in range(n):
            out[t, i] += message[i]
        shift(out[t], total(out[t], scratch))
    _exponentiate(out.ravel())
    return out, log_scales


def smooth(chain: Chain) -> tuple[Array, Array]:
    # NumPy asks the system for huge pages, and Numba does not: a third of a long chain's time.
    return _smooth(chain, np.empty((2, *chain.unary.shape)), np.empty(chain.unary.shape))


@compiled
def _smooth(chain: Chain, work: Array, out: Array) -> tuple[Array, Array]:
    unary, tables, table_of = chain
    (steps, n), n_tables = unary.shape, len(tables)
    scaled, table_peaks, has_zeros = np.empty((2, n_tables, n, n)), np.empty(n_tables), False
    for m in range(n_tables):
        table_peaks[m], depth = extent(tables[m].ravel())
        if depth > -LOG_SAFE:
            return _smooth_in_logs(chain)
        for i in range(n):
            for j in range(n):
                scaled[0, m, i, j] = scaled[1, m, j, i] = exp(tables[m, i, j] - table_peaks[m])
                has_zeros |= tables[m, i, j] == ZERO
    logs, weights = np.empty((2, steps)), np.empty(n)
    if n == 2:
        faint = _scaled_passes(2, chain, scaled, work, out, out.ravel(), logs, weights)
    elif n == 3:
        faint = _scaled_passes(3, chain, scaled, work, out, out.ravel(), logs, weights)
    elif n == 4:
        faint = _scaled_passes(4, chain, scaled, work, out, out.ravel(), logs, weights)
    else:
        faint = _scaled_passes(n, chain, scaled, work, out, out.ravel(), logs, weights)
    # Tables without zeros refill every state at every step, so a lost one cannot matter.
    if faint and has_zeros:
        return _smooth_in_logs(chain)
    log_scales, peaks = logs[0], logs[1]
    for t in range(steps):
        log_scales[t] = log(log_scales[t]) + peaks[t]
    for t in range(steps - 1):
        log_scales[t + 1] += table_peaks[table_of[t]]
    return out, log_scales


@compiled
def best_path(chain: Chain) -> tuple[Array, Array]:
    unary, tables, table_of = chain
    steps, n = unary.shape
    best, log_scales, path = unary.copy(), np.empty(steps), np.empty(steps, np.int64)
    for t in range(steps):
        if t > 0:
            fill(best[t], ZERO)
            for i in range(n):
                for j in range(n):
                    weight = best[t - 1, i] + tables[table_of[t - 1], i, j] + unary[t, j]
                    best[t, j] = larger(best[t, j], weight)
        log_scales[t] = top(best[t])
        shift(best[t], log_scales[t])
    for t in range(steps - 1, -1, -1):
        if t < steps - 1:
            for i in range(n):
                best[t, i] += tables[table_of[t], i, path[t + 1]]
        path[t] = np.argmax(best[t])
    return path, log_scales
