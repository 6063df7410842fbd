"""Gaussian messages. Beliefs are (τ, η) with shape (2, n), and messages (2, arity, F)."""

import jax.numpy as jnp
from jax import lax
from jax.scipy.special import log_ndtr
from jax.scipy.stats import norm

from dfg.core import Array
from dfg.jax.logspace import ZERO
from dfg.jax.support.tracing import primitive
from dfg.protocol.graphs import LinearGroup


@primitive()
def add_gaussians(variable: Array, beliefs: Array, messages: Array) -> Array:
    return beliefs.at[:, variable].add(messages)


@primitive()
def linear_messages(group: LinearGroup, beliefs: Array, old: Array, damping: float) -> Array:
    (tau, eta), a = beliefs[:, group.variable] - old, group.coefficient
    proper, others = tau > 0, ~jnp.eye(len(a), dtype=bool)[:, :, None]
    pushed = jnp.where(others, jnp.where(proper, a * eta / tau, 0.0)[None], 0.0).sum(1)
    spread = jnp.where(others, jnp.where(proper, a * a / tau, jnp.inf)[None], 0.0).sum(1)
    weight = a / (group.variance[None] + spread)
    new = jnp.stack([weight * a, weight * (group.mean[None] - pushed)])
    return (1 - damping) * old + damping * new


def _matched(cavity: Array) -> tuple[Array, Array]:
    """The new (τ, η) of x, y and z, and the log weight. Both branches go side by side."""
    (tau, eta), (top_tau, top_eta) = cavity[:, :2], cavity[:, 2]
    v, other_v, other_m = 1 / (tau + top_tau), 1 / tau[::-1], (eta / tau)[::-1]
    m, spread = v * (eta + top_eta), jnp.sqrt(v + other_v)
    alpha = (m - other_m) / spread
    log_chance = log_ndtr(alpha, series_order=8)
    pull = jnp.exp(norm.logpdf(alpha) - log_chance) / spread
    squeeze = pull * (pull + alpha / spread)
    logs = (jnp.log(v * tau) + m * m / v - eta * eta / tau) / 2 + log_chance

    def by_variable(winner: Array, loser: Array) -> Array:
        return jnp.array([[winner[0], loser[1]], [loser[0], winner[1]], winner])

    means = by_variable(m + v * pull, other_m - other_v * pull)
    variances = by_variable(v - v * v * squeeze, other_v - other_v * other_v * squeeze)
    log_weight = jnp.logaddexp(*logs)
    weights = jnp.exp(logs - log_weight)[None]
    mean = (weights * means).sum(1)
    precision = 1 / (weights * (variances + (means - mean[:, None]) ** 2)).sum(1)
    return jnp.stack([precision, precision * mean]), log_weight


@primitive()
def sweep_maxima(maxima: Array, beliefs: Array, messages: Array) -> tuple[Array, Array, Array]:
    def visit(state: tuple[Array, Array], f: Array) -> tuple[tuple[Array, Array], Array]:
        beliefs, messages = state
        old = beliefs[:, maxima[:, f]]
        cavity = old - messages[:, :, f]
        proper = cavity[0, :2].min() + jnp.minimum(cavity[0, 2], 0) > 0
        new, log_weight = _matched(cavity)
        new = jnp.where(proper, new, old)
        state = beliefs.at[:, maxima[:, f]].set(new), messages.at[:, :, f].set(new - cavity)
        return state, jnp.where(proper, log_weight, ZERO)

    order = jnp.arange(maxima.shape[1])
    (beliefs, messages), logs = lax.scan(visit, (beliefs, messages), jnp.append(order, order[::-1]))
    return beliefs, messages, logs[len(order) :][::-1]
