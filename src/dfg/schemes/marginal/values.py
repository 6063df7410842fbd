"""The value of each action by one step of look-ahead, and the tangent of the best."""

import math
from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.marginal import NONE, SEGMENTS, Board, MarginalBackend, MarginalProcess, Tangents
from dfg.schemes.marginal.branches import Tree, credit_chances, grow
from dfg.schemes.marginal.tape import CHANCES, Tape, centre, evaluated, pull_back, rewind

SHUT = float("-inf")
# Of each marginal, spread over all its values so that a tangent has a slope for those ruled out.
SMOOTHING = 1e-6


class Values(NamedTuple):
    """A value function: tangents, or if `sums` has rows, a sum of features of the marginals."""

    tangents: Tangents
    origins: Array  # (C, K, D)
    last_used: Array  # (C, K)
    actions: Array  # (C, K)
    curves: Array  # (C, D + 1, SEGMENTS + 1)


class Desk(NamedTuple):
    """One thread's room to work in."""

    tape: Tape
    tree: Tree
    board: Board
    walker: Any


def begin(process: MarginalProcess, desk: Desk, belief: Array, smoothing: float) -> None:
    """Put a belief at the start of the store."""
    first, tape = process.first, desk.tape
    for i in range(len(first) - 1):
        spread = smoothing / (first[i + 1] - first[i])
        for d in range(first[i], first[i + 1]):
            tape.store[d], tape.slopes[d] = (1 - smoothing) * belief[d] + spread, 0.0
    rewind(tape, first[-1])
    desk.board.state.context = NONE


def make_room(process: MarginalProcess, desk: Desk) -> None:
    """The store and the tape each hold two actions' worth at worst."""
    tape = desk.tape
    if 2 * tape.state.n_stored > len(tape.store) or 2 * tape.state.n_taped > len(tape.records):
        rewind(tape, process.first[-1])
        desk.board.state.context = NONE


def value_at(
    backend: MarginalBackend, first: Array, values: Values, desk: Desk, context: int, at: Array
) -> tuple[float, int]:
    """Also the tangent that gives it."""
    store = desk.tape.store
    if len(values.curves):
        return backend.curve_sum(values.curves, context, first, at, store, desk.board), 0
    return backend.best_tangent(values.tangents, context, first, at, store, desk.board)


def _row_value(
    backend: MarginalBackend, process: MarginalProcess, values: Values, desk: Desk, row: int
) -> float:
    tree, first = desk.tree, process.first
    total = grow(backend, process, desk.tape, tree, row)
    for b in range(tree.state.n_branches):
        leaf = tree.branches[b]
        if leaf.context != NONE:
            at = tree.at[b, len(first) - 1 :]
            leaf.value, leaf.vector = value_at(backend, first, values, desk, leaf.context, at)
            total += process.discount * leaf.mass * leaf.value
    desk.walker.work += tree.state.n_branches
    return total


def _is_open(backend: MarginalBackend, process: MarginalProcess, tape: Tape, row: int) -> bool:
    if process.allowed[row] == NONE:
        return process.first_move[row] < process.first_move[row + 1]
    record = evaluated(backend, process.functions, tape, process.allowed[row], process.first, False)
    return tape.store[tape.records[record + CHANCES]] == 0


def shared_reward(backend: MarginalBackend, process: MarginalProcess, desk: Desk, context: int) -> float:
    """What every action pays."""
    make_room(process, desk)
    return grow(backend, process, desk.tape, desk.tree, (context + 1) * (process.n_actions + 1) - 1)


def action_value(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    context: int,
    action: int,
) -> float:
    """For the belief that was begun, and without the shared reward."""
    row = context * (process.n_actions + 1) + action
    make_room(process, desk)
    if not _is_open(backend, process, desk.tape, row):
        return SHUT
    return _row_value(backend, process, values, desk, row)


def best_action(
    backend: MarginalBackend, process: MarginalProcess, values: Values, desk: Desk, context: int
) -> tuple[int, float]:
    """With its value; or NONE if none is open."""
    best, most = NONE, SHUT
    for action in range(process.n_actions):
        value = action_value(backend, process, values, desk, context, action)
        if value > most:
            best, most = action, value
    return best, most + shared_reward(backend, process, desk, context)


def differentiate(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    context: int,
    belief: Array,
    action: int,
) -> float:
    """An action's value at a belief. Its slopes are left at the start of the tape's."""
    tape, tree, first = desk.tape, desk.tree, process.first
    n_actions, m, total = process.n_actions, len(first) - 1, 0.0
    begin(process, desk, belief, SMOOTHING)
    for own in (n_actions, action):
        total += _row_value(backend, process, values, desk, context * (n_actions + 1) + own)
        for b in range(tree.state.n_branches):
            leaf = tree.branches[b]
            if leaf.context != NONE:
                weight = process.discount * leaf.mass
                leaf.worth += weight * leaf.value
                values.last_used[leaf.context, leaf.vector] = desk.walker.n_episodes
                _add_slopes(values, first, tape, leaf, tree.at[b, m:], weight)
        credit_chances(tape, tree)
    pull_back(backend, process.functions, first, tape)
    for i in range(m):
        centre(tape, first[i], first[i + 1] - first[i])
    return total


def _add_slopes(values: Values, first: Array, tape: Tape, leaf: Any, at: Array, weight: float) -> None:
    for i in range(len(at)):
        place = at[i] - first[i]
        for d in range(first[i], first[i + 1]):
            if len(values.curves):
                slope = slope_of(values.curves[leaf.context, d], tape.store[place + d])
            else:
                slope = values.tangents.slopes[leaf.context, d, leaf.vector]
            tape.slopes[place + d] += weight * slope


def segment_of(p: float) -> tuple[int, float]:
    """Also how far along it."""
    j = min(int(math.sqrt(p) * SEGMENTS), SEGMENTS - 1)
    return j, (p * SEGMENTS**2 - j * j) / (2 * j + 1)


def area_of(slopes: Array, p: float) -> float:
    area = 0.0
    for j in range(SEGMENTS):
        low, width = (j / SEGMENTS) ** 2, (2 * j + 1) / SEGMENTS**2
        part = min(max(p - low, 0.0), width)
        area += part * (slopes[j] + (slopes[j + 1] - slopes[j]) * part * (0.5 / width))
    return area


def slope_of(curve: Array, p: float) -> float:
    j, along = segment_of(p)
    return float(curve[j] + along * (curve[j + 1] - curve[j]))
