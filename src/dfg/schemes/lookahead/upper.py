"""The upper bound: the values of an agent that is told more, lowered near the beliefs backed up."""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import GAIN, LAST_USED, SUPPORT, Beliefs, Process, SearchBackend
from dfg.schemes.lookahead.lower import CALL, ENTRY, ROUNDING, TERM, Desk, branched, mean_of
from dfg.schemes.lookahead.shelves import Shelves, note_at, vacancy

SAME_POINT = 1 - 1e-12  # a belief that holds this share of a point is that point


class Ceiling(NamedTuple):
    informed: Array  # (stages, Z, A) action values, which are linear in the belief
    flat: Array  # the same numbers, with room to overrun
    corners: Array  # (stages, Z, 1) the value of each state, if it is known
    points: Shelves


def informed_value(
    backend: SearchBackend, ceiling: Ceiling, stage: int, beliefs: Beliefs, row: int, desk: Desk
) -> tuple[float, int]:
    """The best of the informed action values, and its action."""
    _, n_states, width = ceiling.informed.shape
    origin = stage * n_states * width
    desk.work[0] += CALL + beliefs.rows[row].end - beliefs.rows[row].start
    return backend.best_vector(ceiling.flat, origin, width, width, beliefs, row, desk.scratch.spare)


def upper_value(
    backend: SearchBackend, ceiling: Ceiling, stage: int, beliefs: Beliefs, row: int, desk: Desk
) -> float:
    """A belief's bound. Its `column` becomes the point that lowers it most, or -1."""
    belief, points = beliefs.rows[row], ceiling.points
    shelf = points.index[stage, belief.block]
    drop, belief.column = backend.sawtooth(points.values, shelf, beliefs, row, desk.scratch.spare)
    desk.work[0] += CALL + (belief.end - belief.start + 12) * (ENTRY + 2 * TERM * shelf.count)
    if belief.column >= 0:
        points.values[note_at(shelf, LAST_USED, belief.column)] = desk.work[0]
    interpolated = mean_of(ceiling.corners[stage], 0, beliefs, row) - drop
    return min(interpolated, informed_value(backend, ceiling, stage, beliefs, row, desk)[0])


def lower_ceiling(
    backend: SearchBackend,
    process: Process,
    ceiling: Ceiling,
    stage: int,
    beliefs: Beliefs,
    row: int,
    desk: Desk,
) -> tuple[float, int]:
    """Back the bound up at a belief that adds up to 1; its new value, and the best action."""
    n_actions, best, chosen = len(process.sensor), -1e300, 0
    likeliest = informed_value(backend, ceiling, stage, beliefs, row, desk)[1]
    for i in range(n_actions):
        action = (likeliest + i) % n_actions
        informed = mean_of(ceiling.informed[stage], action, beliefs, row)
        if informed <= best:
            continue
        value, n_branches = branched(backend, process, stage, beliefs, row, action, desk)
        for branch in range(n_branches):
            later = upper_value(backend, ceiling, max(stage - 1, 0), desk.branches, branch, desk)
            value += process.discount * later
        if min(value, informed) > best:
            best, chosen = min(value, informed), action

    known, belief = upper_value(backend, ceiling, stage, beliefs, row, desk), beliefs.rows[row]
    if best < known - ROUNDING * abs(known):
        first, last = process.first[belief.block], process.first[belief.block + 1]
        if belief.end - belief.start == 1:
            _lower_corner(ceiling, stage, belief.block, beliefs.state[belief.start], best)
        else:
            _add_point(ceiling, stage, first, last, beliefs, row, best, desk.work[0])
        desk.work[0] += (
            CALL + ENTRY * (last - first) + ceiling.points.index[stage, belief.block].count
        )
    return min(best, known), chosen


def _lower_corner(ceiling: Ceiling, stage: int, block: int, state: int, value: float) -> None:
    shelf, values = ceiling.points.index[stage, block], ceiling.points.values
    fall, shares = ceiling.corners[stage, state, 0] - value, shelf.origin + state * shelf.width
    ceiling.corners[stage, state, 0] = value
    for column in range(shelf.count):
        values[note_at(shelf, GAIN, column)] -= fall * values[shares + column]


def _add_point(
    ceiling: Ceiling,
    stage: int,
    first: int,
    last: int,
    beliefs: Beliefs,
    row: int,
    value: float,
    clock: float,
) -> None:
    """In place of the belief's nearest point, if that is the same one."""
    belief, values = beliefs.rows[row], ceiling.points.values
    shelf, column, shared = ceiling.points.index[stage, belief.block], belief.column, 0.0
    for e in range(belief.start, belief.end if column >= 0 else belief.start):
        held = values[shelf.origin + beliefs.state[e] * shelf.width + column]
        shared += min(held, beliefs.weight[e])
    if shared < SAME_POINT:
        column = vacancy(ceiling.points, shelf, first, last, clock)
    if column < 0:
        return
    for z in range(first, last):
        values[shelf.origin + z * shelf.width + column] = 0
    for e in range(belief.start, belief.end):
        values[shelf.origin + beliefs.state[e] * shelf.width + column] = beliefs.weight[e]
    values[note_at(shelf, GAIN, column)] = mean_of(ceiling.corners[stage], 0, beliefs, row) - value
    values[note_at(shelf, SUPPORT, column)] = belief.end - belief.start
    values[note_at(shelf, LAST_USED, column)] = clock


@Form.IN_PLACE
def relax_informed(
    backend: SearchBackend,
    branches: Beliefs,
    first_branch: Array,
    reward: Array,
    discount: float,
    values: Array,
    spare: Array,
) -> float:
    """One sweep of Q(i, a) = R(i, a) + γ Σ_o max_a' Σ_j P(j, o | i, a) Q(j, a'); the largest fall.

    `values` holds Q, flattened. Each row i · A + a has the branches from its `first_branch` on.
    """
    width, largest = reward.shape[1], 0.0
    for row in range(reward.size):
        later = 0.0
        for branch in range(first_branch[row], first_branch[row + 1]):
            later += backend.best_vector(values, 0, width, width, branches, branch, spare)[0]
        value = min(values[row], reward[row // width, row % width] + discount * later)
        values[row], largest = value, max(largest, values[row] - value)
    return largest
