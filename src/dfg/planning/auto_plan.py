"""What `dfg.plan` gives for a model that is played for its reward: the default agent's choice."""

from typing import Any, NoReturn

import numpy as np

from dfg.core import Array, checks
from dfg.core.status import Status
from dfg.errors import InvalidInputError
from dfg.filtering.factored import FactoredBelief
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
        planner, actions[i], statuses[i] = _decided(planner, belief, horizon, not batch)
        planners[i] = planner
    plan = _as_plan(model, actions, statuses, planners, horizon)
    return plan if batch else plan[0]


def factored_auto_plan(fresh: Planner, belief: FactoredBelief, horizon: int | None) -> AutoPlan:
    model = belief.model
    horizon = model.max_steps if horizon is None else checks.count("horizon", horizon, 1)
    if belief.advanced(None, [model.compiled.going_on])[1][0] == -np.inf:
        raise _has_ended()
    planner, action, status = _decided(fresh, belief.surviving(), horizon, True)
    return _as_plan(model, np.array([action]), np.array([status]), [planner], horizon)[0]


def _decided(
    planner: Planner, belief: Any, horizon: int | None, raises: bool
) -> tuple[Planner, int, int]:
    """The planner once it has started, its action and the status."""
    planner = planner.starting_from(belief, horizon, False, None)
    if (action := planner.choose(belief, horizon).action[0]) >= 0:
        return (
            planner,
            action,
            planner.solution.status if planner.solution else Status.NOT_CONVERGED,
        )
    if raises:
        raise planner.why_stuck(belief, horizon)
    return planner, action, Status.NO_OPEN_ACTION


def _as_plan(
    model: Any, actions: Array, statuses: Array, planners: list[Planner], horizon: int | None
) -> AutoPlan:
    probs, zeros = np.eye(model.n_actions + 1, model.n_actions)[actions], np.zeros(len(actions))
    decision = Decision(probs, actions, zeros, zeros, np.ones(len(actions), int), statuses)
    return AutoPlan(model, decision, planners, horizon)


def _has_ended() -> InvalidInputError:
    return InvalidInputError("The episode has already ended in every state of the belief.")


def _living_belief(model: Model, state: Array, theta: Array) -> FlatBelief:
    checks.check_belief("state_belief", state)
    checks.check_belief("theta_belief", theta)
    belief = product_belief(model, state / state.sum(), theta / theta.sum()).surviving()
    if not ((belief.log_joint > -np.inf) & ~model.ends_at(belief.states)).any():
        raise _has_ended()
    return belief
