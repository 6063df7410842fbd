"""The message-passing methods as a `Planner`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import logs
from dfg.errors import DfgError
from dfg.model import Model
from dfg.planning.diagnosis import goal_distance, none_open
from dfg.planning.explanation import added_in_turn
from dfg.planning.messages.request import Request, request_for
from dfg.planning.messages.settings import Settings, read_settings, stages
from dfg.planning.messages.starts import Starts, starts_of
from dfg.planning.planner import Choice, Softmax
from dfg.protocol.messages import AnyQuery, Decision, Query


class MessagePlanner(Softmax):
    """Plans afresh at every step. While a terminal goal is out of reach, the horizon doubles."""

    def __init__(
        self,
        model: Model,
        *,
        method: str,
        horizon: int | None = None,
        max_steps: int | None = None,
        joint: bool = True,
        iterations: int | None = None,
        damping: float | None = None,
        sharpness: float | None = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
    ) -> None:
        self._model, self._joint = model, joint
        self.override = model.read_goal(goal, terminal_goal, cautious_goal)
        self._goal = model.goal_or(self.override)
        if horizon is None:
            horizon = model.rules.horizon or max_steps
        self.settings = read_settings(method, horizon, iterations, damping, sharpness)
        request_for(model, self.settings, self.override)  # refuses what would not fit in memory

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = self._distinct(belief)
        choice, _ = self._choose(belief, self.settings.horizon, steps_left)
        return Choice(choice.action[position], choice.action_probs[position])

    def _distinct(self, belief: Any) -> tuple[Any, Array]:
        # Which actions are open depends on the joint belief, however the plan is made.
        is_restricted = self._model.rules.allowed is not None
        return belief.distinct(by_marginals=not (self._joint or is_restricted))

    def _starts(self, belief: Any) -> tuple[Starts, Array | None]:
        """Also flags (N, A) for the open actions, or None if the model forbids none by state."""
        starts, rules = starts_of(belief, self._joint), self._model.rules
        if rules.allowed is None or (restrictions := self._model.prepared().restrictions) is None:
            return starts, None
        return starts, restrictions.open_for_pairs(belief.states, belief.log_joint > -np.inf)

    def _each(
        self, request: Request, starts: Starts, is_open: Array | None
    ) -> Iterator[tuple[Request, AnyQuery]]:
        """What plans from each of the starts."""
        for item, *beliefs in zip(starts.item, starts.state, starts.theta, strict=True):
            state, theta = (own.astype(request.prepared.precision) for own in beliefs)
            query = Query(state, theta, request.goal_tables.for_one)
            yield request, query if is_open is None else request.opened(query, is_open[item])

    def _solve(self, request: Request, starts: Starts, is_open: Array | None) -> Decision:
        state = starts.state.astype(request.prepared.precision, copy=False)
        theta = starts.theta.astype(request.prepared.precision, copy=False)
        query = Query(state, theta, request.goal_tables.for_batch)
        return request.solve_batch(
            query if is_open is None else request.opened(query, is_open[starts.item])
        )

    def _why_none_is_open(self, belief: Any) -> DfgError:
        return none_open(belief)

    def _choose(self, belief: Any, horizon: int, steps_left: int | None) -> tuple[Choice, int]:
        """Each item's action, and the longest horizon that was tried."""
        model, horizon = self._model, min(horizon, steps_left or horizon)
        starts, is_open = self._starts(belief)
        choice = self._plan(starts, is_open, horizon)
        stuck = np.flatnonzero(choice.action < 0)
        if is_open is not None:  # where none is, a longer horizon cannot help
            stuck = stuck[is_open[stuck].any(axis=1)]
        longest = min(steps_left or 2 * model.n_states, limits.HORIZON.most)
        if len(stuck) == 0 or self._goal.use.every_step or horizon >= longest:
            return choice, horizon
        theirs = np.isin(starts.item, stuck)
        state, theta = starts.state[theirs].max(axis=0), starts.theta[theirs].max(axis=0)
        if goal_distance(model, self._goal, state, theta) <= longest:
            again, horizon = self._choose(
                belief.select(stuck), min(2 * horizon, longest), steps_left
            )
            choice.action[stuck], choice.action_probs[stuck] = again
        return choice, horizon

    def _request(self, horizon: int) -> Request:
        return request_for(self._model, self.settings._replace(horizon=horizon), self.override)

    def _plan(self, starts: Starts, is_open: Array | None, horizon: int) -> Choice:
        """Plan from every part, and add each item's unnormalised results."""
        request = self._request(horizon)
        made = self._solve(request, starts, is_open)
        action, probs = np.array(made.action), np.array(made.action_probs)
        if len(starts.item) > starts.item[-1] + 1:
            scores = logs(probs) + (starts.log_mass - np.asarray(made.free_energy))[:, None]
            firsts = starts.item.searchsorted(np.arange(starts.item[-1] + 1))
            scores = np.logaddexp.reduceat(scores, firsts)
            chosen = [request.backend.choose(row[None], request.task.options.tie) for row in scores]
            probs, action, _ = map(np.array, zip(*chosen, strict=True))
        return Choice(action, probs)

    def _used(self, belief: Any, steps_left: int | None) -> Settings:
        """With the horizon that one belief needs."""
        return self.settings._replace(
            horizon=self._choose(belief, self.settings.horizon, steps_left)[1]
        )

    def _scores(self, belief: Any, settings: Settings) -> Array:
        starts, is_open = self._starts(belief)
        each = self._each(request_for(self._model, settings, self.override), starts, is_open)
        scores = np.array([request.scores(query) for request, query in each], float)
        return np.logaddexp.reduce(scores + starts.log_mass[:, None])

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        each = (belief.select([i]) for i in range(len(belief)))
        return np.array([self._scores(own, self._used(own, steps_left)) for own in each])

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        """The score for the goal alone, and what each of the method's terms adds in turn."""
        listed = stages(self._used(belief, steps_left))
        return added_in_turn({name: self._scores(belief, own) for name, own in listed.items()})

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        starts, is_open = self._starts(belief)
        if is_open is not None and not is_open.any():
            return self._why_none_is_open(belief)
        _, horizon = self._choose(belief, self.settings.horizon, steps_left)
        return self._request(horizon).why_unreachable(
            starts.state.max(axis=0), starts.theta.max(axis=0)
        )

    def facts(self) -> dict[str, Any]:
        settings, on = self.settings, self.settings.switches
        summary = f"{settings.iterations} iterations" if settings.iterations else "until settled"
        is_damped = not settings.outright and (on.action_channel or on.dynamics_channel)
        return {
            "planner": settings.method,
            "summary": "outright" if settings.outright else summary,
            "horizon": settings.horizon,
            "iterations": settings.iterations,
            "damping": settings.damping if is_damped else None,
        }
