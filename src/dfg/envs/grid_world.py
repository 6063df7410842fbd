"""What the flat bundled worlds share: a square grid to draw, and the paper's way of playing."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from dfg.core import Array
from dfg.envs.board import Board, BoardWorld
from dfg.model import Model, Names, Rules
from dfg.schemes.messages.methods import METHOD_TABLE, METHODS

if TYPE_CHECKING:
    from dfg.experiments import Frame


class GridWorld(BoardWorld):
    """Its methods take arrays, with one entry for each episode."""

    method = "aif-mp"
    iterations: int  # the paper's, for the methods that are not solved outright
    aif_damping = 0.9
    papers_protocol = True  # to plan from the marginals, and learn nothing from surviving
    start_state = 0

    def _set_model(self, start: Array, reward: Any = None, **tables: Any) -> None:
        rules = Rules(
            state_belief=start / start.sum(),
            max_steps=self.max_steps,
            horizon=self.horizon,
            success=self.is_success,
            terminal=self.is_terminal,
            reward=reward,
        )
        super().__init__(Model(**tables, names=Names(actions=self.action_names), rules=rules))

    def defaults(self, method: str) -> dict[str, Any]:
        defaults = super().defaults(method)
        if method not in METHODS:
            return defaults
        defaults["joint"] = not self.papers_protocol
        if METHOD_TABLE[method].switches.observation_channels:
            return defaults | {"damping": self.aif_damping}
        return defaults | {"iterations": self.iterations}

    def heeds_survival(self, method: str) -> bool:
        return not (self.papers_protocol and method in METHODS)

    @abstractmethod
    def is_success(self, states: Array, thetas: Array) -> Array:
        """Whether an episode ends here in success."""

    def is_terminal(self, states: Array, thetas: Array) -> Array:
        """Whether an episode ends here."""
        return self.is_success(states, thetas)

    @abstractmethod
    def symbols(self, state: int, theta: int) -> list[str]:
        """What each cell truly holds, as one letter or a dot."""

    @abstractmethod
    def cell_beliefs(self, theta_belief: Array) -> Array:
        """For each cell, the probability that `belief_caption` names; NaN where there is none."""

    def board(self, frame: "Frame") -> Board:
        return Board(
            agent=int(self.cell(frame.state)),
            symbols=self.symbols(frame.state, frame.theta),
            chances=self.cell_beliefs(frame.theta_belief),
            whereabouts=self.whereabouts(frame.state_belief),
        )

    def whereabouts(self, state_belief: Array) -> Array:
        return np.bincount(self.cell(np.arange(self.model.n_states)), state_belief)

    def cell(self, states: Array) -> Array:
        return states % self.size**2
