"""Point-based value iteration, visiting only the states that a belief holds possible."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.numba.support.bundles import add_later, take_best
from dfg.numba.support.compiler import apart, unrolled
from dfg.numba.support.intrinsics import larger
from dfg.numba.support.tiles import count_rows, narrow_sum_rows, sum_rows, top_rows
from dfg.protocol.lookahead import (
    ABREAST,
    GAIN,
    LANES,
    SUPPORT,
    TOGETHER,
    TRACE,
    Beliefs,
    Process,
    Rows,
    Scratch,
    Sweeper,
)

SLOWNESS = 1.0


@unrolled
def _span(rows: Rows, row: int) -> range:
    return range(rows.start[row], rows.start[row + 1])


@unrolled
def _spread(moves: Rows, row: int, weight: float, predicted: Array, live: Array, n: int) -> int:
    """Add a row of moves to `predicted`, and its new states to the `n` in `live`."""
    for e in _span(moves, row):
        target, mass = moves.column[e], weight * moves.value[e]
        if predicted[target] == 0 and mass > 0:
            live[n] = target
            n += 1
        predicted[target] += mass
    return n


@unrolled
def _append(out: Beliefs, row: int, state: int, weight: float) -> None:
    belief = out.rows[np.uint64(row)]
    out.state[np.uint64(belief.end)], out.weight[np.uint64(belief.end)] = state, weight
    belief.end += 1
    belief.chance += weight


@unrolled
def bellman(sweeper: Sweeper, first: int, later: Array, now: Array, chosen: Array) -> None:
    start, target, chance, gains, discounts, ahead = sweeper
    bundle = first // ABREAST * (len(ahead) // TOGETHER)
    for a in range(0, len(ahead), TOGETHER):
        slots, own = (start[bundle], start[bundle + 1]), gains[bundle]
        add_later(target, chance, *slots, later, discounts, own, ahead[a:])
        bundle += 1
    take_best(ahead, now[first:], chosen[first:])


@apart
def branch(
    process: Process, beliefs: Beliefs, row: int, action: int, scratch: Scratch, out: Beliefs
) -> int:
    predicted, live, outcomes, seen, _ = scratch
    sights, sensor, n_live = process.sights, process.sensor[action], 0
    for e in range(beliefs.rows[row].start, beliefs.rows[row].end):
        move = beliefs.state[e] * len(process.sensor) + action
        n_live = _spread(process.moves, move, beliefs.weight[e], predicted, live, n_live)

    n_seen = 0
    for i in range(n_live):
        z = live[i]
        for e in _span(sights, sensor + z):
            outcome, joint = outcomes[sights.column[e]], predicted[z] * sights.value[e]
            if joint < process.faint:
                break
            if outcome.size == 0:
                seen[n_seen], outcome.block = sights.column[e], process.block_of[z]
                n_seen += 1
            outcome.size += 1
            outcome.chance += joint
    for i in range(n_live if process.rare > 0 else 0):
        block = process.block_of[live[i]]
        outcome = outcomes[process.n_outcomes + block]
        if outcome.size == 0:
            seen[n_seen], outcome.block, outcome.chance = process.n_outcomes + block, block, 1.0
            n_seen += 1
        outcome.size += 1

    n_rows = end = 0
    for i in range(n_seen):
        outcome = outcomes[seen[i]]
        if outcome.chance > process.rare:
            new = out.rows[n_rows]
            new.start, new.end, new.block, new.outcome = end, end, outcome.block, seen[i]
            end, n_rows, new.chance = end + outcome.size, n_rows + 1, 0.0
            outcome.place = n_rows
    for i in range(n_live):
        z = live[i]
        mass, rest = predicted[z], 1.0
        for e in _span(sights, sensor + z):
            place = outcomes[sights.column[e]].place
            if mass * sights.value[e] < process.faint:
                break
            if place > 0:
                _append(out, place - 1, z, mass * sights.value[e])
                rest -= sights.value[e]
        if process.rare > 0:
            place = outcomes[process.n_outcomes + process.block_of[z]].place
            _append(out, place - 1, z, mass * (max(rest, 0.0) + TRACE))
        predicted[z] = 0
    for i in range(n_seen):
        outcome = outcomes[seen[i]]
        outcome.size, outcome.place, outcome.chance = 0, 0, 0.0
    return n_rows


@apart
def best_vector(
    values: Array, origin: int, width: int, count: int, beliefs: Beliefs, row: int, spare: Array
) -> tuple[float, int]:
    start, end, best, column = beliefs.rows[row].start, beliefs.rows[row].end, -np.inf, 0
    states, weights = beliefs.state[start:end], beliefs.weight[start:end]
    for first in range(0, count, LANES):
        if count - first > 8:
            top = sum_rows(values, origin + first, width, states, weights, spare)
        else:
            top = narrow_sum_rows(values, origin + first, width, states, weights, spare)
        if top > best:
            for lane in range(min(LANES, count - first)):
                if spare[lane] > best:
                    best, column = spare[lane], first + lane
    return best, column


@apart
def backup(
    process: Process,
    values: Array,
    shelves: Array,
    branches: Array,
    block: int,
    action: int,
    scratch: Scratch,
    out: Array,
) -> None:
    is_live, live, outcomes, _, spare = scratch
    moves, sources, n_actions = process.moves, process.sources, len(process.sensor)
    first, last, n_live = process.first[block], process.first[block + 1], 0
    later, rest, by_block = spare, spare[len(is_live) :], outcomes[process.n_outcomes :]
    for z in range(first, last):
        n_live = _spread(moves, z * n_actions + action, 1.0, is_live, live, n_live)
    for i in range(n_live):
        later[live[i]], rest[live[i]] = 0.0, 1.0
    for i in range(len(branches)):
        by_block[branches[i].block].place = branches[i].column + 1

    # Most outcomes share their block's usual vector, so only the others are visited.
    for i in range(len(branches)):
        shelf, column = shelves[branches[i].block], branches[i].column
        if column + 1 != by_block[branches[i].block].place:
            for e in _span(sources, branches[i].outcome):
                z = sources.column[e]
                own = values[np.uint64(shelf.origin + z * shelf.width + column)]
                later[z] += sources.value[e] * own
                rest[z] -= sources.value[e]
    for i in range(n_live):
        z = live[i]
        shelf, place = shelves[process.block_of[z]], by_block[process.block_of[z]].place
        usual = values[np.uint64(shelf.origin + z * shelf.width + (place or shelf.count) - 1)]
        # Rounding must not leave a share of a value that may be huge.
        later[z] += rest[z] * usual if rest[z] > 2e-15 else 0.0
        is_live[z] = 0
    for i in range(len(branches)):
        by_block[branches[i].block].place = 0

    for z in range(first, last):
        total = 0.0
        for e in _span(moves, z * n_actions + action):
            total += moves.value[e] * later[moves.column[e]]
        out[z - first] = total


@apart
def sawtooth(
    values: Array, shelf: Any, beliefs: Beliefs, row: int, spare: Array
) -> tuple[float, int]:
    start, end, best, column = beliefs.rows[row].start, beliefs.rows[row].end, 0.0, -1
    states, sizes, inverse = beliefs.state[start:end], spare[LANES:], spare[2 * LANES :]
    for e in range(end - start):
        inverse[e] = 1 / max(beliefs.weight[start + e], 1e-300)
    for first in range(0, shelf.count, LANES):
        if top_rows(values, shelf.origin + first, shelf.width, states, inverse, spare) == 0:
            continue
        count_rows(values, shelf.origin + first, shelf.width, states, inverse, sizes)
        notes, top = values[shelf.notes + first :], 0.0
        gains, supports = notes[GAIN * shelf.width :], notes[SUPPORT * shelf.width :]
        for lane in range(min(LANES, shelf.count - first)):
            drop = gains[lane] / spare[lane]
            spare[lane] = drop if sizes[lane] == supports[lane] else 0.0
            top = larger(top, spare[lane])
        if top > best:
            best, column = top, first
            while spare[column - first] < top:
                column += 1
    return best, column
