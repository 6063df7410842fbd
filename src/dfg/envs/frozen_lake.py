"""Frozen Lake: cross to the far corner, with the holes unknown and a scan that reveals them."""

import numpy as np

from dfg.core import Array, checks, limits
from dfg.envs import grid
from dfg.envs.grid_world import GridWorld
from dfg.model import Shared


class FrozenLake(GridWorld):
    """States are cell + cells · scanned; θ is one of `hypotheses` sets of holes.

    Attributes:
        layouts: (H, holes) each hypothesis's hole cells.
    """

    name = "frozen-lake"
    iterations = 400
    legend = "H hole, G goal"
    belief_caption = "P(hole)"
    action_names = (*grid.MOVES, "scan")

    def __init__(self, size: int = 4, layout_seed: int = 0, hypotheses: int = 15) -> None:
        self.size = size = limits.GRID_SIDE.read("size", size, 2)
        self.max_steps = self.horizon = 4 * size - 1
        hypotheses = checks.count("hypotheses", hypotheses, 1, 1000)
        self.layouts = grid.layouts("frozen_lake", size, layout_seed, hypotheses, draw_layouts)
        self._holes = holes = grid.marked(self.layouts, size)

        n_cells = size**2
        states, target = np.arange(2 * n_cells), np.arange(n_cells)[:, None] == n_cells - 1
        scanned, cell = np.divmod(states, n_cells)
        # The chance of a wrong reading: at each distance, and last, after a scan.
        error = np.append(0.4 + 0.1 * np.arange(2 * size - 1) / (2 * size - 2), 0.001)[:, None]
        noise = np.where(scanned, len(error) - 1, grid.offsets(size).sum(axis=0)[:, cell])
        position = [grid.indicator(states == state, 0.999, 0.001) for state in states]
        readings = [
            Shared(grid.binary(np.where(holes[c], 1 - error, error)), noise[c])
            for c in range(n_cells)
        ]
        self._set_model(
            start=states == self.start_state,
            transition=grid.slippery_walk(size, 0.1, holes | target, flag_lasts=True),
            observation=position + readings,
            filter_only=range(len(position)),
            goal=grid.softmax_goal((1.0 * target - 2.0 * holes)[cell]),
            action_prior=np.array([1, 1, 1, 1, 0.1]) / 4.1,
        )

    def is_success(self, states: Array, thetas: Array) -> Array:
        return self.cell(states) == self.size**2 - 1

    def is_terminal(self, states: Array, thetas: Array) -> Array:
        return self.is_success(states, thetas) | self._holes[self.cell(states), thetas]

    def symbols(self, state: int, theta: int) -> list[str]:
        return ["H" if hole else "." for hole in self._holes[:-1, theta]] + ["G"]

    def cell_beliefs(self, theta_belief: Array) -> Array:
        return self._holes @ theta_belief


def _can_cross(holes: frozenset[int], neighbours: list[list[int]]) -> bool:
    seen, frontier = {0, *holes}, [0]
    while frontier:
        fresh = set(neighbours[frontier.pop()]) - seen
        seen |= fresh
        frontier += fresh
    return len(neighbours) - 1 in seen


def draw_layouts(size: int, wanted: int, rng: np.random.Generator) -> Array:
    """Draw a pool of crossable lakes, then pick from it those that differ most."""
    n_cells, pool_size = size**2, max(50 * wanted, 500)
    n_holes, neighbours = max(1, (n_cells - 2) // 5), grid.neighbours(size).T.tolist()
    crossable: dict[frozenset[int], bool] = {}
    pool: list[list[int]] = []
    for _ in range(20 * pool_size):
        holes = frozenset((1 + rng.choice(n_cells - 2, n_holes, replace=False)).tolist())
        if holes not in crossable:
            crossable[holes] = _can_cross(holes, neighbours)
            if crossable[holes]:
                pool.append(sorted(holes))
        if len(pool) == pool_size:
            break

    masks = np.zeros((len(pool), n_cells), bool)
    np.put_along_axis(masks, np.array(pool), True, axis=1)
    chosen, nearest = [int(rng.integers(len(pool)))], np.full(len(pool), n_cells)
    while len(chosen) < min(wanted, len(pool)):
        nearest = np.minimum(nearest, (masks != masks[chosen[-1]]).sum(axis=1))
        chosen.append(int(nearest.argmax()))
    return np.array(pool)[chosen]
