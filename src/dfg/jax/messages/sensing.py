"""The observation channels, on the distinct tables and columns of `Sensors`."""

import jax
import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import ZERO, blend, divide, growth, log_sum, normalise, safe_log, soft_max
from dfg.jax.support.tracing import primitive
from dfg.jax.tables import take
from dfg.protocol.messages import HARDENING_DAMPING, HARDENING_ROUND, HARDENING_TOLERANCE, Sensors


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


@primitive()
def harden(
    columns: Array, masses: Array, limit: Array, contested: Array | None, rounds: int
) -> tuple[Array, Array, Array]:
    # The result is stationary in the channel, so the channel needs no gradient.
    tables, weights, limit = lax.stop_gradient((columns, masses, limit))
    contested = contested & ((weights > ZERO).sum((0, 1)) > 1)
    tolerance = max(HARDENING_TOLERANCE, 2 * float(jnp.finfo(columns.dtype).eps))

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        """A table's residual is 0 once it has stopped, and its channel then stays."""
        old, outcome, residual, count = state
        _, new, outcome = update_observation(tables, weights, old, outcome, HARDENING_DAMPING)
        new = jnp.where(residual[None, None] > 0, new, old)
        rise = jax.vmap(growth, 2)(old, new)
        ends_round = (count + 1) % HARDENING_ROUND == 0
        residual = jnp.where(ends_round, jnp.where(rise > tolerance, rise, 0.0), residual)
        return new, outcome, residual, count + 1

    start = jnp.where(contested[None, None], 0.0, limit)
    limit, _, residual, _ = lax.while_loop(
        lambda state: state[2].any() & (state[3] < rounds * HARDENING_ROUND),
        advance,
        (start, jnp.zeros_like(start[:1]), contested.astype(start.dtype), 0),
    )
    by_outcome = soft_max(columns + 2 * limit + masses, 0)
    return soft_max(by_outcome, 0, 0.5)[None], limit, residual.max()
