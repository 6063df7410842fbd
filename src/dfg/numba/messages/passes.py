"""The forward and backward passes along the chain of states."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.logspace import blend_into
from dfg.numba.messages.edges import contract, mean_rows_into, step_of, sum_rows_into
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.vector import shift, soft_max, top, total
from dfg.protocol.messages import Backup, Edges, Kernel, Trellis


@loop
def _copy(source: Array, target: Array) -> None:
    for i in range(source.size):
        target[i] = source[i]


@loop
def _weigh_rows(values: Array, power: float, by_row: Array) -> None:
    """Raise values (A, S) to a power and multiply by (A, S|1), in place."""
    for u in range(values.shape[0]):
        row, weights, weight = values[u], by_row[u], by_row[u, 0]
        if weights.size == 1:
            for x in range(row.size):
                row[x] = power * row[x] + weight
        else:
            for x in range(row.size):
                row[x] = power * row[x] + weights[x]


@compiled
def _scratch(kernel: Kernel) -> Array:
    return np.empty(2 * (kernel.by_kind.shape[1] + kernel.by_target.shape[1]))


@loop
def _averaged(
    asked: bool | None, edges: Edges, by_kind: Array, arriving: Array, rows: Array, scratch: Array
) -> bool:
    if asked is None:  # given None as an argument, Numba compiles no further
        return False
    mean_rows_into(edges, by_kind, arriving, rows, scratch)
    return True


@loop
def _back_up(
    trellis: Trellis,
    backup: Backup,
    t: int,
    beta: Array,
    values: Array,
    rows: Array,
    scratch: Array,
) -> None:
    """Write Q_t into `values`, flat in `rows`, and turn `beta` from β_{t+1} into β_t."""
    edges, kernel, local, _ = trellis
    by_kind = kernel.by_kind[step_of(kernel.by_kind, t)]
    by_target = kernel.by_target[step_of(kernel.by_target, t)]
    ahead = local[step_of(local, t + 1)]
    tempered, rest = scratch[: by_kind.size], scratch[by_kind.size :]
    for kind in range(by_kind.size):
        tempered[kind] = backup.temper * by_kind[kind]
    for x in range(beta.size):
        beta[x] = backup.temper * (beta[x] + ahead[x] + by_target[x])
    if not _averaged(backup.averages_logs, edges, by_kind, beta, rows, scratch):
        sum_rows_into(edges, tempered, beta, rows, rest)
    _weigh_rows(values, 1 / backup.temper, kernel.by_row[step_of(kernel.by_row, t)])
    soft_max(values, math.inf if backup.greedy else backup.sharpness, beta, rest[: beta.size])


@compiled
def sweep(trellis: Trellis, terminal: Array, backup: Backup) -> tuple[Array, Array]:
    edges, kernel, _, horizon = trellis
    n_actions, n_states = kernel.by_row.shape[1], terminal.shape[1]
    beta, values, scratch = np.empty(n_states), np.empty((n_actions, n_states)), _scratch(kernel)
    _copy(terminal[0], beta)
    log_scale = scale = 0.0
    for t in range(horizon):
        if interrupted(t * edges.row.size, edges.row.size):
            break
        log_scale += scale
        _back_up(trellis, backup, t, beta, values, values.ravel(), scratch)
        scale = top(beta)
        shift(beta, scale)
    return values, log_scale


@compiled
def backward(
    trellis: Trellis, terminal: Array, backup: Backup, previous: Array, damping: float
) -> tuple[Array, Array, Array]:
    edges, kernel, _, horizon = trellis
    n_actions, n_states = kernel.by_row.shape[1], terminal.shape[1]
    beta, values = np.empty((horizon + 1, n_states)), np.empty((horizon, n_actions, n_states))
    new, scratch = np.empty(n_states), _scratch(kernel)
    _copy(terminal[0], beta[horizon])
    log_scale = scale = 0.0
    for t in range(horizon - 1, -1, -1):
        if interrupted(t * edges.row.size, edges.row.size):
            break
        log_scale += scale
        _copy(beta[t + 1], new)
        _back_up(trellis, backup, t, new, values[t], values[t].ravel(), scratch)
        blend_into(previous[t], new, damping, beta[t])
        scale = top(beta[t])
        shift(beta[t], scale)
    return beta, values, log_scale


@compiled
def forward(trellis: Trellis, start: Array, previous: Array, damping: float) -> Array:
    edges, kernel, local, horizon = trellis
    n_actions, n_states = kernel.by_row.shape[1], start.shape[1]
    alpha, new = np.empty((horizon + 1, n_states)), np.empty(n_states)
    leaving = np.empty((n_actions, n_states))
    rows, scratch = leaving.ravel(), np.empty(leaving.size + kernel.by_kind.shape[1])
    _copy(start[0], alpha[0])
    for t in range(horizon):
        if interrupted(t * edges.row.size, edges.row.size):
            break
        here, by_target = local[step_of(local, t)], kernel.by_target[step_of(kernel.by_target, t)]
        for u in range(n_actions):
            for x in range(n_states):
                leaving[u, x] = alpha[t, x] + here[x]
        _weigh_rows(leaving, 1.0, kernel.by_row[step_of(kernel.by_row, t)])
        by_kind = kernel.by_kind[step_of(kernel.by_kind, t)]
        contract(edges.target, rows, edges.row, by_kind, edges.kind, new, scratch)
        for x in range(n_states):
            new[x] += by_target[x]
        blend_into(previous[t + 1], new, damping, alpha[t + 1])
        shift(alpha[t + 1], total(alpha[t + 1], new))
    return alpha
