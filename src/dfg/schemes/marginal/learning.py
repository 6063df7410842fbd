"""Improving a value function at one belief, by the slopes of its backup."""

from typing import Any

from dfg.core import Array
from dfg.protocol.marginal import NONE, MarginalBackend, MarginalProcess
from dfg.schemes.luck import uniform
from dfg.schemes.marginal.curves import height_of, slope_of, steepen
from dfg.schemes.marginal.values import (
    SHUT,
    ValueFunction,
    Workbench,
    begin,
    best_action,
    differentiate,
    value_at,
)

LEAST_GAIN = 1e-4  # relative, for a new tangent
LEVEL_RATE = 0.2
BUSY = 2**62  # a tangent that some thread is writing


def back_up(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    context: int,
    belief: Array,
) -> None:
    """Make the tangent that serves a belief afresh at its origin, so that no error lasts. Then try
    to beat it here."""
    first, origin = process.first, desk.origin
    begin(process, desk, belief, 0.0)
    old, k = value_at(backend, first, values, desk, context, first)
    if k > 0 and uniform(desk.walker) < desk.walker.renewal:
        for d in range(len(origin)):
            origin[d] = values.origins[context, k, d]
        begin(process, desk, origin, 0.0)
        action = best_action(backend, process, values, desk, context)[0]
        if action != NONE:
            value = differentiate(backend, process, values, desk, context, origin, action)
            _write(values, context, k, origin, value, desk.tape.slopes)
        begin(process, desk, belief, 0.0)
        old, k = value_at(backend, first, values, desk, context, first)
    values.last_used[context, k] = values.clock[0]
    action, value = best_action(backend, process, values, desk, context)
    if value > old + LEAST_GAIN * abs(old):
        value = differentiate(backend, process, values, desk, context, belief, action)
        k = _vacancy(values.tangents.count[context], values.last_used[context])
        _write(values, context, k, belief, value, desk.tape.slopes)


def _vacancy(count: int, last_used: Array) -> int:
    """The first tangent is the floor, and stays."""
    if count < len(last_used):
        return count
    oldest = 1
    for k in range(2, count):
        oldest = k if last_used[k] < last_used[oldest] else oldest
    return oldest


def _write(
    values: ValueFunction, context: int, k: int, origin: Array, value: float, slopes: Array
) -> None:
    table, count = values.tangents.slopes[context], values.tangents.count
    if value == SHUT or values.written[context, k] == BUSY:
        return
    values.written[context, k], values.last_used[context, k] = BUSY, values.clock[0]
    for d in range(len(origin)):
        table[d, k], values.origins[context, k, d] = slopes[d], origin[d]
    table[-1, k], count[context] = value, max(count[context], k + 1)
    values.clock[1] += 1
    values.written[context, k] = values.clock[1]


def bend(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    step: Any,
    leaf: Array,
    belief: Array,
) -> None:
    """Move the curves' slopes at a leaf towards those of a backup, and then their level.

    The backup is at the belief that the leaf's unread readings led to. Weighed by how they changed
    each probability, its slopes are a sample of those at the leaf.
    """
    first, curves, slopes = process.first, values.curves[step.context], desk.tape.slopes
    value = differentiate(backend, process, values, desk, step.context, belief, step.action)
    for i in range(len(first) - 1):
        news = mean = 0.0
        for d in range(first[i], first[i + 1]):
            if belief[d] != leaf[d]:
                news += height_of(curves[d], belief[d]) - height_of(curves[d], leaf[d])
            mean += leaf[d] * slope_of(curves[d], leaf[d])
        for d in range(first[i], first[i + 1]):
            ratio = belief[d] / leaf[d] if leaf[d] > 0 else 1.0
            error = ratio * (slopes[d] + news) - news - (slope_of(curves[d], leaf[d]) - mean)
            steepen(curves[d], leaf[d], desk.walker.rate * error)
    begin(process, desk, leaf, 0.0)
    level = value_at(backend, first, values, desk, step.context, first)[0]
    curves[-1, 0] += LEVEL_RATE * (value - level)
