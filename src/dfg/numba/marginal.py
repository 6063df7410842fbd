"""Diagrams and value functions on marginals."""

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import apart, unrolled
from dfg.protocol.factored import LEAF
from dfg.protocol.marginal import LANES, Blackboard, Programs, Tangents

UNSEEN = 1e-9  # a smaller probability has no effect in float32
u64 = np.uint64  # as an index, which Numba then does not test for wrapping around


@unrolled
def _descend(functions: Programs, f: int, at: Array, store: Array, flow: Array) -> None:
    """Leave the chance of reaching each node in flow[node, 0]."""
    own, start, target = functions.index[u64(f)], functions.start, functions.target
    for i in range(u64(own.first_member), u64(own.last_member)):
        flow[functions.members[i], 0] = 1.0 if i == own.first_member else 0.0
    for i in range(u64(own.first_member), u64(own.last_member)):
        node = functions.members[i]
        if functions.slot[node] != LEAF and flow[node, 0] != 0:
            mass, place = flow[node, 0], u64(at[u64(functions.slot[node])]) - start[node]
            for e in range(start[node], start[node + u64(1)]):
                flow[target[e], 0] += mass * store[place + e]


@apart
def outcome_chances(
    functions: Programs, f: int, at: Array, store: Array, flow: Array, out: Array
) -> None:
    own, start = functions.index[u64(f)], functions.start
    _descend(functions, f, at, store, flow)
    for y in range(own.n_outcomes):
        out[y] = 0.0
    for i in range(u64(own.first_member), u64(own.last_member)):
        node = functions.members[i]
        if functions.slot[node] == LEAF and flow[node, 0] != 0:
            for e in range(start[node], start[node + u64(1)]):
                out[functions.target[e]] += flow[node, 0] * functions.weight[e]


@apart
def add_slopes(
    functions: Programs,
    f: int,
    at: Array,
    store: Array,
    flow: Array,
    worth: Array,
    slopes: Array,
    to: Array,
) -> None:
    own, start, target = functions.index[u64(f)], functions.start, functions.target
    if own.last_input - own.first_input > 1:
        _descend(functions, f, at, store, flow)
    flow[functions.members[own.first_member], 0] = 1.0
    for i in range(own.last_member - 1, own.first_member - 1, -1):
        node, below = functions.members[u64(i)], 0.0
        if functions.slot[node] == LEAF:
            for e in range(start[node], start[node + u64(1)]):
                below += functions.weight[e] * worth[target[e]]
        else:
            slot, mass = u64(functions.slot[node]), flow[node, 0]
            place, out = u64(at[slot]) - start[node], u64(to[slot]) - start[node]
            for e in range(start[node], start[node + u64(1)]):
                below += store[place + e] * flow[target[e], 1]
                slopes[out + e] += mass * flow[target[e], 1]
        flow[node, 1] = below


@unrolled
def _turn_to(board: Blackboard, context: int, n_factors: int) -> bool:
    """Whether the board had to be cleared."""
    state = board.state
    if state.context == context and state.n_rows + n_factors <= len(board.owner):
        return False
    state.context, state.n_rows = context, 0
    return True


@unrolled
def _row_for(board: Blackboard, place: int) -> tuple[int, bool]:
    """The row of the marginal at this place, and whether it has yet to be filled."""
    row = board.row_of[u64(place)]
    if row < board.state.n_rows and board.owner[u64(row)] == place:
        return int(row), False
    new = board.state.n_rows
    board.row_of[u64(place)], board.owner[u64(new)] = new, place
    board.state.n_rows += 1
    return new, True


@unrolled
def _effects(slopes: Array, low: int, high: int, marginal: Array, count: int, out: Array) -> None:
    one, other = slopes[u64(low)], slopes[u64(min(low + 1, high - 1))]
    p, q = np.float32(marginal[0]), np.float32(marginal[1] if low + 1 < high else 0.0)
    for k in range(count):
        out[k] = p * one[k] + q * other[k]
    for d in range(low + 2, high - 3, 4):  # four rows at a time spare three loads and stores
        ps = marginal[u64(d - low) :]
        if ps[0] + ps[1] + ps[2] + ps[3] > UNSEEN:
            p, q, r, s = np.float32(ps[0]), np.float32(ps[1]), np.float32(ps[2]), np.float32(ps[3])
            rows = slopes[u64(d) :]
            for k in range(count):
                out[k] += (p * rows[0, k] + q * rows[1, k]) + (r * rows[2, k] + s * rows[3, k])
    for d in range(high - max(high - low - 2, 0) % 4, high):
        p, one = np.float32(marginal[u64(d - low)]), slopes[u64(d)]
        for k in range(count):
            out[k] += p * one[k]


@apart
def best_tangent(
    tangents: Tangents, context: int, first: Array, at: Array, store: Array, board: Blackboard
) -> tuple[float, int]:
    slopes, rows, m = tangents.slopes[u64(context)], board.rows, len(first) - 1
    total, size, square, scores = rows[-4], rows[-3], rows[-2], rows[-1]
    is_new = _turn_to(board, context, m)
    if is_new:
        board.state.count = tangents.count[u64(context)]
    count = board.state.count
    lanes = (count + LANES - 1) // LANES * LANES
    if is_new:
        values = slopes[-1]
        for k in range(lanes):
            total[k], size[k], square[k] = values[k], 0, 0
    for i in range(m):
        if not is_new and board.owner[u64(board.shown[i])] == at[i]:
            continue
        row, is_empty = _row_for(board, at[i])
        new = rows[u64(row)]
        if is_empty:
            _effects(slopes, first[i], first[i + 1], store[u64(at[i]) :], lanes, new)
        if is_new:
            for k in range(lanes):
                total[k] += new[k]
                size[k] += abs(new[k])
                square[k] += new[k] * new[k]
        else:
            old = rows[u64(board.shown[i])]
            for k in range(lanes):
                total[k] += new[k] - old[k]
                size[k] += abs(new[k]) - abs(old[k])
                square[k] += new[k] * new[k] - old[k] * old[k]
        board.shown[i] = row
    doubt = np.float32(tangents.doubt)
    for k in range(lanes):
        scores[k] = total[k] - doubt * (size[k] * size[k] - square[k])
    return _first_largest(scores.view(np.int32), count, scores)


@unrolled
def _first_largest(bits: Array, count: int, scores: Array) -> tuple[float, int]:
    """Floats are compared as integers, whose maximum vectorises."""
    top = np.int32(-(2**31))
    for k in range(count):
        top = max(top, np.int32(bits[k] ^ (bits[k] >> 31 & 0x7FFFFFFF)))
    top, best = np.int32(top ^ (top >> 31 & 0x7FFFFFFF)), np.int32(count)
    for k in range(count):
        best = min(best, np.int32(k) if bits[k] == top else np.int32(count))
    return np.float64(scores[best]), int(best)
