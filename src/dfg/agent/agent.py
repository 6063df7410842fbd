"""`dfg.Agent`."""

from typing import Any

import numpy as np

from dfg.agent.loop import Course
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.filtering.first import first_belief
from dfg.model import AnyModel, as_played
from dfg.planning import make_planner
from dfg.planning.auto import usual_method


class Agent:
    """Keeps a belief over the state, and acts on it for the model's objective.

    A step that raises leaves the agent as it was.

    Args:
        state_belief, theta_belief: where it starts, before the first observation. For a factored
            model, either may be a dict that gives some variables another start.
        max_steps: the most actions it may take.
        horizon: how far a message-passing planner looks. It doubles while a terminal goal is out of
            reach. These four default to the model's rules, but a given horizon recedes without a
            limit.
        method: by default "auto", which solves the problem at the first step, as well as dfg can.
            Or "lookahead", one of `dfg.METHODS`, or a name from `register_planner`. With `joint`,
            `iterations`, `damping` or `sharpness`, the default is "precise-info-seeking".
        seconds: the budget for solving; see `solve`.
        solution: one from `solve` to follow, in place of solving.
        joint: plan once for each likely q(θ | x) and mix the results, as by default. If false, plan
            once from the two marginals, as the paper does.
        iterations, damping, sharpness, goal, terminal_goal, cautious_goal: see `plan`.
        options: whatever else the method's planner takes.

    Attributes:
        steps: how many actions it has chosen.
        action_probs, action_name: the distribution behind the last of them, and its name.
    """

    def __init__(
        self,
        model: AnyModel,
        state_belief: Any = None,
        theta_belief: Any = None,
        *,
        horizon: int | None = None,
        max_steps: int | None = None,
        joint: bool | None = None,
        method: str | None = None,
        seconds: float | None = None,
        solution: Any = None,
        iterations: int | None = None,
        damping: float | None = None,
        sharpness: float | None = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
        **options: Any,
    ) -> None:
        self.model = as_played(model)
        options |= {"iterations": iterations, "damping": damping, "sharpness": sharpness}
        self.method = usual_method(options | {"joint": joint}) if method is None else method
        limit = self.model.max_steps
        if max_steps is not None:
            limit = checks.count("max_steps", max_steps, 1)
        options |= {"horizon": horizon, "seconds": seconds, "solution": solution}
        options |= {"joint": None if joint is None or joint else False}
        options |= {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        planner = make_planner(self.method, self.model, options, {"max_steps": limit})
        endless = planner.recedes and horizon is not None and max_steps is None
        self.max_steps = None if endless else limit
        belief = first_belief(self.model, state_belief, theta_belief)
        self._start, self._latest = Course(planner, belief, self.max_steps), planner
        self.reset()

    def reset(self) -> None:
        """Go back to the first belief, for a new episode."""
        self._course, self.steps = self._start, 0
        self.action_probs: Array | None = None
        self.action_name: str | None = None

    def step(self, observation: Any = None, *, last_action: Any = None) -> int:
        """Update the belief, then choose an action. Being asked shows that the episode goes on.

        Args:
            observation: an outcome for each channel, in a list or a dict; None if nothing was seen.
                A factored model's dict has seen variables too, and may leave out what was not seen.
            last_action: the action really taken, if it was not the one last returned.

        Raises:
            InvalidInputError, ImpossibleObservationError, UnreachableGoalError.
        """
        if self._course.steps_left == 0:
            raise InvalidInputError(
                f"The agent has taken all of its max_steps={self.max_steps} actions. "
                "Call reset() to start a new episode."
            )
        course, choice = self._observed(observation, last_action).decided()
        if (action := int(choice.action[0])) < 0:
            raise course.planner.why_stuck(course.belief, self._course.steps_left)
        actions = self.model.action_axis
        self._course, self._latest, self.steps = course, course.planner, self.steps + 1
        self.action_probs, self.action_name = choice.action_probs[0], actions[action]
        return actions.marked(action)

    def observe(self, observation: Any = None, *, last_action: Any = None) -> None:
        """Update the belief without choosing an action, as after an episode's last one."""
        self._course = self._observed(observation, last_action)

    def _observed(self, observation: Any, last_action: Any) -> Course:
        actions = self.model.action_axis
        try:
            taken = None if last_action is None else np.array([actions.find(last_action)])
        except InvalidInputError as error:
            raise InvalidInputError(f"last_action: {error}") from None
        if observation is None:
            return self._course.observed(None, taken)[0]
        outcomes = self._course.belief.read(observation)
        course, log_evidence = self._course.observed(outcomes[None], taken)
        if log_evidence[0] == -np.inf:
            predicted = self._course.observed(None, taken)[0].belief
            raise predicted.why_impossible(outcomes, f" at step {self.steps}")
        return course

    @property
    def solution(self) -> Any:
        """The `Solution` that it follows, if it has one: from its first step on."""
        return self._latest.solution

    @property
    def planner(self) -> str:
        """The name of the planner that runs, which "auto" chooses at the first step."""
        return self._latest.facts().get("planner", self.method)

    @property
    def discount(self) -> float | None:
        """The one that it plans with, if it has a solution. It may stand for the long run."""
        return self._latest.facts().get("discount")

    @property
    def marginals(self) -> dict[Any, Array]:
        """Each variable's probabilities, in the order of its values; or a flat model's "state" and
        "theta"."""
        return {name: batch[0] for name, batch in self._course.belief.marginals().items()}

    @property
    def exact(self) -> bool:
        """False once a factored belief has been projected onto smaller clusters."""
        return bool(self._course.belief.exact()[0])

    @property
    def belief(self) -> Array:
        """b(x, θ) after the last observation, of shape (S, H)."""
        return self._course.belief.joint()[0]

    @property
    def state_belief(self) -> Array:
        """Its marginal q(x)."""
        return self._course.belief.state_marginals()[0]

    @property
    def theta_belief(self) -> Array:
        """Its marginal q(θ)."""
        return self._course.belief.theta_marginals()[0]

    def __repr__(self) -> str:
        summary = self.solution and self._latest.facts().get("summary")
        return (
            f"<Agent: {', '.join(filter(None, [self.planner, summary]))}, after {self.steps} steps>"
        )
