"""Point-based value iteration, visiting only the states that a belief holds possible."""

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.vector import fill, top
from dfg.protocol.lookahead import TRACE, Branches, Process, Rows


@loop
def _span(rows: Rows, row: int) -> range:
    # Unsigned, so that Numba tests for no wrap-around.
    return range(np.uint64(rows.start[row]), np.uint64(rows.start[row + 1]))


@loop
def _predict(moves: Rows, first_row: int, belief: Array, predicted: Array, live: Array) -> int:
    """Add belief @ T to `predicted`, and list the states that it reaches; how many they are."""
    n_live = 0
    for z in range(belief.size):
        if belief[z] > 0:
            for e in _span(moves, first_row + z):
                target, mass = moves.column[e], belief[z] * moves.value[e]
                if predicted[target] == 0 and mass > 0:
                    live[n_live] = target
                    n_live += 1
                predicted[target] += mass
    return n_live


@compiled
def _room(array: Array, size: int) -> Array:
    """The array, or a longer one that starts with it."""
    if size <= array.size:
        return array
    longer = np.empty(2 * size, array.dtype)
    for i in range(array.size):
        longer[i] = array[i]
    return longer


@compiled
def branch(process: Process, beliefs: Array, items: Array, actions: Array) -> Branches:
    (n_actions, n_states), sights, sources = process.reward.shape, process.sights, process.sources
    n_outcomes = (sources.start.size - 1) // n_actions
    predicted, rest, live = np.zeros(n_states), np.zeros(n_states), np.empty(n_states, np.int64)
    pair, outcome, start = np.empty(1, np.int64), np.empty(1, np.int64), np.zeros(1, np.int64)
    column, value, chance = np.empty(1, np.int64), np.empty(1), np.empty(n_outcomes)
    n_rows = n = 0
    for p in range(items.size):
        first = actions[p] * n_states
        reached = live[: _predict(process.moves, first, beliefs[items[p]], predicted, live)]
        fill(chance, 0.0)
        most = n + reached.size
        for z in reached:
            mass = rest[z] = predicted[z]
            most += sights.start[first + z + 1] - sights.start[first + z]
            for e in _span(sights, first + z):
                chance[sights.column[e]] += mass * sights.value[e]
        column, value = _room(column, most), _room(value, most)
        most = n_rows + n_outcomes + 2
        pair, outcome, start = _room(pair, most), _room(outcome, most), _room(start, most)
        for o in range(n_outcomes):
            if chance[o] > process.rare:
                for e in _span(sources, actions[p] * n_outcomes + o):
                    source = sources.column[e]
                    if predicted[source] > 0:
                        column[n], value[n] = source, predicted[source] * sources.value[e]
                        rest[source] -= value[n]
                        n += 1
                pair[n_rows], outcome[n_rows], start[n_rows + 1] = p, o, n
                n_rows += 1
        for z in reached:
            column[n], value[n] = z, max(rest[z], 0.0) * (process.rare > 0) + TRACE * predicted[z]
            predicted[z] = 0
            n += 1
        pair[n_rows], outcome[n_rows], start[n_rows + 1] = p, n_outcomes, n
        n_rows += 1
    rows = Rows(start[: n_rows + 1], column[:n], value[:n])
    return Branches(pair[:n_rows], outcome[:n_rows], rows)


@compiled
def best_vectors(beliefs: Rows, vectors: Array, count: int) -> tuple[Array, Array]:
    start, column, weight = beliefs
    values, best = np.empty(start.size - 1), np.zeros(start.size - 1, np.int64)
    sums = np.empty(count)
    for row in range(values.size):
        fill(sums, 0.0)
        odd = (start[row + 1] - start[row]) % 4
        for e in range(start[row], start[row] + odd):
            a, wa = vectors[column[e]], weight[e]
            for m in range(count):
                sums[m] += wa * a[m]
        for e in range(start[row] + odd, start[row + 1], 4):  # four at once, to spare the stores
            a, b = vectors[column[e]], vectors[column[e + 1]]
            c, d = vectors[column[e + 2]], vectors[column[e + 3]]
            wa, wb, wc, wd = weight[e], weight[e + 1], weight[e + 2], weight[e + 3]
            for m in range(count):
                sums[m] += (wa * a[m] + wb * b[m]) + (wc * c[m] + wd * d[m])
        values[row] = top(sums)
        while sums[best[row]] < values[row]:
            best[row] += 1
    return values, best


@compiled
def backup(process: Process, actions: Array, choices: Array, vectors: Array) -> Array:
    moves, sources, n_states = process.moves, process.sources, vectors.shape[1]
    n_items, n_outcomes = choices.shape
    out, later, rest = np.empty((n_items, n_states)), np.empty(n_states), np.empty(n_states)
    for n in range(n_items):
        # Most outcomes tend to share the last one's vector, so only the others are visited.
        action, common = actions[n], choices[n, n_outcomes - 1]
        fill(later, 0.0)
        fill(rest, 1.0)
        for o in range(n_outcomes):
            if choices[n, o] != common:
                chosen = vectors[choices[n, o]]
                for e in _span(sources, action * n_outcomes + o):
                    z = sources.column[e]
                    later[z] += sources.value[e] * chosen[z]
                    rest[z] -= sources.value[e]
        usual = vectors[common]
        for z in range(n_states):
            # Rounding must not leave a share of a value that may be huge.
            later[z] += (rest[z] if abs(rest[z]) > 1e-15 else 0.0) * usual[z]
        for z in range(n_states):
            expected = 0.0
            for e in _span(moves, action * n_states + z):
                expected += moves.value[e] * later[moves.column[e]]
            out[n, z] = process.reward[action, z] + process.discount * expected
    return out


@compiled
def sawtooth(beliefs: Rows, points: Rows, gains: Array, n_states: int) -> Array:
    out, belief = np.empty(beliefs.start.size - 1), np.zeros(n_states)
    for row in range(out.size):
        if interrupted(row * gains.size, gains.size):
            break
        for e in _span(beliefs, row):
            belief[beliefs.column[e]] = beliefs.value[e]
        best = 0.0
        for p in range(gains.size - 1, -1, -1):  # the latest are the tightest
            least = np.inf
            for e in _span(points, p):
                held = gains[p] * belief[np.uint64(points.column[e])]
                if held <= best * points.value[e]:
                    break
                least = min(least, held / points.value[e])
            else:
                best = least
        out[row] = best
        for e in _span(beliefs, row):
            belief[beliefs.column[e]] = 0
    return out
