"""Belief propagation through a group of discrete factors. Messages are (arity, values, F) logs."""

import numpy as np

from dfg.core import Array
from dfg.protocol.graphs import FactorGroup
from dfg.reference.logspace import blend, divide


def factor_messages(
    group: FactorGroup, beliefs: Array, old: Array, damping: float, maximise: bool
) -> tuple[Array, Array]:
    """To each variable: the table times the others' beliefs over their old messages, summed out.

    Each is damped, then scaled to a maximum of 1; the log scales (arity, F) are returned too.
    """
    arity, new = len(group.shape), np.full(old.shape, -np.inf)
    cavities = []
    for slot, size in enumerate(group.shape):
        cavity = divide(beliefs[group.position[slot] + np.arange(size)[:, None]], old[slot, :size])
        cavities.append(np.expand_dims(cavity, [axis for axis in range(arity) if axis != slot]))
    for slot, size in enumerate(group.shape):
        others = tuple(axis for axis in range(arity) if axis != slot)
        terms = group.tables.reshape(*group.shape, -1) + sum(cavities[axis] for axis in others)
        combine = np.maximum if maximise else np.logaddexp
        new[slot, :size] = combine.reduce(terms, axis=others)
    new = blend(old, new, damping)
    return divide(new, new.max(axis=1, keepdims=True)), new.max(axis=1)


def add_messages(group: FactorGroup, beliefs: Array, messages: Array) -> Array:
    """The beliefs times the messages."""
    beliefs = beliefs.copy()
    for slot, size in enumerate(group.shape):
        np.add.at(beliefs, group.position[slot] + np.arange(size)[:, None], messages[slot, :size])
    return beliefs
