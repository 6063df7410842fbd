"""The forward and backward passes along the chain of states."""

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import Backup, Edges, Kernel, Trellis
from dfg.reference.logspace import blend, divide, log_sum, normalise
from dfg.reference.messages.edges import mean_by_row, sum_by, sum_by_row


def _at(table: Array, t: int) -> Array:
    """Step t of a table that may be the same at every step, keeping the axis."""
    return table if len(table) == 1 else table[t : t + 1]


def backward(
    trellis: Trellis, terminal: Array, backup: Backup, previous: Array, damping: float
) -> tuple[Array, Array, Array]:
    """Q_t = Σ_x' R_t · ℓ_{t+1} β_{t+1} and β_t = Σ_u Q_t, summed as `backup` says.

    Each β_t is damped against `previous` and scaled to a maximum of 1. Returns β (T+1, S),
    Q (T, A, S), and the log of the scale that Q_0 has lost.
    """
    edges, kernel, local, horizon = trellis
    beta = [terminal]
    values: list[Array] = []
    scales: list[Array] = []
    for t in reversed(range(horizon)):
        at_t = Kernel(*(_at(table, t) for table in kernel))
        value, new = _back_up(edges, at_t, _at(local, t + 1) + beta[0], backup)
        new = blend(previous[t : t + 1], new, damping)
        beta.insert(0, divide(new, new.max()))
        values.insert(0, value)
        scales.insert(0, new.max())
    return np.concatenate(beta), np.concatenate(values), np.sum(scales[1:])


def sweep(trellis: Trellis, terminal: Array, backup: Backup) -> tuple[Array, Array]:
    """`backward`, undamped, for tables that never change: only Q_0 (A, S) and its lost scale."""
    edges, kernel, local, horizon = trellis
    beta, log_scale, scale = terminal, 0.0, 0.0
    for _ in range(horizon):
        log_scale += scale
        value, beta = _back_up(edges, kernel, local + beta, backup)
        scale = beta.max()
        beta = divide(beta, scale)
    return value[0], log_scale


def _back_up(edges: Edges, kernel: Kernel, ahead: Array, backup: Backup) -> tuple[Array, Array]:
    temper, sharpness, greedy, averages_logs = backup
    arriving, n_actions = kernel.by_target + ahead, kernel.by_row.shape[1]
    if averages_logs:
        sums = mean_by_row(edges, kernel.by_kind, arriving, n_actions)
    else:
        sums = sum_by_row(edges, temper * kernel.by_kind, temper * arriving, n_actions) / temper
    value = kernel.by_row + sums
    return value, value.max(axis=1) if greedy else log_sum(sharpness * value) / sharpness


def forward(trellis: Trellis, start: Array, previous: Array, damping: float) -> Array:
    """α_{t+1}(x') ∝ Σ_{x,u} α_t ℓ_t R_t, each damped against `previous`: (T+1, S)."""
    edges, kernel, local, horizon = trellis
    alpha = [start]
    for t in range(horizon):
        by_row, by_kind, by_target = (_at(table, t) for table in kernel)
        leaving = (by_row + alpha[t] + _at(local, t)).reshape(1, -1)
        terms = leaving[:, edges.row] + by_kind[:, edges.kind]
        new = sum_by(edges.target, start.shape[1], terms) + by_target
        alpha.append(normalise(blend(previous[t + 1 : t + 2], new, damping)))
    return np.concatenate(alpha)
