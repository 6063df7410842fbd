"""`dfg.smooth`: a hidden Markov chain as a function of arrays, with no graph to build."""

from typing import Any, NamedTuple

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks, limits
from dfg.core.status import Status, has_converged, is_ok
from dfg.errors import InvalidInputError, ZeroEvidenceError
from dfg.protocol import Backend
from dfg.protocol.graphs import Chain
from dfg.schemes.graphs.chains import neighbours

BLOCK = 256  # terms that float32 can add up with little rounding


class Smoothed(NamedTuple):
    """What `smooth` returns. In a batch each field gains a leading axis.

    Steps past an item's length, and all of an item that failed, have zero probabilities.
    """

    probs: Array  # (T, K)
    pair_probs: Array | None  # (T-1, K, K) if asked for, [from, to]
    log_z: Array  # log p(evidence); -inf where it failed
    status: Array  # a dfg.Status, as an integer

    ok = property(is_ok)  # type: ignore[misc]
    converged = property(has_converged)  # type: ignore[misc]


def smooth(
    start: Any,
    transition: Any,
    log_likelihoods: Any,
    *,
    lengths: Any = None,
    missing: Any = None,
    pairs: bool = False,
) -> Smoothed:
    """The exact marginals of a chain. Under JAX it works with `jit`, `vmap` and `grad`.

    Args:
        start: (K,) the distribution of the first state.
        transition: (K, K), or (T-1, K, K), with axes (from, to).
        log_likelihoods: (T, K), or (N, T, K) for a batch.
        lengths: (N,) each item's number of steps. What lies beyond is not read, and may be NaN.
        missing: (T,) or (N, T), true at the steps with no observation, which are not read either.
        pairs: also find the joint of each step with the next.

    Raises:
        InvalidInputError, ZeroEvidenceError. In a batch, or under a JAX transformation, impossible
        evidence sets the item's `status` instead, as do bad values that are traced.
    """
    backend = active()
    traced = backend.is_traced((start, transition, log_likelihoods, lengths, missing))
    xp = backend.xp if traced else np
    given = _array(backend, "log_likelihoods", log_likelihoods)
    if given.ndim not in (2, 3) or 0 in given.shape:
        raise InvalidInputError(
            f"log_likelihoods has shape {given.shape}, but needs axes (step, state), or a batch."
        )
    *batch, steps, n = given.shape
    limits.SMOOTHED.check(given.size, "In log_likelihoods")
    if pairs:
        limits.SMOOTHED.check(given.size * n, "With pairs=True")
    transition = _array(backend, "transition", transition)
    limits.GRAPH_ENTRIES.check(transition.size, "In transition")
    start, valid = _logs(backend, "start", start, [(n,)], "state")
    shapes = [(n, n), (steps - 1, n, n)]
    tables, also_valid = _logs(backend, "transition", transition, shapes, "step", "from", "to")

    real, unread = np.ones((*batch, steps), bool), None
    if lengths is not None:
        lengths = _shaped(backend, "lengths", lengths, [tuple(batch)])
        if not backend.is_traced(lengths):
            checks.indices("lengths", lengths, steps + 1, "a length")
        real = xp.arange(steps).reshape(*[1] * len(batch), -1) < lengths[..., None]
        unread = ~real
    if missing is not None:
        unread = ~real | (_shaped(backend, "missing", missing, [real.shape]) != 0)
    given = given if unread is None else xp.where(unread[..., None], 0.0, given)
    if traced:
        valid = (given < np.inf).all(axis=(-1, -2)).reshape(-1) & valid & also_valid
        given = xp.where(given < np.inf, given, 0.0)
    else:
        checks.check_logs("log_likelihoods", given)
        given = np.require(given, backend.precision(), ["C", "W"])

    tables = tables.reshape(-1, n, n) if tables.size else xp.zeros((1, n, n), tables.dtype)
    table_of = np.broadcast_to(np.arange(len(tables), dtype=np.uint32), steps - 1).copy()
    chain = Chain(start, given.reshape(-1, steps, n), tables, table_of)
    probs, log_scales = backend.smooth(chain)
    totals = _blocked_sum(xp, log_scales) if traced else np.asarray(log_scales, np.float64).sum(1)
    log_z = xp.where(valid, totals, -np.inf)
    possible = log_z > -np.inf
    if not (batch or traced or possible[0]):
        raise ZeroEvidenceError(
            f"The evidence has probability zero, as first shows at the state of step "
            f"{log_scales[0].argmin()}. Check log_likelihoods, and the zeros in the tables."
        )
    if traced or lengths is not None or not possible.all():
        probs = backend.xp.where(real.reshape(-1, steps, 1) & possible[:, None, None], probs, 0.0)
    failure = xp.where(valid, int(Status.IMPOSSIBLE_OBSERVATION), int(Status.INVALID_INPUT))
    joint = backend.run(neighbours, chain, probs) if pairs else None
    status = xp.where(possible, int(Status.OK), failure)
    fields = probs, joint, backend.xp.asarray(log_z, probs.dtype), backend.xp.asarray(status)
    return Smoothed(*(field if batch or field is None else field[0] for field in fields))


def _array(backend: Backend, name: str, value: Any) -> Array:
    return backend.xp.asarray(value) if backend.is_traced(value) else checks.numbers(name, value)


def _shaped(backend: Backend, name: str, value: Any, shapes: list[Any]) -> Array:
    if (array := _array(backend, name, value)).shape not in shapes:
        raise InvalidInputError(
            f"{name} has shape {array.shape}, but to match log_likelihoods it needs "
            f"{' or '.join(map(str, shapes))}."
        )
    return array


def _logs(backend: Backend, name: str, value: Any, shapes: Any, *axes: str) -> tuple[Any, Any]:
    """The logs of distributions, and whether they are valid. Traced ones need not sum to 1."""
    table, valid = _shaped(backend, name, value, shapes), True
    if backend.is_traced(table):
        usable = (table >= 0) & (table < np.inf)
        table, valid = backend.xp.where(usable, table, 1.0), usable.all()
    elif table.size:
        table = checks.distributions(name, table, table.ndim - 1, ", ".join(axes[-table.ndim :]))
    flat = checks.floats(name, table, backend).reshape(-1)
    return backend.safe_log(flat).reshape(table.shape), valid


def _blocked_sum(xp: Any, rows: Array) -> Array:
    """Row sums in which float32's rounding does not pile up."""
    while rows.shape[1] > BLOCK:
        padded = xp.pad(rows, ((0, 0), (0, -rows.shape[1] % BLOCK)))
        rows = padded.reshape(len(rows), -1, BLOCK).sum(2)
    return rows.sum(axis=1)
