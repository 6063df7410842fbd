"""The observation channels, on the distinct tables and columns of `Sensors`."""

import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import ZERO, blend, divide, finite, log_sum, normalise, safe_log, soft_max
from dfg.jax.tables import take
from dfg.protocol.messages import (
    HARDENING_DAMPING,
    HARDENING_ITERATIONS,
    HARDENING_TOLERANCE,
    Sensors,
)


def column_masses(sensors: Sensors, theta: Array) -> Array:
    columns = jnp.arange(len(sensors.log_columns), dtype=sensors.column_of.dtype)[:, None, None]
    masses = jnp.where(sensors.column_of[None] == columns, jnp.exp(theta)[None], 0.0).sum(2)
    return take(safe_log(masses), sensors.partition_of)[:, None]


def update_observation(
    columns: Array, masses: Array, channel: Array, outcome: Array, damping: float
) -> tuple[Array, Array, Array]:
    kappa = divide(columns + 2 * channel, outcome)
    by_outcome = soft_max(kappa + masses, 0)[None]
    channel = normalise(blend(channel, kappa, damping))
    return log_sum(by_outcome), channel, normalise(blend(outcome, by_outcome, damping))


def harden(sensors: Sensors, masses: Array) -> tuple[Array, Array]:
    # The result is stationary in the channel, so the channel needs no gradient.
    columns, fixed = lax.stop_gradient((sensors.log_columns, masses))
    contested = sensors.contested & ((fixed > ZERO).sum((0, 1)) > 1)
    tolerance = max(HARDENING_TOLERANCE, 2 * float(jnp.finfo(columns.dtype).eps))

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        old, outcome, moving, count = state
        _, new, outcome = update_observation(columns, fixed, old, outcome, HARDENING_DAMPING)
        rose = (new - finite(old) > tolerance * (1 + jnp.abs(finite(new)))).any((0, 1))
        channel = jnp.where(moving[None, None], new, old)
        return channel, outcome, moving & (rose | (count == 0)), count + 1

    start = jnp.where(contested[None, None], 0.0, sensors.log_limit)
    limit, *_ = lax.while_loop(
        lambda state: state[2].any() & (state[3] < HARDENING_ITERATIONS),
        advance,
        (start, jnp.zeros_like(start[:1]), contested, 0),
    )
    by_outcome = soft_max(sensors.log_columns + 2 * limit + masses, 0)
    return soft_max(by_outcome, 0, 0.5)[None], limit
