"""`dfg.Agent`."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfg.agent.loop import Course
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.filtering import Belief
from dfg.filtering.first import first_belief
from dfg.filtering.grouped import GroupedBelief, read_rates
from dfg.model import AnyModel, FactoredModel, as_played
from dfg.model.circuits.counts import dirichlet_tables
from dfg.planning import Planner, make_planner
from dfg.planning.auto import usual_method
from dfg.planning.efe import EFE
from dfg.planning.explanation import Explanation
from dfg.planning.relearning import Relearning


class _Decided(NamedTuple):
    """What the last action was chosen from."""

    belief: Belief
    steps_left: int | None
    action: int


class Agent:
    """Keeps a belief over the state, and acts on it for the model's objective.

    It learns any `Dirichlet` table of a factored model. A step that raises leaves the agent as it
    was.

    Args:
        state_belief, theta_belief: where it starts, before the first observation. For a factored
            model, either may be a dict that gives some variables another start.
        max_steps: the most actions it may take.
        horizon: how far "efe" or a message-passing planner looks. The latter's doubles while a
            terminal goal is out of reach. These four default to the model's rules, but a given
            horizon recedes without a limit.
        method: by default "auto", which solves the problem at the first step, as well as dfg can.
            Or "lookahead", "efe", one of `dfg.METHODS`, or a name from `register_planner`. With
            `joint`, `iterations`, `damping` or `sharpness`, the default is "precise-info-seeking".
        seconds: the budget for solving; see `solve`.
        solution: one from `solve` to follow, in place of solving. It then learns nothing.
        joint: plan once for each likely q(θ | x) and mix the results, as by default. If false, plan
            once from the two marginals, as the paper does.
        iterations, damping, sharpness, goal, terminal_goal, cautious_goal: see `plan`.
        precision: `action_probs` is a softmax of the scores times this.
        seed: an integer or a NumPy generator, to sample the actions from `action_probs`.
        learning_rate: what an observation adds to the counts; 1 by default, and 0 not to learn.
        forgetting: the share by which a table's counts fall back to their prior at each update.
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
        precision: float | None = None,
        seed: Any = None,
        learning_rate: float | None = None,
        forgetting: float | None = None,
        **options: Any,
    ) -> None:
        self._model = played = as_played(model)
        options |= {"iterations": iterations, "damping": damping, "sharpness": sharpness}
        self.method = usual_method(options | {"joint": joint}) if method is None else method
        limit = played.max_steps if max_steps is None else checks.count("max_steps", max_steps, 1)
        options |= {"horizon": horizon, "seconds": seconds, "solution": solution}
        options |= {"joint": None if joint is None or joint else False, "precision": precision}
        options |= {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        make = partial(make_planner, self.method, options=options, defaults={"max_steps": limit})
        planner = make(played)
        endless = planner.recedes and horizon is not None and max_steps is None
        self.max_steps = None if endless else limit
        self._rng = None if seed is None else checks.generator("seed", seed)

        rates = read_rates(played, learning_rate, forgetting, solution is None)
        self._given_start = state_belief, theta_belief
        belief: Any = first_belief(played, *self._given_start)
        if rates.learning or (self.method == EFE and isinstance(played, FactoredModel)):
            belief = GroupedBelief.of(belief, rates)
        if rates.learning and self.method != EFE:
            planner = Relearning(make, planner)
        self._is_learning, self._latest = rates.learning > 0, planner
        self._start = self._course = Course(planner, belief, self.max_steps)
        self.reset()

    def reset(self) -> None:
        """Go back to the first belief, for a new episode. What it has learnt stays."""
        if isinstance(belief := self._course.belief, GroupedBelief) and self._is_learning:
            self._start = self._start._replace(belief=belief.restarted(*self._given_start))
        self._course, self.steps = self._start, 0
        self.action_probs: Array | None = None
        self.action_name: str | None = None
        self._decided: _Decided | None = None

    def step(self, observation: Any = None, *, last_action: Any = None) -> int:
        """Update the belief, then choose an action. Being asked shows that the episode goes on.

        Args:
            observation: an outcome for each channel, in a list or a dict; None if nothing was seen.
                A factored model's dict has seen variables too, and may leave out what was not seen.
                There a sensor's outcome may be soft: a likelihood, as a dict or an array.
            last_action: the action really taken, if it was not the one last returned.

        Raises:
            InvalidInputError, ImpossibleObservationError, UnreachableGoalError.
        """
        if (steps_left := self._course.steps_left) == 0:
            raise InvalidInputError(
                f"The agent has taken all of its max_steps={self.max_steps} actions. "
                "Call reset() to start a new episode."
            )
        course, choice = self._observed(observation, last_action).decided()
        action, probs = choice.action.item(0), choice.action_probs[0]
        if action < 0:
            raise course.planner.why_stuck(course.belief, steps_left)
        if self._rng is not None:
            ends = probs.cumsum()
            action = int(ends.searchsorted(self._rng.random() * ends[-1], "right"))
            course = course._replace(chosen=np.array([action]))
        actions = self._model.action_axis
        self._course, self._latest, self.steps = course, course.planner, self.steps + 1
        self.action_probs, self.action_name = probs, actions[action]
        self._decided = _Decided(course.belief, steps_left, action)
        return actions.marked(action)

    def observe(self, observation: Any = None, *, last_action: Any = None) -> None:
        """Update the belief without choosing an action, as after an episode's last one."""
        self._course = self._observed(observation, last_action)

    def _observed(self, observation: Any, last_action: Any) -> Course:
        actions = self._model.action_axis
        try:
            taken = None if last_action is None else np.array([actions.find(last_action)])
        except InvalidInputError as error:
            raise InvalidInputError(f"last_action: {error}") from None
        if observation is None:
            return self._course.observed(None, taken)[0]
        outcomes, soft = self._course.belief.read(observation)
        course, log_evidence = self._course.observed(outcomes[None], taken, soft)
        if log_evidence.item(0) == -np.inf:
            predicted = self._course.observed(None, taken)[0].belief
            raise predicted.why_impossible(outcomes, f" at step {self.steps}")
        return course

    def _last_decision(self) -> tuple[Planner, _Decided]:
        if self._decided is None:
            raise InvalidInputError(
                "The agent has chosen nothing in this episode. Call step first."
            )
        return self._latest, self._decided

    def explain(self) -> Explanation:
        """Why it chose its last action: each action's probability, and the parts of its score."""
        planner, (belief, steps_left, action) = self._last_decision()
        parts = planner.explain(belief, steps_left, self._rng is not None)
        return Explanation(tuple(self._model.action_axis), action, self.action_probs, parts)

    @property
    def log_action_probs(self) -> Array:
        """The logs of `action_probs`, even of those that are too small for a float."""
        planner, (belief, steps_left, _) = self._last_decision()
        return planner.log_probs(belief, steps_left, self.action_probs)

    @property
    def model(self) -> Any:
        """Its model, with what it has learnt."""
        belief = self._course.belief
        return belief.learnt_model() if isinstance(belief, GroupedBelief) else self._model

    @property
    def counts(self) -> dict[Any, Array]:
        """Each `Dirichlet` table's, by its sensor or variable; or by "start" and a variable."""
        tables = dirichlet_tables(self.model) if isinstance(self._model, FactoredModel) else {}
        return {name: table.numbers.copy() for name, table in tables.items()}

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
