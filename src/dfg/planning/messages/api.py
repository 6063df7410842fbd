"""`dfg.plan`."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.core.status import Status
from dfg.errors import DfgError, InvalidInputError
from dfg.filtering.factored import FactoredBelief
from dfg.filtering.first import first_factored_belief, is_by_variable
from dfg.model import AnyModel, FactoredModel, Model, as_model
from dfg.model.goals import KINDS
from dfg.planning.messages import unlisted, warm
from dfg.planning.messages.request import Request, request_for
from dfg.planning.messages.result import Plan
from dfg.planning.messages.settings import (
    MAX_ITERATIONS,
    method_for,
    method_for_factored,
    read_settings,
)
from dfg.planning.planner import AUTO
from dfg.planning.registry import make_planner
from dfg.protocol.messages import AnyQuery, Decision, Messages, Query
from dfg.schemes.messages.methods import DEFAULT_METHOD

_remembered_settings = lru_cache(maxsize=1024, typed=True)(read_settings)


def plan(
    model: AnyModel,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    horizon: int | None = None,
    method: str | None = None,
    iterations: int | None = None,
    damping: float | None = None,
    sharpness: float | None = None,
    goal: Any = None,
    terminal_goal: Any = None,
    cautious_goal: Any = None,
    goal_per_item: Any = None,
    warm_start: Plan | None = None,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float | None = None,
) -> Plan:
    """Choose the next action.

    Args:
        state_belief: q(x_0), (S,), or (N, S) for a batch; or a name, or a dict of them.
        theta_belief: q(θ), (H,) or (N, H), likewise. Both default to the rules' start. For a
            factored model, either may be a dict by variable, such as an agent's `marginals`.
        horizon: how many steps to look ahead; by default, as in the model's rules.
        method: one of `dfg.METHODS`, or "auto". By default a model with a reward and no stated goal
            gets "auto", the default agent's action; a cautious goal "cautious-info-seeking", which
            takes the expected log weight over the moves; and all else "precise-info-seeking", as
            does any plan with `iterations`, `damping` or `sharpness`.
        iterations: run the published iterations this many times. Without it, the three θ-prior
            methods are solved outright and the others iterate until they settle.
        damping: the weight of a channel's new value in an iteration; each method has a default.
        sharpness: how hard the maximum over actions is, in a plan solved outright. By default
            100, and horizon² / 100 beyond 100 steps.
        goal, terminal_goal, cautious_goal: replace the model's goal; see `Model`.
        goal_per_item: a `goal` for each item of a batch, (N, S) or (N, S, H).
        warm_start: an earlier plan of this method, to start the iterations from.
        max_iterations, tolerance: when to give up settling, and the residual that counts as
            settled: by default 1e-8, or 8e-6 in float32.

    Raises:
        InvalidInputError, UnreachableGoalError. In a batch, or under a JAX transformation, bad
        values, unreachable goals and beliefs with no open action set the item's `status` instead.
    """
    goals, override, factored = (goal, terminal_goal, cautious_goal, goal_per_item), None, None
    if method is None and not (iterations is damping is sharpness is None):
        method = DEFAULT_METHOD
    if isinstance(model, FactoredModel):
        named = (name for name, given in zip(KINDS, goals, strict=True) if given is not None)
        method = method_for_factored(model, next(named, None)) if method is None else method
        beliefs = state_belief, theta_belief
        is_plain = all(given is None for given in (*goals, iterations, damping, sharpness))
        if (
            is_plain
            and method == AUTO
            and all(b is None or is_by_variable(model, b) for b in beliefs)
        ):
            from dfg.planning.auto_plan import factored_auto_plan  # which builds on this package

            start = first_factored_belief(model, *beliefs)
            return factored_auto_plan(make_planner(AUTO, model, {}, {}), start, horizon)
        model, factored, state_belief, theta_belief = _on_factored(model, method, goals, *beliefs)
    model = as_model(model)
    if not (goal is terminal_goal is cautious_goal is goal_per_item is None):
        override = model.read_goal(*goals, backend=active())
    if method is None:
        method = method_for(model, override)
    if isinstance(method, str) and method == AUTO:
        from dfg.planning.auto_plan import auto_plan  # which builds on this package

        unread = {"iterations": iterations, "damping": damping, "sharpness": sharpness}
        aims = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        options = unread | aims | {"goal_per_item": goal_per_item}
        planner = make_planner(AUTO, model, options, {})
        return auto_plan(planner, model, *_read_beliefs(model, state_belief, theta_belief), horizon)
    if horizon is None:
        horizon = model.rules.horizon or model.rules.max_steps
    choices = (method, horizon, iterations, damping, sharpness, max_iterations, tolerance)
    try:
        settings = _remembered_settings(*choices)
    except TypeError:  # something unhashable, which the checks will name
        settings = read_settings(*choices)
    request = request_for(model, settings, override)
    if factored is not None:
        return _plan_unlisted(request, factored, warm_start)
    query = _read_query(request, state_belief, theta_belief)

    if query.state_belief.ndim == 2:
        result = _plan_batch(request, query, warm_start)
    else:
        result = _plan_one(request, query, warm_start)
    if request.backend.is_traced(result._decision.action):
        _register_with_jax()
    elif query.state_belief.ndim == 1 and int(result._decision.action) < 0:
        raise _why_no_action(request, query, model.spread(state_belief, theta_belief), result)
    return result


def _on_factored(
    model: FactoredModel, method: Any, goals: tuple[Any, ...], *beliefs: Any
) -> tuple[Model, FactoredBelief | None, Any, Any]:
    """The flat form to plan on; a factored belief if that leaves θ unlisted; and flat beliefs."""
    by_variable = [is_by_variable(model, belief) for belief in beliefs]
    state, theta = beliefs
    is_one = (
        goals[-1] is None
        and (by_variable[0] or not active().is_traced(state))
        and np.ndim(state) < 2
    )
    if (
        is_one
        and (theta is None or by_variable[1])
        and unlisted.leaves_theta_unlisted(model, method, goals)
    ):
        flat = unlisted.case_reader(model).stand_in.model
        return flat, first_factored_belief(model, state, theta), None, None
    flat = model.flattening.for_lookahead if method == AUTO else model.flattening.stated
    if any(by_variable):
        belief = first_factored_belief(
            model,
            *(b if is_dict else None for b, is_dict in zip(beliefs, by_variable, strict=True)),
        )
        state = belief.state_marginals()[0] if state is None or by_variable[0] else state
        theta = belief.theta_marginals()[0] if theta is None or by_variable[1] else theta
    return flat, None, state, theta


def _plan_unlisted(request: Request, belief: FactoredBelief, earlier: Plan | None) -> Plan:
    reader = unlisted.case_reader(belief.model)
    (_, _, (state,), (chances,)), is_open = reader.starts(belief, joint=False)
    if is_open is not None and not is_open.any():
        raise unlisted.no_open_action()
    own = unlisted.UnlistedRequest(reader.stand_in, chances, request)
    result = _plan_one(own, own.query(state, None if is_open is None else is_open[0]), earlier)
    if int(result._decision.action) < 0:
        raise own.why_unreachable(state, chances)
    return result


def _why_no_action(request: Request, query: AnyQuery, given: Any, result: Plan) -> DfgError:
    """`given` holds the two beliefs before they were rounded to the backend's precision."""
    state, theta = np.asarray(query.state_belief), np.asarray(query.theta_belief)
    checks.check_belief("state_belief", state)
    checks.check_belief("theta_belief", theta)
    if request.restrictions and int(result.status) == Status.NO_OPEN_ACTION:
        states, thetas = (np.asarray(belief) > 0 for belief in given)
        return request.restrictions.why_none_is_open(np.flatnonzero(states), thetas[None])
    return request.why_unreachable(state, theta)


def _check_shape(name: str, belief: Array, size: int, what: str) -> None:
    """Require the shape of one belief, or of a batch."""
    if belief.ndim not in (1, 2) or belief.shape[-1] != size or belief.size == 0:
        raise InvalidInputError(
            f"{name} has shape {belief.shape}, but the model has {size} {what}. "
            f"Give shape ({size},), or (N, {size}) for a batch."
        )


def _check_one_size(sizes: dict[str, tuple[int, ...]]) -> None:
    if len(set(sizes.values()) - {()}) > 1:
        found = " and ".join(f"{name} has {size[0]}" for name, size in sizes.items() if size)
        raise InvalidInputError(f"A batch needs one number of items, but {found}.")


def _read_beliefs(model: Model, state_belief: Any, theta_belief: Any) -> tuple[Array, Array]:
    """For a plan without messages, which JAX cannot trace."""
    if active().is_traced(given := model.spread(state_belief, theta_belief)):
        raise InvalidInputError(
            "A model that is played for its reward is solved outside JAX, so its beliefs cannot be "
            f"traced. Give a goal, or name a method such as {DEFAULT_METHOD!r}."
        )
    state, theta = map(checks.numbers, ("state_belief", "theta_belief"), given)
    _check_shape("state_belief", state, model.n_states, "states")
    _check_shape("theta_belief", theta, model.n_hypotheses, "hypotheses")
    _check_one_size({"state_belief": state.shape[:-1], "theta_belief": theta.shape[:-1]})
    return state, theta


def _read_query(request: Request, state_belief: Any, theta_belief: Any) -> AnyQuery:
    model, backend, goal = request.model, request.backend, request.goal
    if model.n_stated < model.n_states or not (
        type(state_belief) is type(theta_belief) is np.ndarray
    ):
        state_belief, theta_belief = model.spread(state_belief, theta_belief)
    state = checks.floats("state_belief", state_belief, backend)
    theta = checks.floats("theta_belief", theta_belief, backend)
    _check_shape("state_belief", state, model.n_states, "states")
    _check_shape("theta_belief", theta, model.n_hypotheses, "hypotheses")
    if state.ndim == theta.ndim == 1 and goal.name != "goal_per_item":
        query = Query(state, theta, request.goal_tables.for_one)
    else:
        sizes = {"state_belief": state.shape[:-1], "theta_belief": theta.shape[:-1]}
        if goal.name == "goal_per_item":
            sizes[goal.name] = goal.log_table.shape[:1]
        _check_one_size(sizes)
        query = Query(
            state.reshape(-1, model.n_states),
            theta.reshape(-1, model.n_hypotheses),
            request.goal_tables.for_batch,
        )
    if goal.valid is not True:
        # A traced goal's fault cannot raise, so it spoils the belief, which sets the status.
        valid = goal.valid[:, None] if query.state_belief.ndim == 2 else goal.valid
        query = query._replace(state_belief=backend.xp.where(valid, query.state_belief, -1.0))
    if request.restrictions is None:
        return query
    # Rounding to float32 could rule out what is only unlikely, so this reads what was given.
    states = (state if backend.is_traced(state) else np.asarray(state_belief)) > 0
    thetas = (theta if backend.is_traced(theta) else np.asarray(theta_belief)) > 0
    return request.opened(query, request.restrictions.open_for_marginals(states, thetas))


def _plan_one(request: Request, query: AnyQuery, earlier: Plan | None) -> Plan:
    start = None if earlier is None else _start_from(request, earlier)
    decision, messages = request.solve(query, start)
    return Plan(request, query, decision, messages, start)


def _plan_batch(request: Request, queries: AnyQuery, earlier: Plan | None) -> Plan:
    if earlier is None or request.is_outright:
        return Plan(request, queries, request.solve_batch(queries))
    paired = isinstance(earlier, Plan) and earlier.is_batch
    if paired and earlier._query.batch_size != queries.batch_size:
        raise InvalidInputError(
            f"warm_start has {earlier._query.batch_size} items, but the batch has "
            f"{queries.batch_size}."
        )
    items = [
        _plan_one(request, queries.item(i), earlier[i] if paired else earlier)
        for i in range(queries.batch_size)
    ]
    fields = zip(*(item._decision for item in items), strict=True)
    decision = Decision(*(request.backend.xp.asarray(field) for field in fields))
    return Plan(request, queries, decision, items=items)


def _start_from(request: Request, earlier: Plan) -> Messages | None:
    if not isinstance(earlier, Plan) or earlier.is_batch:
        raise InvalidInputError(f"warm_start must be one Plan from dfg.plan; got {earlier!r}.")
    if request.is_outright or earlier._messages is None:
        return None  # a sweep neither needs messages nor leaves any
    old = earlier._request
    for what, same in {
        "model": old.model is request.model,
        "method": old.settings.method == request.settings.method,
        "backend": old.backend is request.backend,
    }.items():
        if not same:
            raise InvalidInputError(
                f"warm_start comes from another {what}. Use the same one, or leave warm_start out."
            )
    xp, horizon = request.backend.xp, request.settings.horizon
    return warm.shifted(xp, earlier._messages, earlier.horizon, request.cold_start(), horizon)


@cache
def _register_with_jax() -> None:
    import jax

    jax.tree_util.register_pytree_node_class(Plan)
