"""Wumpus World: find the gold among pits and a wumpus, which only sensing gives away."""

import math

import numpy as np

from dfg.core import Array, checks, limits
from dfg.envs import grid
from dfg.envs.grid_world import GridWorld


class Wumpus(GridWorld):
    """States are cell + cells · sensed; θ is one of `hypotheses` caves.

    Attributes:
        layouts: (H, pits + 2) each hypothesis's pit cells, then the wumpus's, then the gold's.
    """

    name = "wumpus"
    iterations = 150
    aif_damping = 0.75
    legend = "P pit, W wumpus, G gold"
    belief_caption = "P(pit or wumpus)"
    action_names = (*grid.MOVES, "sense")

    def __init__(self, size: int = 5, layout_seed: int = 0, hypotheses: int = 25) -> None:
        self.size = size = limits.GRID_SIDE.read("size", size, 2)
        self.horizon, self.max_steps = 2 * (size - 1), 4 * (size - 1)
        hypotheses = checks.count("hypotheses", hypotheses, 1, 1000)
        self.layouts = grid.layouts("wumpus", size, layout_seed, hypotheses, draw_layouts)
        places = np.split(self.layouts, [-2, -1], axis=1)
        pits, wumpus, gold = (grid.marked(cells, size) for cells in places)
        self._deadly, self._gold = pits | wumpus, gold

        sensed, cell = np.divmod(np.arange(2 * size**2), size**2)
        adjacent = grid.offsets(size).sum(axis=0) == 1
        senses = [
            grid.binary(np.where(sensed[:, None], np.where(fact[cell], 0.9, 0.01), 0.5))
            for fact in (adjacent @ pits, adjacent @ wumpus, gold)
        ]
        position = [grid.indicator(cell == c, 0.95, 0.005) for c in range(size**2)]
        self._set_model(
            start=np.arange(len(cell)) == self.start_state,
            transition=grid.slippery_walk(size, 0.01, self._deadly, flag_lasts=False),
            observation=[*senses, *position],
            goal=grid.softmax_goal((1.0 * gold - self._deadly)[cell]),
            action_prior=np.array([1, 1, 1, 1, 0.7]) / 4.7,
        )

    def is_success(self, states: Array, thetas: Array) -> Array:
        return self._gold[self.cell(states), thetas]

    def is_terminal(self, states: Array, thetas: Array) -> Array:
        return self.is_success(states, thetas) | self._deadly[self.cell(states), thetas]

    def symbols(self, state: int, theta: int) -> list[str]:
        *pits, wumpus, gold = self.layouts[theta]
        contents = dict.fromkeys(pits, "P") | {wumpus: "W", gold: "G"}
        return [contents.get(cell, ".") for cell in range(self.size**2)]

    def cell_beliefs(self, theta_belief: Array) -> Array:
        return self._deadly @ theta_belief


def draw_layouts(size: int, wanted: int, rng: np.random.Generator) -> Array:
    n_free, n_pits = size**2 - 1, max(1, round(0.16 * size**2))
    possible = math.comb(n_free, n_pits) * math.perm(n_free - n_pits, 2)
    layouts: dict[tuple[int, ...], None] = {}
    while len(layouts) < min(wanted, possible):
        *pits, wumpus, gold = 1 + rng.choice(n_free, n_pits + 2, replace=False)
        layouts[(*sorted(pits), wumpus, gold)] = None
    return np.array(list(layouts))
