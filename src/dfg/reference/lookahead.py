"""Point-based value iteration. A value function is the upper surface of a set of vectors."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.protocol.lookahead import (
    ABREAST,
    GAIN,
    SUPPORT,
    TIE,
    TOGETHER,
    TRACE,
    Beliefs,
    Process,
    Rows,
    Scratch,
    Sweeper,
)

SLOWNESS = 100.0  # a counted budget is divided by this, so that a search here ends in seconds


def _dense(rows: Rows, which: Array, width: int) -> Array:
    table = np.zeros((len(which), width))
    for line, row in zip(table, which.tolist(), strict=True):
        entries = slice(rows.start[row], rows.start[row + 1])
        line[rows.column[entries]] = rows.value[entries]
    return table


def _moves(process: Process, states: Array, action: int) -> Array:
    n_states, n_actions = process.reward.shape
    return _dense(process.moves, states * n_actions + action, n_states)


def _sights(process: Process, states: Array, action: int) -> Array:
    return _dense(process.sights, process.sensor[action] + states, process.n_outcomes)


def _entries(beliefs: Beliefs, row: int) -> tuple[Array, Array]:
    entries = slice(beliefs.rows[row].start, beliefs.rows[row].end)
    return beliefs.state[entries].astype(int), beliefs.weight[entries]


def bellman(sweeper: Sweeper, first: int, later: Array, now: Array, chosen: Array) -> None:
    """Back up ABREAST states from `first`: their value and progress in `now`, from `later` (Z, 2).

    Of the best actions, the one `chosen` is the first with the most progress.
    """
    ahead = sweeper.ahead.reshape(-1, TOGETHER, 2, ABREAST)
    for bundle, out in enumerate(ahead, first // ABREAST * len(ahead)):
        slots = slice(*sweeper.start[bundle : bundle + 2])
        sums = np.einsum("sai,sik->aki", sweeper.chance[slots], later[sweeper.target[slots]])
        out[:] = sweeper.gains[bundle] + np.array(sweeper.discounts)[:, None] * sums
    values, progress = sweeper.ahead.transpose(1, 0, 2)
    best = values.max(axis=0)
    progress = np.where(values >= best - TIE * np.abs(best), progress, -np.inf)
    most, states = progress.max(axis=0), slice(first, first + ABREAST)
    now[states, 0], now[states, 1] = best, most
    chosen[states] = (progress >= most - TIE * np.abs(most)).argmax(axis=0)


def branch(
    process: Process, beliefs: Beliefs, row: int, action: int, scratch: Scratch, out: Beliefs
) -> int:
    """P(z', o) = O(o | z', a) Σ_z T(z' | z, a) b(z), as a row of `out` for each outcome; how many.

    What is rare or faint in a block comes last, together, as outcome O + block.
    """
    states, weights = _entries(beliefs, row)
    predicted = weights @ _moves(process, states, action)
    reached = np.flatnonzero(predicted)
    joint = _sights(process, reached, action).T * predicted[reached]
    clear = joint * (joint >= process.faint)
    clear[clear.sum(axis=1) <= process.rare] = 0
    branches = {outcome: clear[outcome] for outcome in np.flatnonzero(clear.any(axis=1))}
    if process.rare > 0:
        rest, blocks = (joint - clear).sum(axis=0), process.block_of[reached]
        rest += TRACE * predicted[reached]
        branches |= {process.n_outcomes + b: rest * (blocks == b) for b in np.unique(blocks)}
    end = 0
    for i, (outcome, chances) in enumerate(branches.items()):
        held = reached[chances > 0]
        start, end = end, end + len(held)
        out.state[start:end], out.weight[start:end] = held, chances[chances > 0]
        out.rows[i] = start, end, process.block_of[held[0]], outcome, 0, chances.sum()
    return len(branches)


def best_vector(
    values: Array, origin: int, width: int, count: int, beliefs: Beliefs, row: int, spare: Array
) -> tuple[float, int]:
    """max_m Σ_z b(z) α_m(z) over a table's first `count` columns, and the m that has it."""
    states, weights = _entries(beliefs, row)
    sums = weights @ values[origin + states[:, None] * width + np.arange(count)]
    return sums.max(), sums.argmax()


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
    """Write Σ_z' T(z' | z, a) Σ_o O(o | z', a) α_o(z') for each state z of a block.

    α_o is the column that o's branch names, on the shelf of its block. Without one, it is that of
    the block's last branch, or else the shelf's last column.
    """
    moves = _moves(process, np.arange(process.first[block], process.first[block + 1]), action)
    reached, later = np.flatnonzero(moves.any(axis=0)), np.zeros(len(process.reward))
    for z, sights in zip(reached, _sights(process, reached, action), strict=True):
        shelf, own = (
            shelves[process.block_of[z]],
            branches[branches["block"] == process.block_of[z]],
        )
        columns = np.full(process.n_outcomes, own[-1].column if len(own) else shelf.count - 1)
        named = own[own["outcome"] < process.n_outcomes]
        columns[named["outcome"]] = named["column"]
        later[z] = sights @ values[shelf.origin + z * shelf.width + columns]
    out[: len(moves)] = moves @ later


def sawtooth(
    values: Array, shelf: Any, beliefs: Beliefs, row: int, spare: Array
) -> tuple[float, int]:
    """max_p gain_p · min_z b(z) / p(z), or 0: how far below its corners a convex function is.

    The minimum is over a point's own states. Returns the point too, or -1.
    """
    (states, weights), columns = _entries(beliefs, row), np.arange(shelf.count)
    points = values[shelf.origin + states[:, None] * shelf.width + columns]
    gains, sizes = (values[shelf.notes + note * shelf.width + columns] for note in (GAIN, SUPPORT))
    inside = np.flatnonzero((points > 0).sum(axis=0) == sizes)
    drops = gains[inside] / (points[:, inside] / weights[:, None].clip(1e-300)).max(axis=0)
    return (drops.max(), inside[drops.argmax()]) if (drops > 0).any() else (0.0, -1)
