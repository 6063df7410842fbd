"""Damped belief propagation with parallel updates, for discrete and for Gaussian variables."""

from collections.abc import Sequence
from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.graphs import FactorGroup, GraphBackend, LinearGroup

CHECK_EVERY = 10  # measuring the residual costs about as much as an iteration


class Schedule(NamedTuple):
    iterations: int
    damping: float
    tolerance: float

    def checks(self, count: int) -> bool:
        return count == self.iterations or (self.tolerance > 0 and count % CHECK_EVERY == 0)


class Outcome(NamedTuple):
    beliefs: Array
    messages: list[Array]
    iterations: int
    residual: float


def discrete(
    backend: GraphBackend,
    groups: Sequence[FactorGroup],
    unary: Array,
    messages: list[Array],
    schedule: Schedule,
    maximise: bool,
) -> Outcome:
    """Beliefs are unnormalised logs. Each group's messages have shape (arity, values, F)."""
    beliefs, residual = unary, 0.0
    for count in range(1, schedule.iterations + 1):
        old = messages
        messages = [
            backend.factor_messages(group, beliefs, before, schedule.damping, maximise)[0]
            for group, before in zip(groups, old, strict=True)
        ]
        beliefs = unary
        for group, sent in zip(groups, messages, strict=True):
            beliefs = backend.add_messages(group, beliefs, sent)
        if schedule.checks(count):
            pairs = zip(map(backend.normalise, old), map(backend.normalise, messages), strict=True)
            residual = max((float(backend.growth(*pair)) for pair in pairs), default=0.0)
            if residual <= schedule.tolerance:
                break
    return Outcome(beliefs, messages, count, residual)


def gaussian(
    backend: GraphBackend,
    groups: Sequence[LinearGroup],
    maxima: Array,
    prior: Array,
    messages: list[Array],
    schedule: Schedule,
) -> Outcome:
    """Beliefs are (τ, η), of shape (2, n); messages are (2, arity, F), those of `maxima` last.

    The linear factors update in parallel. The maxima then sweep forward and back, by
    expectation propagation.
    """
    beliefs, residual = prior, 0.0
    for count in range(1, schedule.iterations + 1):
        old = messages
        messages = [
            backend.linear_messages(group, beliefs, before, schedule.damping)
            for group, before in zip(groups, old, strict=False)
        ]
        beliefs = backend.add_gaussians(maxima, prior, old[-1])
        for group, sent in zip(groups, messages, strict=True):
            beliefs = backend.add_gaussians(group.variable, beliefs, sent)
        from_maxima = old[-1]
        if maxima.shape[1]:
            beliefs, from_maxima, _ = backend.sweep_maxima(maxima, beliefs, from_maxima)
        messages.append(from_maxima)
        if schedule.checks(count):
            variables = [*(group.variable for group in groups), maxima]
            changes = zip(variables, old, messages, strict=True)
            residual = max(_change(beliefs[:, v], a, b) for v, a, b in changes)
            if not residual > schedule.tolerance:
                break
    return Outcome(beliefs, messages, count, residual)


def _change(beliefs: Array, old: Array, new: Array) -> float:
    """The largest change in τ or η, measured against the size of the receiver's belief."""
    precision = abs(beliefs[0]) + (beliefs[0] == 0)
    in_precision = abs(new[0] - old[0]) / precision
    in_mean = abs(new[1] - old[1]) / (precision**0.5 + abs(beliefs[1]))
    return float((in_precision + in_mean).max(initial=0.0))
