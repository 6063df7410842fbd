"""RockSample: sense rocks from afar, sample the good ones, and leave by the last column."""

import math

import numpy as np

from dfg.core import Array, checks, limits
from dfg.envs import grid
from dfg.envs.grid_world import GridWorld
from dfg.model import Shared


class RockSample(GridWorld):
    """States are cell + cells · (mask + 2^rocks · event); bit r of θ says that rock r is good.

    Bit r of the mask says that rock r has been sampled. The event is 1 + r just after sensing
    rock r, rocks + 1 just after taking a sample, and otherwise 0.

    Attributes:
        layout: (rocks,) the rocks' cells.
    """

    name = "rocksample"
    iterations = 100
    legend = "G good rock, B bad rock (lower case once sampled), E exit"
    belief_caption = "P(good rock)"

    def __init__(self, size: int = 4, layout_seed: int = 0, rocks: int = 3) -> None:
        self.size = size = limits.GRID_SIDE.read("size", size, 2)
        self.start_state = size // 2 * size
        self.rocks = rocks = limits.ROCKS.read("rocks", rocks)
        checks.count(f"rocks, on a grid of size {size},", rocks, 1, size * (size - 1) - 1)
        self._shape = (rocks + 2, 2**rocks, size**2)
        n_states, context = math.prod(self._shape), f"size={size} with rocks={rocks}"
        limits.ROCK_STATES.check(n_states, context)
        limits.ROCK_READINGS.check(n_states * size**2, context)  # each cell has a channel
        self.horizon = 2 * (size + rocks - 1)
        self.max_steps = 2 * self.horizon + 1
        self.action_names = (*grid.MOVES, *(f"sense {r}" for r in range(rocks)), "sample")
        self.layout = grid.layouts("rocksample", size, layout_seed, rocks, draw_layouts)
        self._good = np.arange(2**rocks) >> np.arange(rocks)[:, None] & 1  # (rocks, H)

        weights = np.array([1, 1, 1, 1, *[0.7] * rocks, 0.8])
        event, mask, cell = np.indices(self._shape).reshape(3, -1)
        position = np.array([[0.99, 0.1], [0.01, 0.9], [0, 0]])[:, :, None]
        self._set_model(
            start=np.arange(len(cell)) == self.start_state,
            reward=self.reward,
            next_state=self._next_state(mask, cell)[:, :, None],
            observation=[Shared(position, cell == c) for c in range(size**2)]
            + [self._rock_channel(rock, event, mask, cell) for rock in range(rocks)],
            filter_only=range(size**2),
            terminal_goal=self._goal(mask, cell),
            action_prior=weights / weights.sum(),
        )

    def _next_state(self, mask: Array, cell: Array) -> Array:
        rocks, rock_bit = len(self.layout), np.zeros(self.size**2, int)
        rock_bit[self.layout] = 1 << np.arange(rocks)
        fresh = rock_bit[cell] & ~mask
        outcomes = [(0, mask, moved) for moved in grid.neighbours(self.size)[:, cell]]
        outcomes += [(1 + rock, mask, cell) for rock in range(rocks)]
        outcomes.append(((rocks + 1) * (fresh > 0), mask | fresh, cell))
        targets = np.stack([np.ravel_multi_index(o, self._shape) for o in outcomes], axis=1)
        return np.where(self._in_exit(cell)[:, None], np.arange(len(cell))[:, None], targets)

    def _rock_channel(self, rock: int, event: Array, mask: Array, cell: Array) -> Shared:
        """Its tables are a reading from each distance, a sample's reading, and no reading."""
        accuracy = np.minimum(0.99, 0.5 + 0.5 * 2 ** (-np.arange(self.size) / 2))
        accuracy = np.append(accuracy, 0.999)[:, None]
        tables = np.zeros((3, self.size + 2, len(self._good[rock])))
        tables[:2, :-1] = grid.binary(np.where(self._good[rock], accuracy, 1 - accuracy))
        tables[2, -1] = 1
        distance = grid.offsets(self.size).max(axis=0)[self.layout[rock], cell]
        sampled = (event == len(self.layout) + 1) & (distance == 0) & (mask >> rock & 1 > 0)
        kind = np.select([event == 1 + rock, sampled], [distance, self.size], self.size + 1)
        return Shared(tables, kind)

    def _goal(self, mask: Array, cell: Array) -> Shared:
        """Its rows are each mask outside the exit, then each mask inside it."""
        haul = self._good.T @ (6 * self._good - 4)
        weights = np.exp(np.concatenate([haul, haul + 0.5]))
        row = mask + len(haul) * self._in_exit(cell)
        return Shared(weights / (np.bincount(row) @ weights), row)

    def _in_exit(self, states: Array) -> Array:
        return states % self.size == self.size - 1

    def _mask(self, states: Array) -> Array:
        return np.unravel_index(states, self._shape)[1]

    def is_success(self, states: Array, thetas: Array) -> Array:
        return self._in_exit(states)

    def reward(self, states: Array, actions: Array, next_states: Array, thetas: Array) -> Array:
        taken = self._mask(next_states) & ~self._mask(states)
        return 2.0 * (taken & thetas > 0) - 3.0 * (taken & ~thetas > 0) + self._in_exit(next_states)

    def extra_scores(self, states: Array, thetas: Array) -> dict[str, float]:
        present = np.bitwise_count(thetas).sum()
        found = np.bitwise_count(self._mask(states) & thetas).sum()
        return {"retrieval_rate": float(found / present)} if present else {}

    def symbols(self, state: int, theta: int) -> list[str]:
        cells = ["E" if self._in_exit(cell) else "." for cell in range(self.size**2)]
        for rock, cell in enumerate(self.layout):
            letter = "G" if theta >> rock & 1 else "B"
            cells[cell] = letter.lower() if self._mask(state) >> rock & 1 else letter
        return cells

    def cell_beliefs(self, theta_belief: Array) -> Array:
        beliefs = np.full(self.size**2, np.nan)
        beliefs[self.layout] = self._good @ theta_belief
        return beliefs


def draw_layouts(size: int, rocks: int, rng: np.random.Generator) -> Array:
    free = [cell for cell in range(size**2) if cell != size // 2 * size and cell % size < size - 1]
    return np.sort(rng.choice(free, rocks, replace=False))
