"""The entropy of the next state, which sets the ambiguity planner's action prior."""

import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import divide, finite, log_sum, safe_log
from dfg.jax.messages.edges import add_rows, on_edges, sum_rows_once
from dfg.jax.support.tracing import primitive
from dfg.jax.tables import log_matmul, take
from dfg.protocol.messages import Edges


def _surprise(p: Array) -> Array:
    return -p * finite(safe_log(p))


@primitive("n_actions")
def successor_entropy(
    edges: Edges, by_source: Array, by_target: Array, cavity: Array, n_actions: int
) -> Array:
    """H[x, x', θ | u] - H[x, θ | u], from each edge's share and each kind's posterior over θ."""
    steps, n_states = by_source.shape
    n_rows = n_actions * n_states
    if edges.row.shape == (1, n_rows):  # every move is certain
        return jnp.zeros((steps, n_actions))
    if len(edges.log_weights) == 1:  # the dynamics ignore θ
        cavity = jnp.zeros((steps, 1))

    def at_step(inputs: tuple[Array, ...]) -> Array:
        source, target, theta, kinds = inputs
        posterior = jnp.exp(divide(edges.log_weights + theta[:, None], kinds[None])).T
        weights = on_edges(edges, kinds[None])[0]
        given_action = log_sum(sum_rows_once(edges, weights, target, n_actions) + source[None])
        leaving = divide(source[None], given_action[:, None]).reshape(-1)
        shares = jnp.exp(take(leaving, edges.row) + weights + take(target, edges.target))
        of_edge = _surprise(shares) + shares * take(_surprise(posterior).sum(1), edges.kind)
        joint = add_rows(edges, n_rows, shares[..., None] * take(posterior, edges.kind, 0))
        of_row = add_rows(edges, n_rows, of_edge) - _surprise(joint).sum(1)
        return of_row.reshape(n_actions, -1).sum(1)

    return lax.map(at_step, (by_source, by_target, cavity, log_matmul(cavity, edges.log_weights)))
