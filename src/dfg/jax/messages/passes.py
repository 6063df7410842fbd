"""The forward and backward passes along the chain of states.

Arrays may be longer than the horizon, which is a run-time value. Steps beyond it change nothing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import blend, normalise, peak, scale, soft_max
from dfg.jax.messages.edges import mean_rows_once, on_edges, shares_in_rows, sum_by, sum_rows_once
from dfg.jax.support.loops import iterate
from dfg.jax.support.tracing import primitive
from dfg.jax.tables import take
from dfg.protocol.control import STEP_OVERHEAD
from dfg.protocol.messages import Backup, Edges, Trellis


def _at(table: Array, t: Array) -> Array:
    return table[0] if len(table) == 1 else lax.dynamic_index_in_dim(table, t, keepdims=False)


def _weights(trellis: Trellis, backup: Backup) -> tuple[Array, Array]:
    """What `_back_up` takes at each step: the weights by row, and those on the edges."""
    edges, (by_row, by_kind, by_target), _, _ = trellis
    if backup.averages_logs is None:
        return by_row, on_edges(edges, scale(by_kind, backup.temper))
    in_rows = partial(shares_in_rows, edges, shape=(by_row.shape[1], by_target.shape[1]))
    shares, totals = jax.vmap(in_rows)(on_edges(edges, by_kind))
    return by_row + totals, shares


def _back_up(
    edges: Edges, by_row: Array, weights: Array, ahead: Array, backup: Backup
) -> tuple[Array, Array]:
    if backup.averages_logs is not None:
        values = by_row + mean_rows_once(edges, weights, ahead, by_row.size).reshape(by_row.shape)
    else:
        sums = sum_rows_once(edges, weights, scale(ahead, backup.temper), len(by_row))
        values = by_row + scale(sums, 1 / backup.temper)
    return values, jnp.where(backup.greedy, values.max(0), soft_max(values, 0, backup.sharpness))


class _SweepState(NamedTuple):
    beta: Array
    log_scale: Array
    moving: Array


def _sweep_step(_: None, problem: tuple[Any, ...], state: _SweepState) -> _SweepState:
    edges, by_row, weights, local, temper, sharpness, averages_logs = problem
    backup = Backup(temper, sharpness, False, averages_logs)
    _values, beta = _back_up(edges, by_row, weights, state.beta + local, backup)
    top = peak(beta, 0)
    return _SweepState(beta - top, state.log_scale + top[0], state.moving)


def sweep(
    trellis: Trellis, terminal: Array, backup: Backup, iterate: Callable[..., Any] = iterate
) -> tuple[Array, Array]:
    edges, kernel, local, horizon = trellis
    by_row, weights = (table[0] for table in _weights(trellis, backup))
    ahead = local[0] + kernel.by_target[0]
    problem = (edges, by_row, weights, ahead, backup.temper, backup.sharpness, backup.averages_logs)
    start = _SweepState(terminal[0], jnp.zeros(()), True)
    end, _ = iterate(_sweep_step, None, problem, start, horizon - 1, edges.row.size + STEP_OVERHEAD)
    return _back_up(edges, by_row, weights, end.beta + ahead, backup)[0], end.log_scale


@primitive()
def backward(
    trellis: Trellis, terminal: Array, backup: Backup, previous: Array, damping: float
) -> tuple[Array, Array, Array]:
    edges, kernel, local, horizon = trellis
    by_rows, weights = _weights(trellis, backup)
    ahead = (local if len(local) == 1 else local[1:]) + kernel.by_target

    def back(beta: Array, t: Array) -> tuple[Array, tuple[Array, ...]]:
        by_row = _at(by_rows, t)
        values, new = _back_up(edges, by_row, _at(weights, t), beta + _at(ahead, t), backup)
        new = blend(_at(previous, t), new, damping)
        top = peak(new, 0)
        beta = jnp.where(t < horizon, new - top, beta)
        return beta, (beta, values, top[0])

    steps = jnp.arange(len(previous) - 1)
    _, (beta, values, scales) = lax.scan(back, terminal[0], steps, reverse=True)
    log_scale = jnp.where((steps > 0) & (steps < horizon), scales, 0.0).sum()
    values = jnp.where((steps < horizon)[:, None, None], values, 0.0)
    return jnp.concatenate([beta, terminal]), values, log_scale


@primitive()
def forward(trellis: Trellis, start: Array, previous: Array, damping: float) -> Array:
    edges, kernel, local, horizon = trellis
    weights = on_edges(edges, kernel.by_kind)

    def forth(alpha: Array, t: Array) -> tuple[Array, Array]:
        leaving = (_at(kernel.by_row, t) + (alpha + _at(local, t))[None]).reshape(-1)
        terms = take(leaving, edges.row) + _at(weights, t)
        new = sum_by(edges.target, len(alpha), terms) + _at(kernel.by_target, t)
        new = normalise(blend(_at(previous, t + 1), new, damping)[None])[0]
        alpha = jnp.where(t < horizon, new, alpha)
        return alpha, alpha

    _, alpha = lax.scan(forth, start[0], jnp.arange(len(previous) - 1))
    return jnp.concatenate([start, alpha])
