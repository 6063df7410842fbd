"""Drawing what happens in a model, for many episodes at once, from given uniform numbers."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from dfg.core import Array
from dfg.model import Model
from dfg.model.channels import NoiselessChannel


def draw(weights: Array, uniforms: Array) -> Array:
    """An index along the last axis. One with no weight is never drawn."""
    ends = weights.cumsum(axis=-1)
    return (ends <= uniforms[..., None] * ends[..., -1:]).sum(axis=-1)


def draw_between(weights: Array, first: Array, last: Array, uniforms: Array) -> Array:
    """An index from each `first` up to its `last`, or -1 where those have no weight."""
    entries = first[:, None] + np.arange((last - first).max(initial=1))
    inside, padded = entries < last[:, None], np.zeros(entries.shape)
    padded[inside] = weights[entries[inside]]
    drawn = first + draw(padded, uniforms)
    return np.where(drawn < last, drawn, -1)


def next_states(
    model: Model, states: Array, thetas: Array, actions: Array, uniforms: Array
) -> Array:
    dynamics = model.dynamics
    edge, episode = dynamics.edges_of(actions * model.n_states + states)
    start = np.searchsorted(episode, np.arange(len(states) + 1))
    drawn = draw_between(dynamics.chances(edge, thetas[episode]), start[:-1], start[1:], uniforms)
    return dynamics.target[edge[drawn]].astype(np.int64)


def observations(model: Model, states: Array, thetas: Array, uniforms: Array) -> Array:
    """An outcome for each channel, from `uniforms` of shape (N, K)."""
    outcomes = np.empty(uniforms.shape, np.int64)
    for k, channel in enumerate(model.channels):
        if isinstance(channel, NoiselessChannel):
            outcomes[:, k] = channel.outcome[states]
        else:
            outcomes[:, k] = draw(channel.rows(states, thetas), uniforms[:, k])
    return outcomes


def _first(belief: Array, generators: Sequence[Generator]) -> Array:
    """A draw for each episode. Among equals it is `integers`, as in the paper's protocol."""
    possible = np.flatnonzero(belief)
    chances = None if np.ptp(belief[possible]) == 0 else belief[possible]
    if len(possible) == 1:
        return possible.repeat(len(generators))
    return np.array([rng.choice(possible, p=chances) for rng in generators])


class Simulation:
    """Episodes played out in a model, each with all of its luck from its own generator."""

    def __init__(
        self,
        model: Model,
        generators: Sequence[Generator],
        start: tuple[Array, Array] | None = None,
    ) -> None:
        """`start` has the states and the hypotheses; by default they are drawn as the rules say."""
        self._model, self._generators = model, generators
        self.thetas = start[1] if start else _first(model.rules.theta_belief, generators)
        self.states = start[0] if start else _first(model.rules.state_belief, generators)

    def observe(self, playing: Array) -> Array:
        luck = np.array([self._generators[i].random(len(self._model.channels)) for i in playing])
        return observations(self._model, self.states[playing], self.thetas[playing], luck)

    def act(self, playing: Array, actions: Array) -> None:
        luck = np.array([self._generators[i].random() for i in playing])
        before = self.states[playing], self.thetas[playing]
        self.states[playing] = next_states(self._model, *before, actions, luck)
