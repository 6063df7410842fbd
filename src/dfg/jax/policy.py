"""What the GoalObservation node and Dirichlet parameters need."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import digamma, gammaln

from dfg.core import Array
from dfg.jax.logspace import ZERO, finite, log_sum, normalise, safe_log
from dfg.jax.support.tracing import primitive
from dfg.protocol.policy import CURIOSITY_STEPS, CURIOSITY_TOLERANCE, Statistics

GRADIENT_STEPS = 40


@primitive()
def row_means(log_weights: Array, values: Array) -> Array:
    forbidden = ((log_weights > ZERO) & (values == ZERO)).any(1, keepdims=True)
    return jnp.where(forbidden, ZERO, (jnp.exp(log_weights) * finite(values)).sum(1, keepdims=True))


@primitive("is_counts")
def statistics(table: Array, is_counts: bool) -> Statistics:
    if not is_counts:
        logs = safe_log(table)
        return Statistics(table, logs, -(table * finite(logs)).sum(1)[None])
    mass = table.sum(1, keepdims=True)
    surprise = digamma(mass + 1) - digamma(table + 1)
    return Statistics(
        table / mass, digamma(table) - digamma(mass), (table / mass * surprise).sum(1)[None]
    )


def dirichlet_divergence(counts: Array, prior: Array) -> Array:
    by_entry = gammaln(prior) - gammaln(counts) + (counts - prior) * statistics(counts, True)[1]
    return (by_entry.sum(1) + gammaln(counts.sum(1)) - gammaln(prior.sum(1))).sum()


def _message(mean: Array, possible: Array, belief: Array) -> Array:
    predicted = finite(log_sum(safe_log(mean.T) + belief))
    return possible - (mean * predicted[None]).sum(1)[None]


def _half_step(mean: Array, possible: Array, incoming: Array, belief: Array) -> Array:
    return normalise((belief + incoming + _message(mean, possible, belief)) / 2)


@jax.custom_jvp
def _fixed_point(mean: Array, possible: Array, incoming: Array, belief: Array) -> Array:
    tolerance = max(CURIOSITY_TOLERANCE, 4 * float(jnp.finfo(belief.dtype).eps))

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        new = _half_step(mean, possible, incoming, state[0])
        moving = jnp.abs(finite(new) - finite(state[0])) > tolerance * (1 - finite(new))
        return new, moving.any() & (state[2] < CURIOSITY_STEPS), state[2] + 1

    return lax.while_loop(lambda state: state[1], advance, (belief, True, 1))[0]


@_fixed_point.defjvp
def _fixed_point_jvp(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    """Steps taken at the fixed point leave it there, and converge on its derivative."""
    settled = lax.stop_gradient(_fixed_point(*lax.stop_gradient(primals)))

    def again(*inputs: Array) -> Array:
        return lax.fori_loop(
            0, GRADIENT_STEPS, lambda _, s: _half_step(inputs[0], inputs[1], inputs[2], s), settled
        )

    return jax.jvp(again, primals[:3], tangents[:3])


@primitive()
def curiosity(mean: Array, liking: Array, incoming: Array, old: Array) -> Array:
    possible = jnp.where(incoming > ZERO, liking, ZERO)
    guess = jnp.where((old > ZERO) & (possible > ZERO), old, possible)
    return _message(
        mean, possible, _fixed_point(mean, possible, incoming, normalise(incoming + guess))
    )
