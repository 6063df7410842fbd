"""The observation channels, on the distinct tables and columns of `Sensors`."""

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import (
    HARDENING_DAMPING,
    HARDENING_ITERATIONS,
    HARDENING_TOLERANCE,
    Sensors,
)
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


def harden(sensors: Sensors, masses: Array) -> tuple[Array, Array]:
    """The limit of `update_observation`: each table's (Σ_y √(Σ_θ q B r²))², and r(y|x,θ).

    The contested tables iterate from uniform until they stop moving. A lone live column goes
    straight to its most likely outcomes.
    """
    limit = sensors.log_limit.copy()
    lone = (masses > -np.inf).sum(axis=(0, 1)) <= 1
    tables = ~lone & (False if sensors.contested is None else sensors.contested)
    columns = sensors.log_columns[:, :, tables]
    channel, outcome = np.zeros_like(columns), np.zeros_like(columns[:1])
    for iteration in range(HARDENING_ITERATIONS):
        old = channel
        _, channel, outcome = update_observation(
            columns, masses[:, :, tables], channel, outcome, HARDENING_DAMPING
        )
        if iteration > 0 and growth(old, channel) <= HARDENING_TOLERANCE:
            break
    limit[:, :, tables] = channel
    return 2 * log_sum(_sum_columns(sensors.log_columns + 2 * limit + masses) / 2), limit
