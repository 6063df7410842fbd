"""Choosing among equally good policies. With steps to spare, waiting is often one of them.

Ties go to the policy that makes *progress* soonest: it arrives at the goal, earns something, or,
least of all, ends the episode.
"""

import numpy as np

from dfg.core import Array
from dfg.planning.lookahead import rows
from dfg.protocol.lookahead import Rows

SURELY = 1 - 1e-12
ENDING = 0.01  # where the most other progress in a step is 1
NOTABLE = 0.25  # a state with this much progress is one to head for
# What it counts for to be near such a state when the steps run out. An agent with a goal would
# rather that than end in failure, and one without would rather end.
NEAR_A_GOAL, NEAR_A_REWARD = 0.5, 0.001


def patience(horizon: int) -> float:
    """What progress is multiplied by for each step that it is delayed."""
    return 1 - 1 / (horizon + 1)


def progress_of(
    moves: Rows, reward: Array, is_open: Array, arrivals: Array | None, has_horizon: bool
) -> tuple[Array, Array]:
    """That of each step (Z, A), and of each last state. `arrivals` are at the goal, if any."""
    gains = _scaled(np.maximum(reward, 0))
    gains = gains if arrivals is None else _scaled(gains + arrivals)

    progress = (gains + ENDING * endings(moves, reward, is_open)) * is_open

    if not has_horizon:
        return progress, np.zeros(len(reward))
    source = rows.owners(moves) // reward.shape[1]
    steps = rows.distances(moves.column, source, (gains >= NOTABLE).any(axis=1))
    nearness = (steps >= 0) * (1 - 0.5 * steps / max(steps.max(), 1))
    return progress, (NEAR_A_REWARD if arrivals is None else NEAR_A_GOAL) * nearness


def endings(moves: Rows, reward: Array, is_open: Array) -> Array:
    """The chance (Z, A) of ending, or of entering a state that is never left and pays nothing."""
    row = rows.owners(moves)
    loops = (moves.column == row // reward.shape[1]).nonzero()
    stays = np.bincount(row[loops], moves.value[loops], reward.size).reshape(reward.shape)
    is_live = (((stays < SURELY) | (reward != 0)) & is_open).any(axis=1)
    goes_on = np.bincount(row, moves.value * is_live[moves.column], reward.size)
    chances = np.where(goes_on < SURELY, 1 - goes_on, 0).reshape(reward.shape)
    return chances * is_open * is_live[:, None]


def _scaled(values: Array) -> Array:
    return values / (values.max() or 1)
