"""What `dfg.plan` gives for a model that is played for its reward: the default agent's choice."""

from typing import Any, NoReturn

import numpy as np

from dfg.core import Array, checks
from dfg.core.status import Status
from dfg.errors import InvalidInputError
from dfg.filtering.flat import FlatBelief, product_belief
from dfg.model import Model
from dfg.planning.lookahead.lookup import Lookup
from dfg.planning.messages.result import Plan
from dfg.planning.planner import Planner
from dfg.protocol.messages import Decision


class AutoPlan(Plan):
    """A `Plan` that was found without messages, so it has no free energy, marginals or channels."""

    _messages = None

    def __init__(
        self, model: Model, decision: Decision, planners: list[Planner], horizon: int | None
    ) -> None:
        self._model, self._decision, self._planners = model, decision, planners
        self._horizon = horizon

    @property
    def model(self) -> Model:
        return self._model

    @property
    def method(self) -> str:
        """The planner that ran; several, joined by commas, if the items of a batch differ."""
        names = (planner.facts().get("planner") for planner in self._planners)
        return ", ".join(dict.fromkeys(filter(None, names))) or "auto"

    @property
    def horizon(self) -> Any:
        return self._horizon

    @property
    def is_batch(self) -> bool:
        return np.ndim(self._decision.action) == 1

    @property
    def solution(self) -> Any:
        """The `Solution` that it follows, or a list of them for a batch."""
        solutions = [planner.solution for planner in self._planners]
        return solutions if self.is_batch else solutions[0]

    def _lacks(self, part: str) -> NoReturn:
        raise InvalidInputError(
            f"This plan has no {part}: it follows the model's reward, by {self.method}, and passes "
            "no messages. For those, give a goal, or name a method such as 'precise-info-seeking'."
        )

    @property
    def free_energy(self) -> Array:
        self._lacks("free energy")

    @property
    def state_marginals(self) -> Array:
        self._lacks("state marginals")

    @property
    def channels(self) -> Any:
        self._lacks("channels")

    def __getitem__(self, index: int) -> "AutoPlan":
        if not self.is_batch:
            return super().__getitem__(index)  # type: ignore[return-value]
        decision = Decision(*(field[index] for field in self._decision))
        return AutoPlan(self._model, decision, [self._planners[index]], self._horizon)

    def __repr__(self) -> str:
        what = f"batch of {len(self.action)}" if self.is_batch else f"action {self.action_name}"
        return f"<Plan: {self.method}, horizon {self.horizon}, {what}>"

    def _repr_html_(self) -> None:
        return None


def auto_plan(
    fresh: Planner, model: Model, state: Array, theta: Array, horizon: int | None
) -> AutoPlan:
    """From a planner that has not started, for one belief of each kind, or batches of them."""
    horizon = model.rules.max_steps if horizon is None else checks.count("horizon", horizon, 1)
    batch = np.broadcast_shapes(state.shape[:-1], theta.shape[:-1])
    n_items = batch[0] if batch else 1
    states, thetas = (np.broadcast_to(b, (n_items, b.shape[-1])) for b in (state, theta))
    actions, statuses = np.full(n_items, -1), np.full(n_items, int(Status.INVALID_INPUT))
    planners, planner = [fresh] * n_items, fresh
    for i in range(n_items):
        try:
            belief = _living_belief(model, states[i], thetas[i])
        except InvalidInputError:
            if batch:
                continue
            raise
        # Dynamic programming is exact from every state that it has, if that state is known.
        is_known = np.count_nonzero(belief.log_joint > -np.inf) == 1
        if not (is_known and planner.facts().get("planner") == Lookup.method):
            planner = fresh
        planners[i] = planner = planner.starting_from(belief, horizon, False, None)
        actions[i] = planner.choose(belief, horizon).action[0]
        if actions[i] < 0 and not batch:
            raise planner.why_stuck(belief, horizon)
        status = planner.solution.status if planner.solution else Status.NOT_CONVERGED
        statuses[i] = Status.NO_OPEN_ACTION if actions[i] < 0 else status
    probs, zeros = np.eye(model.n_actions + 1, model.n_actions)[actions], np.zeros(n_items)
    decision = Decision(probs, actions, zeros, zeros, np.ones(n_items, int), statuses)
    plan = AutoPlan(model, decision, planners, horizon)
    return plan if batch else plan[0]


def _living_belief(model: Model, state: Array, theta: Array) -> FlatBelief:
    checks.check_belief("state_belief", state)
    checks.check_belief("theta_belief", theta)
    belief = product_belief(model, state / state.sum(), theta / theta.sum()).surviving()
    if not ((belief.log_joint > -np.inf) & ~model.ends_at(belief.states)).any():
        raise InvalidInputError("The episode has already ended in every state of the belief.")
    return belief
