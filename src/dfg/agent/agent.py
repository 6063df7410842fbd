"""`dfg.Agent`."""

from typing import Any

import numpy as np

from dfg import checks
from dfg.agent import policy
from dfg.backend import active
from dfg.errors import InvalidInputError
from dfg.filtering.beliefs import Beliefs, advance, independent
from dfg.filtering.evidence import impossible, read_observation
from dfg.model import Model
from dfg.model.goals import read_goal
from dfg.model.model import check_model
from dfg.planning import diagnosis
from dfg.planning.request import prepare
from dfg.planning.settings import read_settings
from dfg.records import Array
from dfg.schemes.methods import DEFAULT_METHOD


class Agent:
    """Keeps the exact belief over (x, θ), and plans from it at every step.

    A step that raises leaves the agent as it was.

    Args:
        state_belief, theta_belief: where it starts, before the first observation.
        horizon: how far to look ahead. It doubles while a terminal goal is out of reach.
        max_steps: the most actions it may take. The horizon never reaches past them.
        joint: plan once for each likely q(θ | x) and mix the results. If false, plan once from
            the two marginals, as the paper does.
        method, iterations, damping, sharpness, goal, terminal_goal, cautious_goal: see `plan`.

    Attributes:
        steps: how many actions it has chosen.
        action_probs: the distribution behind the last of them.
    """

    def __init__(
        self,
        model: Model,
        state_belief: Any,
        theta_belief: Any = None,
        *,
        horizon: int,
        max_steps: int | None = None,
        joint: bool = True,
        method: str = DEFAULT_METHOD,
        iterations: int | None = None,
        damping: float | None = None,
        sharpness: float | None = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
    ) -> None:
        check_model(model)
        self.model, self.joint = model, joint
        self.max_steps = (
            None if max_steps is None else checks.count("max_steps", max_steps, 1, 2**62)
        )
        self._settings = read_settings(method, horizon, iterations, damping, sharpness)
        goals = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        self._override = read_goal(goals, model.n_states)
        self._goal = prepare(active(), model, self._settings, self._override).goal
        if theta_belief is None and model.n_hypotheses == 1:
            theta_belief = [1.0]
        state = _read_belief("state_belief", state_belief, model.n_states)
        theta = _read_belief("theta_belief", theta_belief, model.n_hypotheses)
        self._prior = independent(model, state, theta, 1)
        self.reset()

    def reset(self) -> None:
        """Go back to the first belief, for a new episode."""
        self._beliefs = self._prior
        self._last_action: int | None = None
        self.steps = 0
        self.action_probs: Array | None = None

    def step(self, observation: Any = None, *, last_action: int | None = None) -> int:
        """Update the belief, then choose an action.

        Args:
            observation: one outcome for each channel, or None if nothing was seen.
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
        beliefs = self._filtered(observation, last_action)
        choice = policy.choose(
            self.model, self._settings, self._override, beliefs, self.joint, steps_left
        )
        if choice.action[0] < 0:
            state = self._on_all_states(beliefs, beliefs.state[0] > -np.inf)
            theta, horizon = beliefs.theta[0] > -np.inf, int(choice.horizon[0])
            raise diagnosis.unreachable(self.model, self._goal, horizon, state, theta)
        self._beliefs, self.action_probs = beliefs, choice.action_probs[0]
        self._last_action = action = int(choice.action[0])
        self.steps += 1
        return action

    def observe(self, observation: Any = None, *, last_action: int | None = None) -> None:
        """Update the belief without choosing an action, as after an episode's last one."""
        self._beliefs, self._last_action = self._filtered(observation, last_action), None

    def _filtered(self, observation: Any, last_action: int | None) -> Beliefs:
        model, action = self.model, self._last_action
        if last_action is not None:
            action = checks.count("last_action", last_action, 0, model.n_actions - 1)
        actions = None if action is None else np.array([action])
        if observation is None:
            return advance(model, self._beliefs, actions, None)[0]
        outcomes = read_observation(model, observation)
        beliefs, log_evidence = advance(model, self._beliefs, actions, outcomes[None])
        if log_evidence[0] == -np.inf:
            predicted = advance(model, self._beliefs, actions, None)[0]
            raise impossible(model, predicted, outcomes, f" at step {self.steps}")
        return beliefs

    def _on_all_states(self, beliefs: Beliefs, values: Array) -> Array:
        full = np.zeros((self.model.n_states, *values.shape[1:]))
        full[beliefs.states] = values
        return full

    @property
    def belief(self) -> Array:
        """b(x, θ) after the last observation, of shape (S, H)."""
        return self._on_all_states(self._beliefs, np.exp(self._beliefs.joint[0]))

    @property
    def state_belief(self) -> Array:
        """Its marginal q(x)."""
        return self._on_all_states(self._beliefs, np.exp(self._beliefs.state[0]))

    @property
    def theta_belief(self) -> Array:
        """Its marginal q(θ)."""
        return np.exp(self._beliefs.theta[0])

    def __repr__(self) -> str:
        settings = self._settings
        return f"<Agent: {settings.method}, horizon {settings.horizon}, after {self.steps} steps>"


def _read_belief(name: str, value: Any, size: int) -> Array:
    belief = checks.numbers(name, value).astype(np.float64)
    if belief.shape != (size,):
        raise InvalidInputError(
            f"{name} has shape {belief.shape}, but this model needs shape ({size},). An agent "
            "plays one episode; for a batch, use dfg.update_belief and dfg.plan."
        )
    diagnosis.check_belief(name, belief)
    return belief
