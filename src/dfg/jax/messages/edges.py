"""Sums over the edge list, laid out by `dfg.jax.support.layout`."""

import jax
import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import ZERO, divide, finite, safe_log, soft_max
from dfg.jax.support.tracing import primitive
from dfg.jax.tables import take
from dfg.protocol.messages import Edges


def sum_by(group: Array, n_groups: int, terms: Array) -> Array:
    """Add up `terms`, whose leading axes are those of `group`, within each group."""
    terms, group = terms.reshape(group.size, *terms.shape[group.ndim :]), group.reshape(-1)
    top = jax.ops.segment_max(lax.stop_gradient(terms), group, n_groups, mode="promise_in_bounds")
    scaled = jnp.exp(terms - take(finite(top), group, 0))
    sums = jax.ops.segment_sum(scaled, group, n_groups, mode="promise_in_bounds")
    return finite(top) + safe_log(sums)


def sum_rows_once(edges: Edges, by_kind: Array, by_target: Array, n_actions: int) -> Array:
    """One step of `sum_by_row`, from the kind weights already gathered onto the edges."""
    terms = by_kind + take(by_target, edges.target)
    if edges.row.ndim == 2:
        return soft_max(terms, 0).reshape(n_actions, -1)
    return sum_by(edges.row, n_actions * len(by_target), terms).reshape(n_actions, -1)


def add_rows(edges: Edges, n_rows: int, values: Array) -> Array:
    """Add up plain numbers on the edges, within each row."""
    if edges.row.ndim == 2:
        return values.sum(0)
    return jax.ops.segment_sum(values, edges.row, n_rows)


def shares_in_rows(edges: Edges, weights: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Each edge's share of its row, as a probability; and the rows' log totals, (A, S)."""
    totals = sum_rows_once(edges, weights, jnp.zeros(shape[1]), shape[0])
    shares = jnp.exp(divide(weights, take(totals.reshape(-1), edges.row)))
    # Even a share that underflows must carry a -inf through.
    return jnp.where(weights > ZERO, jnp.maximum(shares, jnp.finfo(shares.dtype).tiny), 0.0), totals


def mean_rows_once(edges: Edges, shares: Array, by_target: Array, n_rows: int) -> Array:
    ahead = take(by_target, edges.target)
    is_ruin = (shares > 0) & (ahead == ZERO)
    return add_rows(edges, n_rows, jnp.where(is_ruin, ZERO, shares * finite(ahead)))


def on_edges(edges: Edges, by_kind: Array) -> Array:
    """Each edge's weight, for every step of (T|1, kinds). Empty slots have the last kind."""
    real = edges.kind < edges.log_weights.shape[1] - 1
    return jax.vmap(lambda weights: jnp.where(real, take(weights, edges.kind), ZERO))(by_kind)


@primitive("n_actions")
def sum_by_row(edges: Edges, by_kind: Array, by_target: Array, n_actions: int) -> Array:
    weights = jnp.broadcast_to(on_edges(edges, by_kind), (len(by_target), *edges.kind.shape))
    return jax.vmap(lambda a, b: sum_rows_once(edges, a, b, n_actions))(weights, by_target)


@primitive()
def sum_by_kind(edges: Edges, by_row: Array, by_target: Array) -> Array:
    # With time as the last axis, each edge gathers and scatters a contiguous run.
    rows, targets = by_row.reshape(len(by_row), -1).T, by_target.T
    terms = take(rows, edges.row, 0) + take(targets, edges.target, 0)
    return sum_by(edges.kind, edges.log_weights.shape[1], terms).T.at[:, -1].set(ZERO)
