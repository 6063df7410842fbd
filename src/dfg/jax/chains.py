"""Exact inference on a chain of discrete variables."""

import jax
import jax.numpy as jnp
from jax import lax

from dfg.graph_records import Chain
from dfg.jax.logspace import divide, normalise, soft_max
from dfg.jax.tracing import primitive
from dfg.records import Array


def _pass(chain: Chain, maximise: bool) -> tuple[Array, Array]:
    """What reaches each step from those before it, and each step's log scale."""
    start, unary, tables, table_of = chain

    def combine(values: Array) -> Array:
        return values.max(0) if maximise else soft_max(values, 0)

    def step(arrived: Array, inputs: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        belief, table = arrived + inputs[0], tables[inputs[1]]
        log_scale = combine(belief)
        return combine(divide(belief, log_scale)[:, None] + table), (arrived, log_scale)

    return jax.vmap(lambda own: lax.scan(step, start, (own, jnp.pad(table_of, (0, 1))))[1])(unary)


@primitive()
def filter_chain(chain: Chain) -> tuple[Array, Array]:
    ahead, log_scales = _pass(chain, False)
    return divide(ahead + chain.unary, log_scales[:, :, None]), log_scales


@primitive()
def smooth(chain: Chain) -> tuple[Array, Array]:
    start, unary, tables, table_of = chain
    ahead, log_scales = _pass(chain, False)
    behind, _ = _pass(
        Chain(jnp.zeros_like(start), unary[:, ::-1], tables.mT, table_of[::-1]), False
    )
    return jnp.exp(jax.vmap(normalise)(ahead + unary + behind[:, ::-1])), log_scales


@primitive()
def best_path(chain: Chain) -> tuple[Array, Array]:
    ahead, log_scales = _pass(chain, True)

    def back(following: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        value = jnp.argmax(inputs[0] + chain.tables[inputs[1], :, following])
        return value, value

    def trace_back(best: Array) -> Array:
        last = jnp.argmax(best[-1])
        return jnp.append(lax.scan(back, last, (best[:-1], chain.table_of), reverse=True)[1], last)

    return jax.vmap(trace_back)(ahead + chain.unary), log_scales
