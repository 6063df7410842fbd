"""The worlds in which a robot walks a square field. A cell is (x, y), with y growing northwards."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dfg.core import Array
from dfg.envs.board import Board, BoardWorld
from dfg.envs.factored.bundled import BundledWorld, State

if TYPE_CHECKING:
    from dfg.experiments import Frame

Cell = tuple[int, int]
Marginals = Mapping[Any, Array]

MOVES = {"east": (1, 0), "west": (-1, 0), "north": (0, 1), "south": (0, -1)}


def cells(size: int) -> list[Cell]:
    return [(x, y) for x in range(size) for y in range(size)]


class FieldWorld(BundledWorld, BoardWorld):
    """Its first variable is "robot", which is seen, and whose values start with the `cells`."""

    def moved(self, cell: Cell, action: str) -> Cell:
        """The cell after an action. A wall stops a move."""
        east, north = MOVES.get(action, (0, 0))
        x, y = cell[0] + east, cell[1] + north
        return (x, y) if 0 <= x < self.size and 0 <= y < self.size else cell

    def walk(self, state: State, action: str) -> Cell:
        return self.moved(state["robot"], action)

    @abstractmethod
    def symbols(self, values: State) -> dict[Cell, str]:
        """A letter for each cell that holds something."""

    @abstractmethod
    def cell_beliefs(self, marginals: Marginals) -> dict[Cell, float]:
        """The probability that `belief_caption` names, for each cell that has one."""

    def _as_drawn(self, by_cell: Mapping[Cell, Any], otherwise: Any) -> list[Any]:
        side = range(self.size)
        return [by_cell.get((x, y), otherwise) for y in reversed(side) for x in side]

    def board(self, frame: "Frame") -> Board:
        values, marginals = frame.values or {}, frame.marginals or {}
        is_here = self._as_drawn({values["robot"]: True}, False)
        return Board(
            agent=is_here.index(True) if any(is_here) else None,
            symbols=self._as_drawn(self.symbols(values), "."),
            chances=np.array(self._as_drawn(self.cell_beliefs(marginals), np.nan)),
            whereabouts=None,
        )

    def whereabouts(self, state_belief: Array) -> Array:
        chances = self.by_variable(state_belief)["robot"]
        return np.array(self._as_drawn(dict(zip(cells(self.size), chances, strict=False)), 0))

    def sketch(self, values: State) -> list[list[str]]:
        letters = self._as_drawn(self.symbols(values) | {values["robot"]: "@"}, ".")
        return np.reshape(letters, (self.size, -1)).tolist()
