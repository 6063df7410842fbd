"""Exact inference on a chain of discrete variables."""

import jax.numpy as jnp
from jax import lax

from dfg.graph_records import Chain
from dfg.jax.logspace import divide, normalise, soft_max
from dfg.jax.tracing import primitive
from dfg.records import Array


def _pass(unary: Array, tables: Array, table_of: Array, maximise: bool) -> tuple[Array, Array]:
    """What reaches each step from those before it, and each step's log scale."""

    def combine(values: Array) -> Array:
        return values.max(0) if maximise else soft_max(values, 0)

    def step(arrived: Array, inputs: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        belief, table = arrived + inputs[0], tables[inputs[1]]
        log_scale = combine(belief)
        return combine(divide(belief, log_scale)[:, None] + table), (arrived, log_scale)

    return lax.scan(step, jnp.zeros_like(unary[0]), (unary, jnp.pad(table_of, (0, 1))))[1]


@primitive()
def smooth(chain: Chain) -> tuple[Array, Array]:
    unary, tables, table_of = chain
    ahead, log_scales = _pass(unary, tables, table_of, False)
    behind, _ = _pass(unary[::-1], tables.mT, table_of[::-1], False)
    return jnp.exp(normalise(ahead + unary + behind[::-1])), log_scales


@primitive()
def best_path(chain: Chain) -> tuple[Array, Array]:
    unary, tables, table_of = chain
    ahead, log_scales = _pass(unary, tables, table_of, True)
    best = ahead + unary

    def back(following: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        value = jnp.argmax(inputs[0] + tables[inputs[1], :, following])
        return value, value

    last = jnp.argmax(best[-1])
    _, path = lax.scan(back, last, (best[:-1], table_of), reverse=True)
    return jnp.append(path, last), log_scales
