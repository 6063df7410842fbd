"""The value of each action by one step of look-ahead, and the tangent of the best."""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.marginal import NONE, Blackboard, MarginalBackend, MarginalProcess, Tangents
from dfg.schemes.marginal.branches import OutcomeTree, credit_chances, grow
from dfg.schemes.marginal.curves import curve_sum, slope_of
from dfg.schemes.marginal.tape import CHANCES, Tape, centre, evaluated, pull_back, rewind

SHUT = float("-inf")
# Of each marginal, spread over all its values so that a tangent has a slope for those ruled out.
SMOOTHING = 1e-6
# About how many nanoseconds each takes, for a budget that is counted.
BELIEF_WORK, BRANCH_WORK, STORED_WORK, TANGENT_WORK, SLOPE_WORK, CURVE_WORK = (
    30,
    200,
    15,
    0.5,
    0.2,
    10,
)


class ValueFunction(NamedTuple):
    """A value function: tangents, or a sum of curves if that has any rows."""

    tangents: Tangents
    origins: Array  # (C, K, D) float32
    last_used: Array  # (C, K) by the clock
    written: Array  # (C, K) by the count of writes, or BUSY
    clock: Array  # (2,) the episodes that it has learnt from, and the tangents written
    curves: Array  # (C, D + 1, SEGMENTS + 1); the last row begins with a constant


class Workbench(NamedTuple):
    """One thread's room to work in."""

    tape: Tape
    tree: OutcomeTree
    board: Blackboard
    walker: Any
    origin: Array  # (D,)
    terms: Array  # (m,) of a sum of curves


def row_of(process: MarginalProcess, context: int, action: int) -> int:
    return context * (process.n_actions + 1) + action


def begin(process: MarginalProcess, desk: Workbench, belief: Array, smoothing: float) -> None:
    """Put a belief at the start of the store."""
    first, tape = process.first, desk.tape
    for i in range(len(first) - 1):
        spread = smoothing / (first[i + 1] - first[i])
        for d in range(first[i], first[i + 1]):
            tape.store[d], tape.slopes[d] = (1 - smoothing) * belief[d] + spread, 0.0
    rewind(tape, first[-1])
    desk.walker.work += BELIEF_WORK * first[-1]
    desk.board.state.context = NONE


def make_room(process: MarginalProcess, desk: Workbench) -> None:
    """The store and the tape each hold two actions' worth at worst."""
    tape = desk.tape
    if 2 * tape.state.n_stored > len(tape.store) or 2 * tape.state.n_taped > len(tape.records):
        rewind(tape, process.first[-1])
        desk.board.state.context = NONE


def value_at(
    backend: MarginalBackend,
    first: Array,
    values: ValueFunction,
    desk: Workbench,
    context: int,
    at: Array,
) -> tuple[float, int]:
    """Also the tangent that gives it."""
    store, board = desk.tape.store, desk.board
    if len(values.curves) == 0:
        count = values.tangents.count[context]
        is_new = board.state.context != context
        desk.walker.work += count * (TANGENT_WORK + is_new * first[-1] * SLOPE_WORK)
        return backend.best_tangent(values.tangents, context, first, at, store, board)
    if board.state.context != context:
        board.state.context = context
        desk.walker.work += CURVE_WORK * first[-1]
        for i in range(len(board.shown)):
            board.shown[i] = NONE
    return curve_sum(values.curves[context], first, at, store, board.shown, desk.terms), 0


def _row_value(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    row: int,
) -> float:
    tree, first, n_stored = desk.tree, process.first, desk.tape.state.n_stored
    total = grow(backend, process, desk.tape, tree, row)
    for b in range(tree.state.n_branches):
        leaf = tree.branches[b]
        if leaf.context != NONE:
            at = tree.at[b, len(first) - 1 :]
            leaf.value, leaf.vector = value_at(backend, first, values, desk, leaf.context, at)
            total += process.discount * leaf.mass * leaf.value
    desk.walker.work += tree.state.n_branches * (BRANCH_WORK + len(first))
    desk.walker.work += STORED_WORK * (desk.tape.state.n_stored - n_stored)
    return total


def _is_open(backend: MarginalBackend, process: MarginalProcess, tape: Tape, row: int) -> bool:
    if process.allowed[row] == NONE:
        return process.first_move[row] < process.first_move[row + 1]
    record = evaluated(backend, process.functions, tape, process.allowed[row], process.first, False)
    return tape.store[tape.records[record + CHANCES]] == 0


def shared_reward(
    backend: MarginalBackend, process: MarginalProcess, desk: Workbench, context: int
) -> float:
    """What every action pays."""
    make_room(process, desk)
    return grow(backend, process, desk.tape, desk.tree, row_of(process, context, process.n_actions))


def action_value(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    context: int,
    action: int,
) -> float:
    """For the belief that was begun, and without the shared reward."""
    row = row_of(process, context, action)
    make_room(process, desk)
    if not _is_open(backend, process, desk.tape, row):
        return SHUT
    return _row_value(backend, process, values, desk, row)


def best_action(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    context: int,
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
    values: ValueFunction,
    desk: Workbench,
    context: int,
    belief: Array,
    action: int,
) -> float:
    """An action's value at a belief, whose slopes are left at the start of the tape's; or SHUT if
    another thread changed a tangent that it was reading."""
    tape, tree, first = desk.tape, desk.tree, process.first
    n_actions, m, total = process.n_actions, len(first) - 1, 0.0
    n_written = values.clock[1]
    begin(process, desk, belief, SMOOTHING)
    for own in (n_actions, action):
        total += _row_value(backend, process, values, desk, row_of(process, context, own))
        for b in range(tree.state.n_branches):
            leaf = tree.branches[b]
            if leaf.context != NONE:
                weight = process.discount * leaf.mass
                leaf.worth += weight * leaf.value
                values.last_used[leaf.context, leaf.vector] = values.clock[0]
                _add_slopes(values, first, tape, leaf, tree.at[b, m:], weight)
                if values.written[leaf.context, leaf.vector] > n_written:
                    return SHUT
        credit_chances(tape, tree)
    pull_back(backend, process.functions, first, tape)
    for i in range(m):
        centre(tape, first[i], first[i + 1] - first[i])
    return total


def _add_slopes(
    values: ValueFunction, first: Array, tape: Tape, leaf: Any, at: Array, weight: float
) -> None:
    for i in range(len(at)):
        place = at[i] - first[i]
        for d in range(first[i], first[i + 1]):
            if len(values.curves):
                slope = slope_of(values.curves[leaf.context, d], tape.store[place + d])
            else:
                slope = values.tangents.slopes[leaf.context, d, leaf.vector]
            tape.slopes[place + d] += weight * slope
