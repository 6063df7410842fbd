"""Episodes of a factored model, and their scores.

A batch of states is a table (N, V + K): each variable's position, and then what each sensor shows.
θ is part of it, so the `thetas` that a flat model needs beside its states are all 0.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.random import Generator

from dfg.backend import active
from dfg.core import Array
from dfg.core.arrays import logs
from dfg.errors import InvalidInputError
from dfg.model.factored.compiled import Compiled
from dfg.model.factored.model import FactoredModel
from dfg.model.objective import Objective, check_bounded, with_zeros_finite
from dfg.protocol.factored import LEAF, UNKNOWN
from dfg.schemes.factored import simulation


def _slots(compiled: Compiled, before: Array, after: Array) -> Array:
    return np.ascontiguousarray(np.hstack([before[:, : len(compiled.sizes)], after]).T, np.int32)


class FactoredSimulation:
    """Each episode has all of its luck from its own generator."""

    def __init__(
        self,
        model: FactoredModel,
        generators: Sequence[Generator],
        start: tuple[Array, int] | None = None,
    ) -> None:
        """`start` is the variables (N, V) and the last action, in place of the model's start."""
        self._compiled, self._generators = model.compiled, generators
        scope, n = model.scope, len(generators)
        self._is_shown = np.array([*scope.seen, *[True] * len(scope.sensors)])
        self.states, self.thetas = np.zeros((n, len(self._is_shown)), np.int32), np.zeros(n, int)
        move = last = model.n_actions
        if start is not None:
            self.states[:, : len(scope.seen)], last = start
            move = model.n_actions + 1
        self._draw(np.arange(n), np.full(n, move), np.full(n, last))

    def observe(self, playing: Array) -> Array:
        return np.where(self._is_shown, self.states[playing], np.int64(UNKNOWN))

    def act(self, playing: Array, actions: Array) -> None:
        self._draw(playing, actions, actions)

    def _draw(self, playing: Array, moves: Array, lasts: Array) -> None:
        compiled, run, n = self._compiled, active().run, len(self._compiled.sizes)
        forest, wiring, width = compiled.forest, compiled.wiring, self.states.shape[1]
        luck = np.array([self._generators[i].random(width) for i in playing]).T
        values = _slots(compiled, self.states[playing], self.states[playing])
        run(simulation.sample, forest, wiring.steps[moves].T.ravel(), luck[:n].ravel(), values, n)
        values[:n] = values[n : 2 * n]
        roots = wiring.readings[lasts, : width - n].T.ravel()
        run(simulation.sample, forest, roots, luck[n:].ravel(), values, 2 * n)
        self.states[playing] = values[n:].T


class FactoredRules:
    """What `Rules` has for scoring. `reward` and `success` are None where the model has none."""

    def __init__(self, model: FactoredModel) -> None:
        self._compiled = compiled = model.compiled
        self.reward, self.success = compiled.rewards or None, compiled.success
        self.scored, self.discount = compiled.scored, model.discount
        self.max_steps, self.horizon = model.max_steps, model.horizon

    def _entries(self, roots: Array, before: Array, after: Array) -> Array:
        """The entry of the leaf that each of the roots (N|1, F) leads to: (F, N)."""
        forest, values = self._compiled.forest, _slots(self._compiled, before, after)
        roots = np.broadcast_to(roots, (len(before), roots.shape[1])).T
        leaves = active().run(simulation.leaves, forest, roots.flatten(), values)
        return forest.start[leaves].reshape(roots.shape)

    def _endings(self, states: Array) -> Array:
        entries = self._entries(self._compiled.wiring.readings[:1, -2:], states, states)
        return self._compiled.forest.target[entries] == 1

    def succeeds(self, states: Array, thetas: Array) -> Array:
        return self._endings(states)[1]

    def ends(self, states: Array, thetas: Array) -> Array:
        return self._endings(states).any(axis=0)

    def pays(self, states: Array, actions: Array, next_states: Array, thetas: Array) -> Array:
        if self.reward is None:
            return 1.0 * self.succeeds(next_states, thetas)
        entries = self._entries(self._compiled.reward_roots[actions], states, next_states)
        return self._compiled.forest.weight[entries].sum(axis=0)

    def log_goal(self, states: Array) -> tuple[Array, float]:
        """The goal's log weight, with each term's largest as 0; and the least that is finite."""
        compiled = self._compiled
        ranges = [logs(term.weight[term.start[:-1][term.slot == LEAF]]) for term in compiled.goal]
        entries = self._entries(compiled.roots("goal", 1), states, states)
        peak = sum(own.max() for own in ranges)
        least = sum(own.min(initial=own.max(), where=own > -np.inf) for own in ranges)
        return compiled.forest.log_weight[entries].sum(axis=0) - peak, least - peak


class FactoredObjective(Objective):
    """Its `utility` only says whether a goal is for every step."""

    @classmethod
    def played_in(
        cls, model: FactoredModel, horizon: int | None, discount: float | None = None
    ) -> Self:
        discount = discount or model.discount
        rules, name = FactoredRules(model), model.parts.goal_name
        if rules.scored:
            return cls(rules, None, False, horizon, discount)
        if name is None:
            raise InvalidInputError("The model has no rewards, no success and no goal to play for.")
        check_bounded(horizon, discount)
        is_logged = name != "terminal_goal"
        return cls(rules, is_logged, is_logged or horizon is None, horizon, discount)

    def _goal_at(self, states: Array, thetas: Array) -> Array:
        if self.utility is None:
            return np.zeros(len(states))
        log_weights, least = self.rules.log_goal(states)
        n_steps = self.horizon or 1 / (1 - self.discount)
        return (
            with_zeros_finite(log_weights, least, n_steps) if self.utility else np.exp(log_weights)
        )
