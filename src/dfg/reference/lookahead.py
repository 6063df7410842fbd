"""Point-based value iteration. A value function is the upper surface of a set of vectors."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.protocol.lookahead import TRACE, Branches, Process, Rows


def _matrix(rows: Rows, width: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((rows.value, rows.column, rows.start), shape=(len(rows.start) - 1, width))


def _by_action(rows: Rows, process: Process) -> list[Any]:
    n_actions, n_states = process.reward.shape
    matrix, height = _matrix(rows, n_states), (len(rows.start) - 1) // n_actions
    return [matrix[a * height : (a + 1) * height] for a in range(n_actions)]


def branch(process: Process, beliefs: Array, items: Array, actions: Array) -> Branches:
    """P(z', o) = O(o | z', a) Σ_z T(z' | z, a) b(z), for each pair of an item and an action."""
    moves, sources = _by_action(process.moves, process), _by_action(process.sources, process)
    pairs, outcomes, rows = [], [], []
    for pair, (item, action) in enumerate(zip(items, actions, strict=True)):
        predicted = beliefs[item] @ moves[action]
        likely = sources[action] @ predicted > process.rare
        rows += [*(sources[action][np.flatnonzero(likely)].toarray() * predicted)]
        rows.append((1.0 * ~likely @ sources[action] + TRACE) * predicted)
        outcomes += [*np.flatnonzero(likely), len(likely)]
        pairs += [pair] * (likely.sum() + 1)
    table = np.array(rows)
    row, column = np.nonzero(table)
    start = np.searchsorted(row, np.arange(len(table) + 1))
    return Branches(np.array(pairs), np.array(outcomes), Rows(start, column, table[row, column]))


def best_vectors(beliefs: Rows, vectors: Array, count: int) -> tuple[Array, Array]:
    """max_m Σ_z b(z) α_m(z) over the first `count` columns of `vectors`, and the m that has it."""
    values = _matrix(beliefs, len(vectors)) @ vectors[:, :count]
    return values.max(axis=1), values.argmax(axis=1)


def backup(process: Process, actions: Array, choices: Array, vectors: Array) -> Array:
    """α(z) = R(z, a) + γ Σ_z' T(z' | z, a) Σ_o O(o | z', a) α_choice(o)(z'), of shape (N, Z).

    `choices` (N, O) names the row of `vectors` (M, Z) to go on with after each outcome.
    """
    moves, sources = _by_action(process.moves, process), _by_action(process.sources, process)
    later = [
        moves[action] @ sources[action].multiply(vectors[choice]).sum(axis=0)
        for action, choice in zip(actions, choices, strict=True)
    ]
    return process.reward[actions] + process.discount * np.array(later)


def sawtooth(beliefs: Rows, points: Rows, gains: Array, n_states: int) -> Array:
    """max_p gain_p · min_z b(z) / p(z), or 0: how far below its corners a convex function is.

    It is known to be `gains` below them at `points`. The minimum is over a point's own states.
    """
    ratios = (row[points.column] / points.value for row in _matrix(beliefs, n_states).toarray())
    shares = [np.minimum.reduceat(ratio, points.start[:-1]) for ratio in ratios]
    return (np.array(shares) * gains).max(axis=1, initial=0.0)
