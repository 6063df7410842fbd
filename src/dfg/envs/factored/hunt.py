"""Things lie anywhere on a field. Find them by their detectors, and step on them."""

import math
from functools import partial
from typing import Any

import numpy as np

from dfg.core import limits
from dfg.envs.factored.bundled import Chances, State, chance
from dfg.envs.factored.field import MOVES, Cell, FieldWorld, Marginals, cells
from dfg.model import FactoredModel, Variable

EARSHOT = 2  # cells


class Hunt(FieldWorld):
    """A thing pays 10. Its detector beeps 80% of the time within earshot, and else 5%."""

    name = "hunt"
    legend = "T a thing not yet found"
    belief_caption = "P(a thing)"
    is_faint = True

    def __init__(self, size: int = 5, things: int = 2) -> None:
        self.size = size = limits.HUNT_SIDE.read("size", size, 2)
        self.things = limits.THINGS.read("things", things)
        self._names = names = [f"thing {i}" for i in range(self.things)]
        start, *others = field = cells(size)
        anywhere = dict.fromkeys(others, 1 / len(others))

        variables = {"robot": Variable(field, start=start, step=self.walk, seen=True)}
        for name in names:
            step = partial(self._taken, name)
            variables[name] = Variable([*field, "found"], start=anywhere, step=step)
        model = FactoredModel(
            variables=variables,
            actions=[*MOVES],
            sensors={f"detector {i}": partial(_detector, name) for i, name in enumerate(names)},
            rewards=[partial(self._prize, name) for name in names],
            terminal=lambda state: all(state[name] == "found" for name in names),
            discount=0.95,
        )
        super().__init__(model)

    def _taken(self, thing: str, state: State, action: str) -> Any:
        at = state[thing]
        return "found" if at == self.walk(state, action) else at

    def _prize(self, thing: str, state: State, action: str) -> float:
        return 10 if state[thing] == self.walk(state, action) else 0

    def symbols(self, values: State) -> dict[Cell, str]:
        return {values[name]: "T" for name in self._names if values[name] != "found"}

    def cell_beliefs(self, marginals: Marginals) -> dict[Cell, float]:
        is_empty = np.prod([1 - marginals[name][:-1] for name in self._names], axis=0)
        return dict(zip(cells(self.size), 1 - is_empty, strict=True))


def _detector(thing: str, state: State, action: str | None) -> Chances | str:
    if (at := state[thing]) == "found":
        return "found"
    return chance(0.8 if math.dist(at, state["robot"]) <= EARSHOT else 0.05, "beep", "quiet")
