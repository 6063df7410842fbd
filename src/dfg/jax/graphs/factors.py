"""Belief propagation through a group of discrete factors. Messages are (arity, values, F) logs."""

import jax.numpy as jnp

from dfg.core import Array
from dfg.jax.logspace import ZERO, blend, divide, soft_max
from dfg.jax.support.tracing import primitive
from dfg.jax.tables import take
from dfg.protocol.graphs import FactorGroup


def _places(position: Array, size: int) -> Array:
    return position[None] + jnp.arange(size, dtype=position.dtype)[:, None]


@primitive("shape", "maximise")
def _messages(
    tables: Array,
    shape: tuple[int, ...],
    position: Array,
    beliefs: Array,
    old: Array,
    damping: float,
    maximise: bool,
) -> tuple[Array, Array]:
    axes, cavities, messages = range(len(shape)), [], []
    for slot, size in enumerate(shape):
        cavity = divide(take(beliefs, _places(position[slot], size)), old[slot, :size])
        cavities.append(jnp.expand_dims(cavity, [axis for axis in axes if axis != slot]))
    for slot, size in enumerate(shape):
        terms = sum(cavities[:slot] + cavities[slot + 1 :], tables.reshape(*shape, -1))
        terms = jnp.moveaxis(terms, slot, 0).reshape(size, -1, old.shape[2])
        message = terms.max(1) if maximise else soft_max(terms, 1)
        messages.append(jnp.pad(message, ((0, old.shape[1] - size), (0, 0)), constant_values=ZERO))
    new = blend(old, jnp.stack(messages), damping)
    return divide(new, new.max(1, keepdims=True)), new.max(1)


def factor_messages(
    group: FactorGroup, beliefs: Array, old: Array, damping: float, maximise: bool
) -> tuple[Array, Array]:
    shape = tuple(group.shape.tolist())
    return _messages(group.tables, shape, group.position, beliefs, old, damping, maximise)


@primitive("shape")
def _add(shape: tuple[int, ...], position: Array, beliefs: Array, messages: Array) -> Array:
    for slot, size in enumerate(shape):
        beliefs = beliefs.at[_places(position[slot], size)].add(messages[slot, :size])
    return beliefs


def add_messages(group: FactorGroup, beliefs: Array, messages: Array) -> Array:
    return _add(tuple(group.shape.tolist()), group.position, beliefs, messages)
