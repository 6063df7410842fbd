"""What an episode needs beyond a model: a start, an end, a score and a picture."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

import numpy as np

from dfg.envs.simulate import Simulation
from dfg.model import Model
from dfg.records import Array


class Ongoing(Protocol):
    """Episodes under way. `playing` lists those that a call is for."""

    states: Array
    thetas: Array

    def observe(self, playing: Array) -> Array: ...
    def act(self, playing: Array, actions: Array) -> None: ...


class World(ABC):
    """A model with the rules of an episode. Methods take arrays, one entry for each episode.

    Attributes:
        start_state, max_steps: where an episode starts, and the most actions it has.
        horizon, iterations, aif_damping: the paper's settings for planning here.
    """

    name: ClassVar[str]
    iterations: ClassVar[int]
    aif_damping: ClassVar[float] = 0.9
    plans_jointly: ClassVar[bool] = False  # the paper plans from the two marginals
    legend: ClassVar[str]
    belief_caption: ClassVar[str]

    model: Model
    size: int
    action_names: tuple[str, ...]
    start_state: int
    max_steps: int
    horizon: int

    @abstractmethod
    def is_success(self, states: Array, thetas: Array) -> Array:
        """Whether an episode that ends here has succeeded."""

    @abstractmethod
    def is_terminal(self, states: Array, thetas: Array) -> Array:
        """Whether an episode ends here."""

    def reward(self, states: Array, next_states: Array, thetas: Array) -> Array:
        """The reward for a step."""
        return self.is_success(next_states, thetas).astype(float)

    def extra_scores(self, states: Array, thetas: Array) -> dict[str, float]:
        """Any further scores, from the last states of all the episodes."""
        return {}

    @abstractmethod
    def symbols(self, state: int, theta: int) -> list[str]:
        """What each cell truly holds, as one letter or a dot."""

    @abstractmethod
    def cell_beliefs(self, theta_belief: Array) -> Array:
        """For each cell, the probability that `belief_caption` names; NaN where there is none."""

    def begin(self, numbers: Array) -> Ongoing:
        """Start the episodes with these numbers, which seed them."""
        return Simulation(self.model, self.start_state, [*map(np.random.default_rng, numbers)])

    def whereabouts(self, state_belief: Array) -> Array:
        """A belief over states, summed for each cell."""
        return np.bincount(self.cell(np.arange(self.model.n_states)), state_belief)

    def cell(self, states: Array) -> Array:
        return states % self.size**2

    def state_belief(self) -> Array:
        """The belief that an episode starts with."""
        return (np.arange(self.model.n_states) == self.start_state).astype(float)

    def theta_belief(self) -> Array:
        return np.full(self.model.n_hypotheses, 1 / self.model.n_hypotheses)

    def __repr__(self) -> str:
        return f"<{self.name}, {self.size} x {self.size}: {repr(self.model)[1:]}"
