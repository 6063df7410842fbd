"""Circuits on beliefs, visiting only the nodes that a belief reaches."""

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.indexing import SCATTER, integers
from dfg.numba.support.intrinsics import ZERO, log
from dfg.numba.support.vector import fill
from dfg.protocol.circuits import (
    AMBIGUITY,
    FORBIDDEN_MASS,
    MASS,
    N_TOTALS,
    REWARD,
    Circuit,
    CountRows,
)

GRAINS = 2.0**40
LEAST = 1e-300  # `log` takes no subnormal number


@loop
def _spread(
    circuit: Circuit, inputs: Array, parameters: Array, gates: Array, values: Array
) -> None:
    start, target, weight, parameter, gate, _ = circuit
    fill(values, 0.0)
    for node in range(len(inputs)):
        values[node] = inputs[node]
    for node in range(len(start) - 1):
        value = values[node]
        if value != 0:
            for e in range(start[node], start[node + 1]):
                values[target[e]] += value * weight[e] * parameters[parameter[e]] * gates[gate[e]]


@compiled
def flow(circuit: Circuit, inputs: Array, parameters: Array, gates: Array) -> Array:
    n_inner = len(circuit.start) - 1
    values, out = np.empty(n_inner + circuit.n_outputs), np.empty((len(inputs), circuit.n_outputs))
    for i in range(len(inputs)):
        _spread(circuit, inputs[i], parameters, gates, values)
        row, outputs = out[i], values[n_inner:]
        for o in range(len(row)):
            row[o] = outputs[o]
    return out


@compiled
def uses(
    circuit: Circuit,
    inputs: Array,
    parameters: Array,
    gates: Array,
    worth: Array,
    is_counted: Array,
) -> Array:
    start, target, weight, parameter, gate, _ = circuit
    n_inner = len(start) - 1
    values, counts = np.empty(n_inner + len(worth)), np.empty(len(parameters))
    _spread(circuit, inputs, parameters, gates, values)
    fill(counts, 0.0)
    for o in range(len(worth)):
        values[n_inner + o] = worth[o]
    for node in range(n_inner - 1, -1, -1):  # each value makes way for its worth
        value, later = values[node], 0.0
        if value != 0:
            for e in range(start[node], start[node + 1]):
                onward = weight[e] * parameters[parameter[e]] * gates[gate[e]] * values[target[e]]
                counts[parameter[e]] += value * onward * is_counted[gate[e]]
                later += onward
            values[node] = later
    return counts


@compiled
def run_sums(values: Array, first: Array) -> Array:
    sums = np.empty(len(values))
    for run in range(len(first) - 1):
        own, total = values[first[run] : first[run + 1]], 0.0
        for i in range(len(own)):
            total += own[i]
        fill(sums[first[run] : first[run + 1]], total)
    return sums


@loop
def _excess(a: float) -> float:
    """ψ(a + 1) − log a, by six steps of the recurrence and the asymptotic series."""
    x, t = 1 / (a + 7), a * (a + 7)
    u = x * x
    series = u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240 - u * (1 / 132)))))
    steps = (
        (2 * a + 7)
        * ((t + 10) * (t + 12) + (t + 6) * (2 * t + 22))
        / ((t + 6) * (t + 10) * (t + 12))
    )
    return -log(a * x + LEAST) - 0.5 * x - series - steps


@compiled
def table_terms(counts: Array, rows: CountRows) -> Array:
    n, totals = len(counts), run_sums(counts, rows.first)
    out = np.empty(1 + n + rows.n_sensed + rows.n_novel)
    means, surprisals, novelties = out[1:], out[1 + n :], out[1 + n + rows.n_sensed :]
    out[0] = 1.0
    for i in range(n):
        means[i] = counts[i] / totals[i]
    for i in range(rows.n_sensed):
        surprisals[i] = -means[i] * log(means[i] + LEAST)
    for i in range(rows.n_novel):
        novelties[i] = _excess(counts[i])
    for row in range(len(rows.first) - 1):
        if rows.first[row] < rows.n_novel:
            of_total = _excess(totals[rows.first[row]])
            for i in range(rows.first[row], rows.first[row + 1]):
                novelties[i] = novelties[i] - of_total if counts[i] > 0 else 0.0
    return out


@compiled
def appraise(out: Array, utilities: Array, n_sensed: int) -> tuple[Array, Array]:
    n, parts, log_open = len(utilities), np.empty((len(out), 3)), np.empty(len(out))
    for i in range(len(out)):
        totals = out[i, out.shape[1] - N_TOTALS - 2 * n :]
        chances, novelties = totals[N_TOTALS:], totals[N_TOTALS + n :]
        pragmatic, epistemic, novelty = totals[REWARD], -totals[AMBIGUITY], 0.0
        for y in range(n):
            if chances[y] > 0:
                given_alive = chances[y] / totals[MASS]
                pragmatic += chances[y] * utilities[y]
                epistemic -= chances[y] * log(given_alive + LEAST) if y < n_sensed else 0.0
                novelty += given_alive * novelties[y]
        parts[i, 0], parts[i, 1], parts[i, 2] = pragmatic, epistemic, novelty
        log_open[i] = ZERO if totals[FORBIDDEN_MASS] > 0 else 0.0
    return parts, log_open


@loop
def _key(p: float) -> np.uint64:
    return np.uint64(np.int64(p * GRAINS + 0.5) + (p > 0))


@loop
def _are_equal(one: Array, other: Array) -> bool:
    s = 0
    while s < len(one) and _key(one[s]) == _key(other[s]):
        s += 1
    return s == len(one)


@compiled
def merged(out: Array, n_states: int) -> tuple[Array, Array]:
    beliefs, place, bits = np.empty((len(out), n_states)), np.empty(len(out), np.int64), 1
    while 1 << bits < 2 * len(out):
        bits += 1
    table, count = integers(1 << bits, -1), 0
    for i in range(len(out)):
        new, mixed = beliefs[count], np.uint64(0)
        for s in range(n_states):
            new[s] = out[i, s]
            mixed = (mixed ^ mixed >> np.uint64(29)) * SCATTER + _key(new[s])
        slot = np.int64(mixed * SCATTER >> np.uint64(64 - bits))
        while table[slot] >= 0 and not _are_equal(new, beliefs[table[slot]]):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], count = count, count + 1
        place[i] = table[slot]
    return beliefs[:count], place


@compiled
def best_of(scores: Array, parts: Array) -> tuple[Array, Array]:
    (n, n_actions), best, own = scores.shape, np.empty(len(scores)), np.empty((len(scores), 3))
    for i in range(n):
        action = 0
        for a in range(n_actions):
            action = a if scores[i, a] > scores[i, action] else action
        best[i] = scores[i, action]
        for term in range(3):
            own[i, term] = parts[i * n_actions + action, term]
    return best, own
