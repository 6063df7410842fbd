"""Exact inference on a chain of discrete variables."""

import math

import numpy as np

from dfg.core import Array
from dfg.core.threads import in_chunks
from dfg.numba.support.compiler import compiled, loop, unrolled
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import ZERO, exp, larger, log
from dfg.numba.support.vector import extent, fill, shift, soft_max, top, total, weighted_rows
from dfg.protocol.graphs import Chain

# A product of three scaled values above this is still a normal number.
LOG_SAFE = -200.0
SAFE = math.exp(LOG_SAFE)
CHUNK_VALUES = 100_000  # enough to pay for a thread
FEW_STATES = 4  # up to here, `_smooth` has the loops over states unrolled
STRETCH_ENTRIES = 1 << 17  # of tables, between looks for Ctrl-C; one at every step is slower


@unrolled
def _advance(n: int, known: Array, seen: Array, table: Array, out: Array, weights: Array) -> float:
    """out = (known · seen) @ table, over the sum of known · seen, which is returned."""
    mass = 0.0
    for i in range(n):
        mass += known[i] * seen[i]
    inverse = 1 / mass if mass > 0 else 0.0
    if n > FEW_STATES:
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
    unary: Array,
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
    table_of, last = chain.table_of, len(seen) - 1
    ahead, behind, masses, peaks = work[0], work[1], logs[0], logs[1]
    for t in range(last + 1):
        peak = ZERO
        for i in range(n):
            seen[t, i] = unary[t, i] + chain.start[i] if t == 0 else unary[t, i]
            peak = larger(peak, seen[t, i])
        peaks[t] = peak
        for i in range(n):
            seen[t, i] -= peak
    faint = _exponentiate(flat_seen)
    fill(ahead[0], 1.0)
    fill(behind[last], 1.0)
    stretch = max(1, STRETCH_ENTRIES // (n * n))
    for first in range(0, last, stretch):
        if n > FEW_STATES and interrupted(first * n * n // 8, stretch * n * n // 8):
            break
        for t in range(first, min(first + stretch, last)):
            s = last - t
            forth, back = scaled[0, table_of[t]], scaled[1, table_of[s - 1]]
            masses[t] = _advance(n, ahead[t], seen[t], forth, ahead[t + 1], weights)
            _advance(n, behind[s], seen[s], back, behind[s - 1], weights)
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
def _forward(chain: Chain, item: int, sharpness: float, out: Array, log_scales: Array) -> None:
    """In logs. An infinite sharpness takes maxima in place of sums."""
    (start, _, tables, table_of), unary = chain, chain.unary[item]
    steps, n = unary.shape
    terms, scratch = np.empty((n, n)), np.empty(n)
    for t in range(steps):
        if interrupted(t * n * n, n * n):
            break
        if t > 0:
            for i in range(n):
                for j in range(n):
                    terms[i, j] = out[t - 1, i] + tables[table_of[t - 1], i, j]
            soft_max(terms, sharpness, out[t], scratch)
        for j in range(n):
            out[t, j] = unary[t, j] + (out[t, j] if t > 0 else start[j])
        log_scales[t] = total(out[t], scratch) if sharpness == 1 else top(out[t])
        shift(out[t], log_scales[t])


@compiled
def filter_chain(chain: Chain) -> tuple[Array, Array]:
    n_items, steps, n = chain.unary.shape
    out, log_scales = np.empty((n_items, steps, n)), np.empty((n_items, steps))
    for item in range(n_items):
        if interrupted(item * steps * n * n, steps * n * n):
            break
        _forward(chain, item, 1.0, out[item], log_scales[item])
    return out, log_scales


@compiled
def _smooth_in_logs(chain: Chain, item: int, out: Array, log_scales: Array) -> None:
    (_, _, tables, table_of), unary, (steps, n) = chain, chain.unary[item], out.shape
    terms, message, scratch = np.empty((n, n)), np.zeros(n), np.empty(n)
    _forward(chain, item, 1.0, out, log_scales)
    for t in range(steps - 1, -1, -1):
        if interrupted(t * n * n, n * n):
            break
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


def smooth(chain: Chain) -> tuple[Array, Array]:
    # NumPy asks the system for huge pages, and Numba does not: a third of a long chain's time.
    (n_items, steps, n), out = chain.unary.shape, np.empty(chain.unary.shape)
    log_scales = np.empty((n_items, steps))

    def some(first: int, last: int) -> None:
        work, logs = np.split(np.empty(2 * steps * (n + 1)), [2 * steps * n])
        _smooth(chain, first, last, work.reshape(2, steps, n), logs.reshape(2, -1), out, log_scales)

    in_chunks(some, n_items, max(1, CHUNK_VALUES // (steps * n)))
    return out, log_scales


@compiled
def _smooth(
    chain: Chain, first: int, last: int, work: Array, logs: Array, out: Array, log_scales: Array
) -> None:
    tables, (_, steps, n) = chain.tables, out.shape
    scaled, table_peaks = np.empty((2, len(tables), n, n)), np.empty(len(tables))
    has_zeros = too_deep = False
    for m in range(len(tables)):
        table_peaks[m], depth = extent(tables[m].ravel())
        too_deep |= depth > -LOG_SAFE
        for i in range(n):
            for j in range(n):
                scaled[0, m, i, j] = scaled[1, m, j, i] = exp(tables[m, i, j] - table_peaks[m])
                has_zeros |= tables[m, i, j] == ZERO
    weights = np.empty(n)
    for item in range(first, last):
        own = chain, chain.unary[item], scaled, work, out[item], out[item].ravel(), logs, weights
        if n == 2:
            faint = _scaled_passes(2, *own)
        elif n == 3:
            faint = _scaled_passes(3, *own)
        elif n == 4:
            faint = _scaled_passes(4, *own)
        else:
            faint = _scaled_passes(n, *own)
        for t in range(steps):
            log_scales[item, t] = log(logs[0, t]) + logs[1, t]
        for t in range(steps - 1):
            log_scales[item, t + 1] += table_peaks[chain.table_of[t]]
        # Tables without zeros refill every state at every step, so a lost one cannot matter.
        if too_deep or (faint and has_zeros):
            _smooth_in_logs(chain, item, out[item], log_scales[item])


@compiled
def best_path(chain: Chain) -> tuple[Array, Array]:
    n_items, steps, n = chain.unary.shape
    best, log_scales = np.empty((steps, n)), np.empty((n_items, steps))
    path = np.empty((n_items, steps), np.int64)
    for item in range(n_items):
        if interrupted(item * steps * n * n, steps * n * n):
            break
        _forward(chain, item, math.inf, best, log_scales[item])
        for t in range(steps - 1, -1, -1):
            if t < steps - 1:
                for i in range(n):
                    best[t, i] += chain.tables[chain.table_of[t], i, path[item, t + 1]]
            path[item, t] = np.argmax(best[t])
    return path, log_scales
