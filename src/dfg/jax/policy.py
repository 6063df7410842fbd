"""What the GoalObservation node and Dirichlet parameters need."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import digamma, gammaln

from dfg.core import Array
from dfg.jax.logspace import ZERO, finite, growth, log_sum, normalise, restrict, safe_log
from dfg.jax.support.loops import iterate, repeat
from dfg.jax.support.tracing import primitive
from dfg.protocol.policy import CURIOSITY_TOLERANCE, CuriousNode, Statistics

GRADIENT_STEPS = 40  # each at least halves the derivative's error, which leaves 1e-12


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


@primitive()
def half_step(node: CuriousNode, belief: Array) -> tuple[Array, Array, Array]:
    predicted = finite(log_sum(safe_log(node.by_outcome) + belief))
    message = restrict(node.liking - (node.mean * predicted[None]).sum(1)[None], belief)
    new = normalise((belief + node.incoming + message) / 2)
    move = jnp.maximum(growth(belief, new), growth(new, belief))
    tolerance = max(CURIOSITY_TOLERANCE, 4 * float(jnp.finfo(belief.dtype).eps))
    return message, new, jnp.where(move > tolerance, move, 0.0)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1, 4, 5))
def fixed_point(step: Any, backend: Any, problem: Any, state: Any, limit: int, work: int) -> Any:
    return iterate(step, backend, problem, state, limit)


@fixed_point.defjvp
def _fixed_point_jvp(
    step: Any, backend: Any, limit: int, work: int, primals: Any, tangents: Any
) -> Any:
    """Steps taken at the fixed point leave it there, and converge on its derivative."""
    settled, count = fixed_point(step, backend, *lax.stop_gradient(primals), limit, work)

    def again(problem: Any) -> Any:
        return repeat(step, backend, problem, settled, GRADIENT_STEPS), count

    return jax.jvp(again, primals[:1], tangents[:1])
