"""`dfg.Agent`."""

from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.filtering.evidence import impossible, read_observation
from dfg.filtering.flat import Beliefs, advance, independent, surviving
from dfg.model import Model
from dfg.model.flat import check_model
from dfg.model.goals import read_goal
from dfg.planning.lookahead import Solution
from dfg.planning.lookahead.planner import Lookahead, refuse_unused
from dfg.planning.messages import diagnosis
from dfg.planning.messages import planner as policy
from dfg.planning.messages.request import prepare
from dfg.planning.messages.settings import read_settings
from dfg.schemes.messages.methods import DEFAULT_METHOD, LOOKAHEAD


class Agent:
    """Keeps the exact belief over (x, θ), and plans from it at every step.

    A step that raises leaves the agent as it was.

    Args:
        state_belief, theta_belief: where it starts, before the first observation.
        horizon: how far to look ahead. It doubles while a terminal goal is out of reach.
        max_steps: the most actions it may take. The horizon never reaches past them.
            These four default to the model's rules, but a given horizon recedes without a limit.
        method: one of `dfg.METHODS`, or "lookahead", which plans over beliefs for all the steps
            left. Without `max_steps` or a discount, that discounts by 1 - 0.1 / horizon, or 0.99
            if that is less.
        seconds: look-ahead's budget, which the first step spends; see `solve`.
        joint: plan once for each likely q(θ | x) and mix the results. If false, plan once from
            the two marginals, as the paper does.
        iterations, damping, sharpness, goal, terminal_goal, cautious_goal: see `plan`.

    Attributes:
        steps: how many actions it has chosen.
        action_probs, action_name: the distribution behind the last of them, and its name.
        solution: with look-ahead, the `Solution` that it follows.
    """

    def __init__(
        self,
        model: Model,
        state_belief: Any = None,
        theta_belief: Any = None,
        *,
        horizon: int | None = None,
        max_steps: int | None = None,
        joint: bool = True,
        method: str = DEFAULT_METHOD,
        seconds: float | None = None,
        iterations: int | None = None,
        damping: float | None = None,
        sharpness: float | None = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
    ) -> None:
        check_model(model)
        self.model, self.joint, self.method = model, joint, method
        self.max_steps = (
            None if max_steps is None else checks.count("max_steps", max_steps, 1, 2**62)
        )
        if max_steps is None and (horizon is None or str(method) == LOOKAHEAD):
            self.max_steps = model.rules.max_steps
        goals = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        self._override, self._lookahead = read_goal(goals, model.n_states), None
        if str(method) == LOOKAHEAD:
            refuse_unused(method, iterations=iterations, damping=damping, sharpness=sharpness)
            horizon = None if horizon is None else checks.count("horizon", horizon, 1, 2**62)
            self._lookahead = Lookahead(model, self._override, horizon, seconds)
        else:
            refuse_unused(method, seconds=seconds)
            if horizon is None:
                horizon = model.rules.horizon or self.max_steps or model.usual_horizon()
            self._settings = read_settings(method, horizon, iterations, damping, sharpness)
            prepare(active(), model, self._settings, self._override)
        self._prior = independent(model, *model.start(state_belief, theta_belief), 1)
        self.reset()

    def reset(self) -> None:
        """Go back to the first belief, for a new episode."""
        self._beliefs = self._prior
        self._last_action: int | None = None
        self.steps = 0
        self.action_probs: Array | None = None
        self.action_name: str | None = None
        self.solution: Solution | None = None

    def step(self, observation: Any = None, *, last_action: Any = None) -> int:
        """Update the belief, then choose an action. Being asked shows that the episode goes on.

        Args:
            observation: an outcome for each channel, in a list or a dict; None if nothing was seen.
            last_action: the action really taken, if it was not the one last returned.

        Raises:
            InvalidInputError, ImpossibleObservationError, UnreachableGoalError.
        """
        steps_left = None if self.max_steps is None else self.max_steps - self.steps
        if steps_left == 0:
            raise InvalidInputError(
                f"The agent has taken all of its max_steps={self.max_steps} actions. "
                "Call reset() to start a new episode."
            )
        taken = self._taken(last_action)
        beliefs = surviving(self.model, self._filtered(observation, taken))
        solution = self.solution
        if self._lookahead is None:
            choice = policy.choose(
                self.model, self._settings, self._override, self.joint, beliefs, steps_left
            )
        else:
            if solution is None or taken != self._last_action:
                # From the first belief, the solution also serves later episodes.
                opening = self._beliefs is self._prior and taken is None
                opening &= observation is not None
                start = self._joint(self._prior if opening else beliefs)
                solution = self._lookahead.solve(start, opening, steps_left)
            choice = self._lookahead.choose(solution, beliefs, steps_left)
        if choice.action[0] < 0:
            state = self._on_all_states(beliefs, beliefs.state[0] > -np.inf)
            theta, horizon = beliefs.theta[0] > -np.inf, int(choice.horizon[0])
            goal = self.model.goal_or(self._override)
            raise diagnosis.unreachable(self.model, goal, horizon, state, theta)
        self._beliefs, self.action_probs = beliefs, choice.action_probs[0]
        self._last_action = action = int(choice.action[0])
        self.action_name, self.solution = self.model.names.actions[action], solution
        self.steps += 1
        return self.model.names.actions.marked(action)

    def observe(self, observation: Any = None, *, last_action: Any = None) -> None:
        """Update the belief without choosing an action, as after an episode's last one."""
        taken = self._taken(last_action)
        beliefs = self._filtered(observation, taken)
        if taken != self._last_action:
            self.solution = None
        self._beliefs, self._last_action = beliefs, None

    def _taken(self, last_action: Any) -> int | None:
        if last_action is None:
            return self._last_action
        try:
            return self.model.names.actions.find(last_action)
        except InvalidInputError as error:
            raise InvalidInputError(f"last_action: {error}") from None

    def _filtered(self, observation: Any, action: int | None) -> Beliefs:
        model, before = self.model, self._beliefs
        actions = None if action is None else np.array([action])
        if action is not None and self._last_action is None:  # no step has conditioned on this yet
            before = surviving(model, before)
        if observation is None:
            return advance(model, before, actions, None)[0]
        outcomes = read_observation(model, observation)
        beliefs, log_evidence = advance(model, before, actions, outcomes[None])
        if log_evidence[0] == -np.inf:
            predicted = advance(model, before, actions, None)[0]
            raise impossible(model, predicted, outcomes, f" at step {self.steps}")
        return beliefs

    def _on_all_states(self, beliefs: Beliefs, values: Array) -> Array:
        full = np.zeros((self.model.n_states, *values.shape[1:]))
        full[beliefs.states] = values
        return full

    def _joint(self, beliefs: Beliefs) -> Array:
        return self._on_all_states(beliefs, np.exp(beliefs.joint[0]))

    @property
    def belief(self) -> Array:
        """b(x, θ) after the last observation, of shape (S, H)."""
        return self._joint(self._beliefs)

    @property
    def state_belief(self) -> Array:
        """Its marginal q(x)."""
        return self._on_all_states(self._beliefs, np.exp(self._beliefs.state[0]))

    @property
    def theta_belief(self) -> Array:
        """Its marginal q(θ)."""
        return np.exp(self._beliefs.theta[0])

    def __repr__(self) -> str:
        horizon = "" if self._lookahead else f" horizon {self._settings.horizon},"
        return f"<Agent: {self.method},{horizon} after {self.steps} steps>"
