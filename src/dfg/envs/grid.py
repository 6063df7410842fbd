"""Square grids. A cell is row · size + column, with row 0 on top."""

import json
from collections.abc import Callable
from importlib.resources import files

import numpy as np
from numpy.random import Generator

from dfg.core import Array, checks
from dfg.model import Shared, SparseTransition

MOVES = ("left", "down", "right", "up")


def layouts(
    world: str, size: int, seed: int, count: int, draw: Callable[[int, int, Generator], Array]
) -> Array:
    """The paper's layouts where it has them, or else `draw(size, count, rng)`.

    The paper's are stored, because NumPy does not promise a generator's stream across versions.
    """
    seed = checks.count("layout_seed", seed, 0, 2**63)
    stored = json.loads(files(__package__).joinpath("layouts.json").read_bytes())[world]
    published = stored["seeds"].get(str(seed), ())
    if size == stored["size"] and count == len(published):
        return np.array(published)
    return draw(size, count, np.random.default_rng(seed))


def neighbours(size: int) -> Array:
    """The cell that each move leads to, of shape (4, cells). A move off the grid stays put."""
    row, column = np.divmod(np.arange(size**2), size)
    down, right = np.array([[0, 1, 0, -1], [-1, 0, 1, 0]])[:, :, None]
    return (row + down).clip(0, size - 1) * size + (column + right).clip(0, size - 1)


def offsets(size: int) -> Array:
    """The rows and the columns between every two cells, of shape (2, cells, cells)."""
    places = np.array(np.divmod(np.arange(size**2), size))
    return np.abs(places[:, :, None] - places[:, None, :])


def marked(cells: Array, size: int) -> Array:
    """From each hypothesis's list of cells to a mask of shape (cells, H)."""
    return (cells == np.arange(size**2)[:, None, None]).any(axis=2)


def binary(p_one: Array) -> Array:
    """A two-outcome channel from P(y = 1)."""
    return np.stack([1 - p_one, p_one])


def indicator(true: Array, hit: float, false_alarm: float) -> Shared:
    """A noisy two-outcome channel for a fact about the state."""
    return Shared(binary(np.array([[false_alarm], [hit]])), true)


def softmax_goal(utility: Array) -> Array:
    weights = np.exp(utility)
    return weights / weights.sum(axis=0)


def slippery_walk(size: int, slip: float, absorbing: Array, flag_lasts: bool) -> SparseTransition:
    """States cell + cells · flag, with four moves that slip and an action that sets the flag.

    `absorbing` has shape (cells, H).
    """
    n_cells = size**2
    states = np.arange(2 * n_cells)
    flag, cell = np.divmod(states, n_cells)
    stuck, moved = absorbing[cell], neighbours(size)[:, cell] + n_cells * flag * flag_lasts
    outcomes = [(4, cell + n_cells, ~stuck)] + [(action, states, stuck) for action in range(5)]
    for chosen, happens in np.ndindex(4, 4):
        chance = 1 - slip if chosen == happens else slip / 3
        outcomes.append((chosen, moved[happens], chance * ~stuck))
    actions, targets, probabilities = zip(*outcomes, strict=True)
    return SparseTransition(
        source=np.tile(states, len(outcomes)),
        action=np.repeat(actions, len(states)),
        target=np.concatenate(targets),
        probability=np.concatenate(probabilities),
    )
