"""Dynamic programming on the states alone, with the moves and rewards averaged over θ."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.errors import DfgError
from dfg.filtering.flat import FlatBelief
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.model.objective import Objective
from dfg.planning.diagnosis import none_open
from dfg.planning.lookahead import dynamic, rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.dynamic import BestActions
from dfg.planning.lookahead.problem import Mdp, with_progress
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
        best = table.at(steps_left)[belief.states]
        if len(agreed := np.unique(best[weights > 0])) == 1 and is_open[agreed[0]]:
            return int(agreed[0])
        values = np.where(is_open, weights @ table.values[belief.states], -np.inf)
        return int(values.argmax()) if is_open.any() else -1

    def _table(self, log_theta: Array, steps_left: int | None) -> BestActions:
        mdp, final = self._averaged(np.exp(log_theta, dtype=np.float64))
        if self.objective.horizon is None or steps_left is None:
            return dynamic.without_dawdling(mdp, dynamic.settled(mdp, Budget(None)), Budget(None))
        return dynamic.by_stage(mdp, final, steps_left, Budget(None))

    def _averaged(self, belief: Array) -> tuple[Mdp, Array]:
        """The process on the states, given that it has not ended there; and its `final` values."""
        model, objective, edges = self._model, self.objective, self._model.dynamics
        x, u, x_new = (part.astype(np.int64) for part in (edges.source, edges.action, edges.target))
        states, row = np.arange(model.n_states), x * model.n_actions + u
        goes_on, paid, arrives = np.zeros((3, edges.n_edges))
        alive, final = np.zeros((2, model.n_states))
        is_open = np.zeros((model.n_states, model.n_actions), bool)
        for h, weight in self._sample(belief):
            theta, thetas = np.full(model.n_states, h), np.full(edges.n_edges, h)
            # As in a listing, a goal goes on counting where an episode has ended.
            lasts = ~model.rules.ends(states, theta) | (objective.utility is not None)
            chance = weight * lasts[x] * edges.chances(np.arange(edges.n_edges), thetas)
            goes_on += chance * lasts[x_new]
            paid += chance * objective.for_move(x, u, x_new, thetas)
            if (arrival := objective.arrival(states, theta)) is not None:
                arrives += chance * arrival[x_new]
            alive += weight * lasts
            final += weight * objective.at_horizon(states, theta)
            is_open |= model.open_actions(states, theta)
        is_open |= ~is_open.any(axis=1, keepdims=True)
        given_alive, kept = 1 / alive.clip(1e-300)[x], goes_on > 0

        def by_row(by_edge: Array) -> Array:
            return np.bincount(row, by_edge * given_alive, is_open.size).reshape(is_open.shape)

        chances = (goes_on * given_alive)[kept]
        moves = rows.from_entries(row[kept], x_new[kept], chances, is_open.size)
        arrivals = None if arrival is None else by_row(arrives)
        span = objective.horizon, objective.discount
        mdp, outlook = with_progress(moves, by_row(paid), is_open, arrivals, *span)
        return mdp, np.array([final, outlook])

    def _sample(self, belief: Array) -> list[tuple[int, float]]:
        """Hypotheses and their weights: all that are possible, or some drawn in proportion."""
        most = max(MOST_MOVES // self._model.dynamics.n_edges, LEAST_HYPOTHESES)
        if np.count_nonzero(belief) > most:
            belief = np.random.default_rng(0).multinomial(most, belief / belief.sum())
        total = belief.sum()
        return [(h, belief[h] / total) for h in belief.nonzero()[0]]

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return none_open(belief)

    def facts(self) -> dict[str, Any]:
        span = {"horizon": self.objective.horizon, "discount": self.objective.discount}
        return {"planner": "averaged-dynamic-programming", "summary": "too large to list", **span}
