"""`dfg.update_belief`: the filter as a pure function of a full table."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.core.arrays import as_index
from dfg.core.checks import BELIEF_TOLERANCE
from dfg.core.status import Status
from dfg.errors import InvalidInputError
from dfg.filtering.evidence import impossible, read_observation, shaped_observation
from dfg.filtering.flat import Beliefs, all_moves, filter_step
from dfg.model import Model
from dfg.model.flat import check_model
from dfg.protocol import Backend


class BeliefUpdate(NamedTuple):
    """What `update_belief` returns. In a batch each field gains a leading axis."""

    belief: Array  # (S, H); where the update failed, the belief that came in, or zeros if invalid
    state_belief: Array  # (S,)
    theta_belief: Array  # (H,)
    log_evidence: Array  # log p(observation); -inf where the update failed
    status: Array


def update_belief(
    model: Model, belief: Any, observation: Any = None, action: Any = None, *, missing: Any = None
) -> BeliefUpdate:
    """One step of the exact filter: take `action`, then weigh by `observation`.

    Under JAX it works with `jit`, `vmap` and `grad`. It visits every (x, θ), whereas `Agent`
    keeps only the possible states, in logs.

    Args:
        belief: b(x, θ), (S, H), or (N, S, H) for a batch.
        observation: an outcome for each channel, (K,) or (N, K); None if nothing was seen.
        action: an integer, or (N,); None for the first observation.
        missing: (N,), true for the items that saw nothing. Their rows are not read, and may be NaN.

    Raises:
        InvalidInputError, ImpossibleObservationError. In a batch, or under a JAX transformation,
        a bad belief or an impossible observation sets the item's `status` instead.
    """
    check_model(model)
    backend, shape = active(), (model.n_states, model.n_hypotheses)
    xp, given = backend.xp, checks.floats("belief", belief, backend)
    if given.ndim not in (2, 3) or given.shape[-2:] != shape or given.size == 0:
        raise InvalidInputError(
            f"belief has shape {given.shape}, but needs axes (x, θ): {shape}, or a batch of "
            "those. From marginals, use np.outer(state_belief, theta_belief)."
        )
    batch, prior = given.shape[:-2], given.reshape(-1, *shape)
    usable = (prior >= 0) & (prior <= 2)
    prior = xp.where(usable, prior, 0.0)
    valid = usable.all(axis=(1, 2)) & (abs(prior.sum(axis=(1, 2)) - 1) <= BELIEF_TOLERANCE)
    prior = xp.where(valid[:, None, None], prior, 0.0)

    actions = outcomes = None
    if action is not None:
        if not batch and model.names.actions.given and not backend.is_traced(action):
            action = model.names.actions.find(action)
        actions, in_range = _maybe_traced(backend, "action", action, model.n_actions)
        if actions.shape not in ((), batch):
            raise InvalidInputError(f"action has shape {actions.shape}, but needs shape {batch}.")
        actions, valid = xp.full(len(prior), actions), valid & in_range.reshape(-1)
    unseen = (
        None
        if missing is None or observation is None
        else checks.floats("missing", missing, backend) != 0
    )
    if unseen is not None:
        if unseen.shape != batch:
            raise InvalidInputError(f"missing has shape {unseen.shape}, but needs shape {batch}.")
        if batch or backend.is_traced((unseen, observation)):
            rows = checks.floats("observation", observation, backend)
            observation = xp.where(unseen[..., None], 0, shaped_observation(model, rows, batch))
        elif unseen:
            observation = None
    if observation is not None and backend.is_traced(observation):
        outcomes = shaped_observation(model, xp.asarray(observation), batch).reshape(len(prior), -1)
        outcomes, in_range = _maybe_traced(backend, "", outcomes, np.array([model.n_outcomes], int))
        valid &= in_range.all(axis=1)
    elif observation is not None:
        outcomes = read_observation(model, observation, batch).reshape(len(prior), -1)

    moves = None if actions is None else all_moves(backend, model)
    states = as_index(np.arange(model.n_states))
    step = partial(filter_step, backend, model, moves, states, backend.safe_log(prior), actions)
    posterior = step(outcomes)
    if unseen is not None:
        blind = step(None)
        posterior = posterior._replace(
            joint=xp.where(unseen.reshape(-1, 1, 1), blind.joint, posterior.joint),
            log_evidence=xp.where(unseen.reshape(-1), 0.0, posterior.log_evidence),
        )
    ok = valid & (posterior.log_evidence > -np.inf)
    if not batch and not backend.is_traced(ok) and not ok[0]:
        checks.check_belief("belief", np.asarray(given))
        predicted = Beliefs(states, *map(np.asarray, step(None)[:3]))
        raise impossible(model, predicted, np.asarray(outcomes)[0], "")
    joint = xp.where(ok[:, None, None], xp.exp(posterior.joint), prior)
    failure = xp.where(valid, int(Status.IMPOSSIBLE_OBSERVATION), int(Status.INVALID_INPUT))
    log_evidence, status = xp.where(ok, posterior.log_evidence, -np.inf), xp.where(ok, 0, failure)
    fields = (joint, joint.sum(axis=2), joint.sum(axis=1), log_evidence, status)
    return BeliefUpdate(*(field if batch else field[0] for field in fields))


def _maybe_traced(backend: Backend, name: str, value: Any, size: Any) -> tuple[Array, Array]:
    """Indices that are safe to use, and which were in range. Only traced ones may not be."""
    if not backend.is_traced(value):
        value = checks.indices(name, value, size, "an action")
    value = backend.xp.asarray(value)
    whole = value.astype(int)
    in_range = (whole >= 0) & (whole < size) & (whole.astype(value.dtype) == value)
    return backend.xp.where(in_range, whole, 0), in_range
