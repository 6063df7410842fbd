"""`dfg.update_belief`: the filter as a pure function of a full table."""

from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index
from dfg.core.checks import BELIEF_TOLERANCE
from dfg.core.status import Status, has_converged, is_ok
from dfg.errors import InvalidInputError
from dfg.filtering.evidence import read_observation, shaped_observation
from dfg.filtering.flat import FlatBelief
from dfg.model import AnyModel, FactoredModel, Model, as_model
from dfg.model.factored.traced import TracedTables, has_traced_tables
from dfg.protocol import Backend
from dfg.schemes import filtering

Shape = tuple[int, ...]


class BeliefUpdate(NamedTuple):
    """What `update_belief` returns. In a batch each field gains a leading axis."""

    belief: Array  # (S, H); where the update failed, the belief that came in, or zeros if invalid
    state_belief: Array  # (S,)
    theta_belief: Array  # (H,)
    log_evidence: Array  # log p(observation); -inf where the update failed
    status: Array

    ok = property(is_ok)  # type: ignore[misc]
    converged = property(has_converged)  # type: ignore[misc]


def update_belief(
    model: AnyModel,
    belief: Any,
    observation: Any = None,
    action: Any = None,
    *,
    missing: Any = None,
) -> BeliefUpdate:
    """One step of the exact filter: take `action`, then weigh by `observation`.

    Under JAX it works with `jit`, `vmap` and `grad`, a factored model's tables too. It visits
    every (x, θ), whereas `Agent` keeps only the possible states, in logs.

    Args:
        belief: b(x, θ), (S, H), or (N, S, H) for a batch.
        observation: an outcome for each channel, (K,) or (N, K); None if nothing was seen.
        action: an integer, or (N,); None for the first observation.
        missing: (N,), true for the items that saw nothing. Their rows are not read, and may be NaN.

    Raises:
        InvalidInputError, ImpossibleObservationError. In a batch, or under a JAX transformation,
        a bad belief or an impossible observation sets the item's `status` instead.
    """
    traced = TracedTables(cast(FactoredModel, model)) if has_traced_tables(model) else None
    model = traced.flat if traced else as_model(model)
    prepared = model.prepared()
    backend, xp = prepared.backend, prepared.backend.xp
    given = checks.floats("belief", belief, backend)
    batch, (prior, valid) = given.shape[:-2], _read_prior(xp, model, given)
    actions, actions_valid = _read_actions(backend, model, action, batch)
    unseen = _read_missing(backend, None if observation is None else missing, batch)
    outcomes, outcomes_valid = _read_outcomes(backend, model, observation, unseen, batch)
    valid = valid & actions_valid & outcomes_valid

    tables = traced or prepared
    moves, states = None if actions is None else tables.moves, as_index(np.arange(model.n_states))
    inputs = moves, tables.likelihoods, states, backend.safe_log(prior), actions
    step = partial(backend.run, filtering.step, *inputs)
    log_joint, _, _, log_evidence = step(outcomes)
    if unseen is not None:
        log_joint = xp.where(unseen.reshape(-1, 1, 1), step(None).joint, log_joint)
        log_evidence = xp.where(unseen.reshape(-1), 0.0, log_evidence)

    ok = valid & (log_evidence > -np.inf)
    if not batch and not backend.is_traced(ok) and not ok[0]:
        checks.check_belief("belief", np.asarray(given))
        predicted = FlatBelief(model, states, *map(np.asarray, step(None)[:3]))
        raise predicted.why_impossible(np.asarray(outcomes)[0], "")
    joint = model.as_stated(xp.where(ok[:, None, None], xp.exp(log_joint), prior))
    failure = xp.where(valid, int(Status.IMPOSSIBLE_OBSERVATION), int(Status.INVALID_INPUT))
    log_evidence, status = xp.where(ok, log_evidence, -np.inf), xp.where(ok, 0, failure)
    fields = (joint, joint.sum(axis=2), joint.sum(axis=1), log_evidence, status)
    return BeliefUpdate(*(field if batch else field[0] for field in fields))


def _read_prior(xp: Any, model: Model, given: Array) -> tuple[Array, Array]:
    """The beliefs (N, S, H), with zeros for those that are not distributions; and which are."""
    shape = model.n_stated, model.n_hypotheses
    if given.ndim not in (2, 3) or given.shape[-2:] != shape or given.size == 0:
        raise InvalidInputError(
            f"belief has shape {given.shape}, but needs axes (x, θ): {shape}, or a batch of "
            "those. From marginals, use np.outer(state_belief, theta_belief)."
        )
    prior = given.reshape(-1, *shape)
    usable = (prior >= 0) & (prior <= 2)
    prior = xp.where(usable, prior, 0.0)
    valid = usable.all(axis=(1, 2)) & (abs(prior.sum(axis=(1, 2)) - 1) <= BELIEF_TOLERANCE)
    return model.from_stated(xp.where(valid[:, None, None], prior, 0.0)), valid


def _read_actions(backend: Backend, model: Model, action: Any, batch: Shape) -> tuple[Any, Any]:
    if action is None:
        return None, True
    if not batch and model.names.actions.given and not backend.is_traced(action):
        action = model.names.actions.find(action)
    actions, in_range = _maybe_traced(backend, "action", action, model.n_actions)
    if actions.shape not in ((), batch):
        raise InvalidInputError(f"action has shape {actions.shape}, but needs shape {batch}.")
    return backend.xp.full(batch or 1, actions), in_range.reshape(-1)


def _read_missing(backend: Backend, missing: Any, batch: Shape) -> Array | None:
    if missing is None:
        return None
    unseen = checks.floats("missing", missing, backend) != 0
    if unseen.shape != batch:
        raise InvalidInputError(f"missing has shape {unseen.shape}, but needs shape {batch}.")
    return unseen


def _read_outcomes(
    backend: Backend, model: Model, observation: Any, unseen: Array | None, batch: Shape
) -> tuple[Any, Any]:
    xp, n_items = backend.xp, batch[0] if batch else 1
    if unseen is not None and (batch or backend.is_traced((unseen, observation))):
        rows = checks.floats("observation", observation, backend)
        observation = xp.where(unseen[..., None], 0, shaped_observation(model, rows, batch))
    elif observation is None or unseen:
        return None, True
    if not backend.is_traced(observation):
        return read_observation(model, observation, batch).reshape(n_items, -1), True
    outcomes = shaped_observation(model, xp.asarray(observation), batch).reshape(n_items, -1)
    outcomes, in_range = _maybe_traced(backend, "", outcomes, np.array([model.n_outcomes], int))
    return outcomes, in_range.all(axis=1)


def _maybe_traced(backend: Backend, name: str, value: Any, size: Any) -> tuple[Array, Array]:
    """Indices that are safe to use, and which were in range. Only traced ones may not be."""
    if not backend.is_traced(value):
        value = checks.indices(name, value, size, "an action")
    value = backend.xp.asarray(value)
    whole = value.astype(int)
    in_range = (whole >= 0) & (whole < size) & (whole.astype(value.dtype) == value)
    return backend.xp.where(in_range, whole, 0), in_range
