"""What a picture of a world on a square grid shows. Cells are numbered as in `grid`."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from dfg.core import Array
from dfg.envs.world import World

if TYPE_CHECKING:
    from dfg.experiments import Frame


class Board(NamedTuple):
    """One step of an episode."""

    agent: int | None  # its cell, unless it has left the grid
    symbols: list[str]  # what each cell truly holds, as one letter or a dot
    chances: Array  # of what `belief_caption` names, for each cell; NaN where there is none
    whereabouts: Array | None  # where the agent thinks it is, unless it sees that


class BoardWorld(World, ABC):
    """A world that is drawn as a `Board`."""

    size: int
    legend: str
    belief_caption: str
    is_faint = False  # whether the chances are spread so thin that shading must bring them out

    @abstractmethod
    def board(self, frame: "Frame") -> Board:
        """The truth and the belief in a frame, cell by cell."""

    @abstractmethod
    def whereabouts(self, state_belief: Array) -> Array:
        """A belief over states, summed for each cell."""
