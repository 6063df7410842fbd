"""The two halves of a filter step, on log beliefs of shape (N, states, H)."""

import jax
import jax.numpy as jnp

from dfg.core import Array
from dfg.jax.logspace import ZERO
from dfg.jax.messages.edges import sum_by
from dfg.jax.tables import take
from dfg.protocol.filtering import Likelihoods, Moves


def predict(moves: Moves, belief: Array, actions: Array, n_targets: int) -> Array:
    weights = take(moves.log_weights, moves.kind, 0)

    def one(joint: Array, action: Array) -> Array:
        taken = (moves.action == action.astype(moves.action.dtype))[:, None]
        terms = jnp.where(taken, take(joint, moves.source, 0) + weights, ZERO)
        return sum_by(moves.target, n_targets, terms)

    return jax.vmap(one)(belief, actions)


def weigh(likelihoods: Likelihoods, states: Array, belief: Array, observations: Array) -> Array:
    def one_channel(belief: Array, channel: tuple[Array, Array]) -> tuple[Array, None]:
        tables, outcomes = channel
        start, width = take(likelihoods.start, tables), take(likelihoods.width, tables)
        rows = start[None] + outcomes[:, None].astype(width.dtype) * width[None]
        columns = take(likelihoods.column_of, take(likelihoods.partition_of, tables), 0)
        return belief + take(likelihoods.log_values, rows[:, :, None] + columns[None]), None

    tables = take(likelihoods.table_of, states)
    return jax.lax.scan(one_channel, belief, (tables, observations.T))[0]
