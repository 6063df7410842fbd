"""The observation channels, on the distinct tables and columns of `Sensors`."""

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import HARDENING_DAMPING, HARDENING_ROUND, HARDENING_TOLERANCE, Sensors
from dfg.reference.logspace import blend, divide, growth, log_sum, normalise, safe_log


def column_masses(sensors: Sensors, theta: Array) -> Array:
    """q(θ) summed over the hypotheses that share a column: (columns, 1, tables)."""
    columns = np.arange(len(sensors.log_columns))[:, None, None]
    masses = (sensors.column_of == columns) @ np.exp(theta[0])
    return safe_log(masses[:, None, sensors.partition_of])


def _sum_columns(values: Array) -> Array:
    return np.logaddexp.reduce(values, axis=0, keepdims=True)


def update_observation(
    columns: Array, masses: Array, channel: Array, outcome: Array, damping: float
) -> tuple[Array, Array, Array]:
    """With κ = B · r(y|x,θ)² / r(y|x): each table's Σ_{y,θ} κ q(θ), and both channels damped."""
    kappa = divide(columns + 2 * channel, outcome)
    by_outcome = _sum_columns(kappa + masses)
    return (
        log_sum(by_outcome),
        normalise(blend(channel, kappa, damping)),
        normalise(blend(outcome, by_outcome, damping)),
    )


def harden(
    columns: Array, masses: Array, limit: Array, contested: Array | None, rounds: int
) -> tuple[Array, Array, Array]:
    """The limit of `update_observation`: each table's (Σ_y √(Σ_θ q B r²))², and r(y|x,θ).

    `limit` is right but for contested tables with several live columns. Each of those iterates from
    uniform until the last step of a round leaves it still. Also returns the residual: the largest
    growth among the tables that `rounds` were too few for, or 0.
    """
    limit, several = limit.copy(), (masses > -np.inf).sum(axis=(0, 1)) > 1
    tables = np.flatnonzero(False if contested is None else contested & several)
    channel, outcome = np.zeros_like(columns[..., tables]), np.zeros_like(columns[:1, :, tables])
    rises = np.zeros(0)
    for _ in range(rounds):
        if not len(tables):
            break
        own = columns[..., tables], masses[..., tables]
        for _ in range(HARDENING_ROUND):
            old = channel
            _, channel, outcome = update_observation(*own, old, outcome, HARDENING_DAMPING)
        limit[..., tables] = channel
        rises = np.array([growth(old[..., n], channel[..., n]) for n in range(len(tables))])
        moving = rises > HARDENING_TOLERANCE
        tables, channel, outcome = tables[moving], channel[..., moving], outcome[..., moving]
    by_table = 2 * log_sum(_sum_columns(columns + 2 * limit + masses) / 2)
    return by_table, limit, rises[rises > HARDENING_TOLERANCE].max(initial=0.0)
