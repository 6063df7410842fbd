"""Smith and Simmons's RockSample: check rocks from afar, sample the good ones, and leave east."""

import math
import random
from functools import partial
from typing import Any

from dfg.core import checks, limits
from dfg.envs.factored.bundled import Chances, State, chance
from dfg.envs.factored.field import MOVES, Cell, FieldWorld, Marginals, cells
from dfg.model import FactoredModel, Variable

# fmt: off
STANDARD_LAYOUTS = {
    (7, 8): [(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)],
    (11, 11): [
        (0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9),
    ],
}
# fmt: on
HALF_EFFICIENCY = 20  # the distance at which a check is right three times in four


class Rocks(FieldWorld):
    """A good rock pays 10 and is then bad, a bad one costs 10, and leaving pays 10.

    Attributes:
        layout: the rocks' cells. Seed 0 gives the standard ones, where there are any.
    """

    name = "rocks"
    legend = "G good rock, B bad or sampled; the exit is east"
    belief_caption = "P(good rock)"

    def __init__(self, size: int = 7, layout_seed: int = 0, rocks: int | None = None) -> None:
        self.size = size = limits.GRID_SIDE.read("size", size, 2)
        rocks = (8 if size == 7 else size) if rocks is None else rocks
        rocks = limits.FACTORED_ROCKS.read("rocks", rocks)
        self.rocks = checks.count(f"rocks, on a grid of size {size},", rocks, 1, size**2)
        seed = checks.count("layout_seed", layout_seed, 0, 2**63)
        standard = STANDARD_LAYOUTS.get((size, rocks)) if seed == 0 else None
        self.layout = tuple(standard or random.Random(seed).sample(cells(size), rocks))

        places = [*cells(size), "exit"]
        variables = {"robot": Variable(places, start=(0, size // 2), step=self._move, seen=True)}
        for i in range(rocks):
            variables[f"rock {i}"] = Variable(["bad", "good"], step=partial(self._mined, i))
        model = FactoredModel(
            variables=variables,
            actions=[*MOVES, "sample", *(f"check {i}" for i in range(rocks))],
            sensors={"reading": self._reading},
            rewards=[self._pay],
            allowed=self._allowed,
            terminal=lambda state: state["robot"] == "exit",
            discount=0.95,
        )
        super().__init__(model)

    def _move(self, state: State, action: str) -> Any:
        at = state["robot"]
        leaves = at == "exit" or (action == "east" and at[0] == self.size - 1)
        return "exit" if leaves else self.moved(at, action)

    def _mined(self, i: int, state: State, action: str) -> str:
        is_taken = action == "sample" and state["robot"] == self.layout[i]
        return "bad" if is_taken else state[f"rock {i}"]

    def _reading(self, state: State, action: str | None) -> Chances | None:
        if action is None or not action.startswith("check") or state["robot"] == "exit":
            return None
        i = int(action.split()[1])
        right = (1 + 2 ** (-math.dist(state["robot"], self.layout[i]) / HALF_EFFICIENCY)) / 2
        return chance(right if state[f"rock {i}"] == "good" else 1 - right, "good", "bad")

    def _pay(self, state: State, action: str) -> float:
        at = state["robot"]
        if action == "sample" and at in self.layout:
            return 10 if state[f"rock {self.layout.index(at)}"] == "good" else -10
        return 10 if at != "exit" and self._move(state, action) == "exit" else 0

    def _allowed(self, state: State, action: str) -> bool:
        if action in MOVES:
            return state["robot"] == "exit" or self._move(state, action) != state["robot"]
        return action != "sample" or state["robot"] in self.layout

    def symbols(self, values: State) -> dict[Cell, str]:
        return {cell: values[f"rock {i}"][0].upper() for i, cell in enumerate(self.layout)}

    def cell_beliefs(self, marginals: Marginals) -> dict[Cell, float]:
        return {cell: marginals[f"rock {i}"][1] for i, cell in enumerate(self.layout)}
