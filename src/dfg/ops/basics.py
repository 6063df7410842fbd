"""Logs with exact zeros, damping, and messages through one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.ops.call import Call

EPSILON = 1e-10  # for users' own schemes; dfg itself adds no floors


def safe_log(x: Any) -> Array:
    """log x, with `LOG_ZERO` where x is 0."""
    call = Call()
    return call.out(call.logs_of("x", x))


def safe_log_div(log_a: Any, log_b: Any) -> Array:
    """log(a / b) from log a and log b, with `LOG_ZERO` where either is a zero."""
    call = Call()
    a, b = call.logs("log_a", log_a), call.logs("log_b", log_b)
    try:
        np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        raise InvalidInputError(
            f"log_a has shape {a.shape} and log_b {b.shape}, which do not broadcast."
        ) from None
    return call.out(call.divide(a, b))


def damp_log_channel(old: Any, new: Any, damping: Any, cond_axis: int) -> Array:
    """log of old^(1-λ) · new^λ, normalised along `cond_axis`. Both are given as logs."""
    call = Call()
    old, new = call.logs("old", old), call.logs("new", new)
    if old.shape != new.shape or old.size == 0:
        raise InvalidInputError(
            f"old has shape {old.shape} and new {new.shape}, but they need one non-empty shape."
        )
    axis = checks.count("cond_axis", cond_axis, -old.ndim, old.ndim - 1) % old.ndim
    mixed = old
    if call.backend.is_traced(damping) or damping != 0:
        mixed = call.backend.blend(old.reshape(1, -1), new.reshape(1, -1), call.damping(damping))
    return call.out(call.normalise(mixed.reshape(old.shape), axis))


def _message(table: Any, axes: str, **incoming: tuple[int, Any]) -> Array:
    """Multiply a table by a vector along each given axis, sum those out, and normalise."""
    call, labels = Call(), axes.split(", ")
    terms = call.logs_of("table", table, axes)
    for name, (axis, vector) in incoming.items():
        shape = [-1 if other == axis else 1 for other in range(len(labels))]
        terms = terms + call.logs_of(name, vector, labels[axis]).reshape(shape)
    summed = call.sum(terms, *(axis for axis, _ in incoming.values()))
    return call.xp.exp(call.normalise(summed, 0))


def forward_message_2d(table: Any, in1: Any) -> Array:
    """Σ table[out, in1] · in1, normalised. In probabilities, as are the next four."""
    return _message(table, "out, in1", in1=(1, in1))


def forward_message_3d(table: Any, in1: Any, in2: Any) -> Array:
    """Σ table[out, in1, in2] · in1 · in2, normalised."""
    return _message(table, "out, in1, in2", in1=(1, in1), in2=(2, in2))


def forward_message_4d(table: Any, in1: Any, in2: Any, in3: Any) -> Array:
    """Σ table[out, in1, in2, in3] · in1 · in2 · in3, normalised."""
    return _message(table, "out, in1, in2, in3", in1=(1, in1), in2=(2, in2), in3=(3, in3))


def backward_message_2d(table: Any, outcome: Any) -> Array:
    """Σ_y table[y, x] · outcome[y], normalised."""
    return _message(table, "y, x", outcome=(0, outcome))


def backward_message_3d(table: Any, outcome: Any, other: Any) -> Array:
    """Σ table[y, x, other] · outcome[y] · other, normalised."""
    return _message(table, "y, x, other", outcome=(0, outcome), other=(2, other))


def _combine(call: Call, logs: list[Array]) -> Array:
    if not logs:
        raise InvalidInputError("There are no messages to combine. Give at least one.")
    return call.xp.exp(call.normalise(sum(logs[1:], logs[0]), 0))


def combine_messages(messages: Sequence[Any]) -> Array:
    """The normalised product of some vectors of probabilities."""
    call = Call()
    return _combine(call, [call.logs_of(f"messages[{i}]", m, "x") for i, m in enumerate(messages)])


def combine_messages_log(log_messages: Sequence[Any]) -> Array:
    """The normalised product, as probabilities, of some vectors of logs."""
    call = Call()
    logs = [call.logs(f"log_messages[{i}]", m, "x") for i, m in enumerate(log_messages)]
    return _combine(call, logs)
