"""Dynamic programming on the states alone, with the moves and rewards averaged over θ."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.errors import DfgError
from dfg.filtering.flat import FlatBelief
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.model.objective import Objective
from dfg.planning.diagnosis import none_open
from dfg.planning.lookahead import dynamic, rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.dynamic import BestActions
from dfg.planning.lookahead.problem import with_progress
from dfg.planning.planner import Choice, Planner

LONG_RUN = 0.999  # the discount that stands for it
MOST_MOVES, LEAST_HYPOTHESES = 10_000_000, 8  # hypotheses are sampled if their moves are more
SAME_DIGITS = 2  # of the log beliefs that share a plan


class AveragedPlanner(Planner):
    """Plans again whenever the belief in θ has changed, and as if it would not change again."""

    recedes = False

    def __init__(self, model: Model, goal: Goal | None, horizon: int | None) -> None:
        discount = model.rules.discount
        discount = LONG_RUN if horizon is None and discount == 1 else discount
        self._model, self.objective = model, Objective.of(model, goal, horizon, discount)
        self._tables: dict[bytes, tuple[int | None, BestActions]] = {}  # those of the last step

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()
        earlier, self._tables = self._tables, {}
        actions = np.empty(len(belief), np.int64)
        for i, log_theta in enumerate(belief.log_theta):
            key = (log_theta.round(SAME_DIGITS) + 0.0).tobytes()
            plan = self._tables.get(key) or earlier.get(key)
            if plan is None or (steps_left or 0) > (plan[0] or 0):
                plan = steps_left, self._table(np.frombuffer(key, log_theta.dtype), steps_left)
            self._tables[key] = plan
            actions[i] = self._action(belief.select([i]), plan[1], steps_left)
        actions, n_actions = actions[position], self._model.n_actions
        return Choice(actions, np.eye(n_actions + 1, n_actions)[actions])

    def _action(self, belief: FlatBelief, table: BestActions, steps_left: int | None) -> int:
        """The open action that is best in the most probable states."""
        position, theta = np.nonzero(belief.log_joint[0] > -np.inf)
        is_open = self._model.open_actions(belief.states[position], theta).all(axis=0)
        weights = np.exp(belief.log_state[0], dtype=np.float64)
        best = table.actions[min(steps_left or 1, len(table.actions)) - 1, belief.states]
        if len(agreed := np.unique(best[weights > 0])) == 1 and is_open[agreed[0]]:
            return int(agreed[0])
        values = np.where(is_open, weights @ table.values[belief.states], -np.inf)
        return int(values.argmax()) if is_open.any() else -1

    def _table(self, log_theta: Array, steps_left: int | None) -> BestActions:
        model, objective, dynamics = self._model, self.objective, self._model.dynamics
        states, x, u = (
            np.arange(model.n_states),
            dynamics.source + np.int64(0),
            dynamics.action + np.int64(0),
        )
        edges, x_new = np.arange(dynamics.n_edges), dynamics.target + np.int64(0)
        shape, row = (model.n_states, model.n_actions), x * model.n_actions + u
        goes_on, paid, arrives = np.zeros((3, dynamics.n_edges))
        alive, final, is_open = np.zeros(shape[0]), np.zeros(shape[0]), np.zeros(shape, bool)
        for h, weight in self._sample(np.exp(log_theta, dtype=np.float64)):
            theta, thetas = np.full(shape[0], h), np.full(len(edges), h)
            # As in a listing, a goal goes on counting where an episode has ended.
            lasts = ~model.rules.ends(states, theta) | (objective.utility is not None)
            chance = weight * lasts[x] * dynamics.chances(edges, thetas)
            goes_on += chance * lasts[x_new]
            paid += chance * objective.for_move(x, u, x_new, thetas)
            arrival = objective.arrival(states, theta)
            arrives += 0 if arrival is None else chance * arrival[x_new]
            alive += weight * lasts
            final += weight * objective.at_horizon(states, theta)
            is_open |= model.open_actions(states, theta)
        given_alive, kept = 1 / alive.clip(1e-300)[x], goes_on > 0
        moves = rows.from_entries(
            row[kept], as_index(x_new[kept]), (goes_on * given_alive)[kept], is_open.size
        )
        reward, arrivals = (
            np.bincount(row, part * given_alive, is_open.size).reshape(shape)
            for part in (paid, arrives)
        )
        is_open |= ~is_open.any(axis=1, keepdims=True)
        goal = None if arrival is None else arrivals
        mdp, outlook = with_progress(
            moves, reward, is_open, goal, objective.horizon, objective.discount
        )
        if objective.horizon is None or steps_left is None:
            return dynamic.without_dawdling(mdp, dynamic.settled(mdp, Budget(None)), Budget(None))
        return dynamic.by_stage(mdp, np.array([final, outlook]), steps_left, Budget(None))

    def _sample(self, belief: Array) -> list[tuple[int, float]]:
        """Hypotheses and their weights: all that are possible, or some drawn in proportion."""
        n, possible = (
            max(MOST_MOVES // self._model.dynamics.n_edges, LEAST_HYPOTHESES),
            belief.nonzero()[0],
        )
        if len(possible) > n:
            belief = np.random.default_rng(0).multinomial(n, belief / belief.sum())
        return [(h, belief[h] / belief.sum()) for h in belief.nonzero()[0]]

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return none_open(belief)

    def facts(self) -> dict[str, Any]:
        span = {"horizon": self.objective.horizon, "discount": self.objective.discount}
        return {"planner": "averaged-dynamic-programming", "summary": "too large to list", **span}
