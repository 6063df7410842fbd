"""A lake in which any cell may be a hole: look at the neighbours, and cross to the far corner."""

from typing import Any

from dfg.core import limits
from dfg.envs.factored.bundled import Chances, State, chance
from dfg.envs.factored.field import MOVES, Cell, FieldWorld, Marginals, cells
from dfg.model import FactoredModel, Variable
from dfg.schemes.messages.methods import METHODS

HOLES = 0.2  # the chance of one in each cell but the start and the goal


class Lake(FieldWorld):
    """A look is right 85% of the time. Each episode draws its own holes, which may bar the way."""

    name = "lake"
    legend = "H hole, G goal"
    belief_caption = "P(hole)"

    def __init__(self, size: int = 4) -> None:
        self.size = size = limits.GRID_SIDE.read("size", size, 2)
        start, *unknown, self._goal = cells(size)
        self._unknown = {cell: f"cell {cell}" for cell in unknown}

        variables = {"robot": Variable(cells(size), start=start, step=self.walk, seen=True)}
        for name in self._unknown.values():
            variables[name] = Variable(["ice", "hole"], start=chance(HOLES, "hole", "ice"))
        model = FactoredModel(
            variables=variables,
            actions=[*MOVES, *(f"look {way}" for way in MOVES)],
            sensors={"glimpse": self._glimpse},
            allowed=lambda state, action: self._faced(state, action) != state["robot"],
            success=lambda state: state["robot"] == self._goal,
            terminal=lambda state: self._is_hole(state, state["robot"]),
            discount=0.99,
        )
        super().__init__(model)
        self.horizon = 4 * size - 1

    def _faced(self, state: State, action: str) -> Cell:
        """The cell that an action moves to, or looks at."""
        return self.moved(state["robot"], action.removeprefix("look "))

    def _is_hole(self, state: State, cell: Cell) -> bool:
        return cell in self._unknown and state[self._unknown[cell]] == "hole"

    def _glimpse(self, state: State, action: str | None) -> Chances | None:
        if action is None or action in MOVES:
            return None
        is_hole = self._is_hole(state, self._faced(state, action))
        return chance(0.85 if is_hole else 0.15, "hole", "ice")

    def defaults(self, method: str) -> dict[str, Any]:
        return super().defaults(method) | ({"horizon": self.horizon} if method in METHODS else {})

    def symbols(self, values: State) -> dict[Cell, str]:
        holes = {cell: "H" for cell in self._unknown if self._is_hole(values, cell)}
        return holes | {self._goal: "G"}

    def cell_beliefs(self, marginals: Marginals) -> dict[Cell, float]:
        return {cell: marginals[name][1] for cell, name in self._unknown.items()}
