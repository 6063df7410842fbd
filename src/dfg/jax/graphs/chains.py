"""Exact inference on a chain of discrete variables."""

import jax
import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import divide, normalise, peak, safe_log, soft_max
from dfg.jax.support.tracing import primitive
from dfg.protocol.graphs import Chain

SHALLOW = 30.0  # nats within a table; twice that is still far from float32's underflow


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


def _smooth_in_logs(chain: Chain) -> tuple[Array, Array]:
    start, unary, tables, table_of = chain
    ahead, log_scales = _pass(chain, False)
    reverse = Chain(jnp.zeros_like(start), unary[:, ::-1], tables.mT, table_of[::-1])
    behind, _ = _pass(reverse, False)
    return jnp.exp(jax.vmap(normalise)(ahead + unary + behind[:, ::-1])), log_scales


def _smooth_scaled(chain: Chain) -> tuple[Array, Array]:
    """In probabilities: each step refills every state, so a lost one cannot matter."""
    start, unary, tables, table_of = chain
    unary, table_peaks = unary.at[:, 0].add(start[None]), peak(tables.reshape(len(tables), -1), 1)
    peaks, tables = peak(unary, 2), jnp.exp(tables - table_peaks[:, :, None])
    seen, order = jnp.exp(unary - peaks), jnp.pad(table_of, (0, 1))

    def scaled_pass(seen: Array, tables: Array, order: Array) -> Array:
        def step(arrived: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            belief = arrived * inputs[0]
            table = tables[0] if len(tables) == 1 else tables[inputs[1]]
            return jnp.matmul(_shares(belief), table, precision="highest"), arrived

        return lax.scan(step, jnp.ones_like(start), (seen, order))[1]

    def passes(seen: Array, tables: Array, order: Array) -> Array:
        if len(seen) == 1:
            return scaled_pass(seen[0], tables, order)[None]
        return jax.vmap(scaled_pass, (0, None, None))(seen, tables, order)

    ahead = passes(seen, tables, order) * seen
    behind = passes(seen[:, ::-1], tables.mT, jnp.roll(order[::-1], -1))[:, ::-1]
    carried = jnp.pad(table_peaks[table_of, 0], (1, 0))[None]
    return _shares(ahead * behind), safe_log(ahead.sum(axis=2)) + peaks[:, :, 0] + carried


def _shares(weights: Array) -> Array:
    mass = weights.sum(axis=-1, keepdims=True)
    return weights / jnp.where(mass > 0, mass, 1)


@primitive()
def smooth(chain: Chain) -> tuple[Array, Array]:
    depth = chain.tables.max(axis=(1, 2)) - chain.tables.min(axis=(1, 2))
    return lax.cond((depth < SHALLOW).all(), _smooth_scaled, _smooth_in_logs, chain)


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
