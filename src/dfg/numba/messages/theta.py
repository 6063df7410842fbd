"""The messages that meet at θ."""

import numpy as np

from dfg.core import Array
from dfg.numba.logspace import normalise
from dfg.numba.support.compiler import compiled
from dfg.numba.support.intrinsics import ZERO
from dfg.numba.support.vector import total
from dfg.protocol.messages import ThetaMessages


@compiled
def _stack(messages: ThetaMessages) -> Array:
    n_factors = len(messages.dynamics) + len(messages.observation) + len(messages.preference)
    out = np.empty((n_factors, messages.dynamics.shape[1]))
    factor = 0
    for group in messages:
        for t in range(group.shape[0]):
            for h in range(group.shape[1]):
                out[factor, h] = group[t, h]
            factor += 1
    return out


@compiled
def cavities(prior: Array, messages: ThetaMessages) -> tuple[ThetaMessages, Array]:
    stacked = _stack(messages)
    n_factors, n_hypotheses = stacked.shape
    others, posterior = np.empty(stacked.shape), np.empty(n_hypotheses)
    for h in range(n_hypotheses):
        before, after = prior[0, h], 0.0
        for factor in range(n_factors):
            others[factor, h] = before
            before += stacked[factor, h]
        for factor in range(n_factors - 1, -1, -1):
            others[factor, h] += after
            after += stacked[factor, h]
        posterior[h] = before
    cavity = normalise(others)
    log_z = total(posterior, np.empty(n_hypotheses))
    if log_z > ZERO:
        # cavity · message is the posterior times its sum, which any live hypothesis reveals.
        best = np.argmax(posterior)
        share = posterior[best] - log_z
        for factor in range(n_factors):
            log_z -= cavity[factor, best] + stacked[factor, best] - share
    first = len(messages.dynamics)
    second = first + len(messages.observation)
    return ThetaMessages(cavity[:first], cavity[first:second], cavity[second:]), log_z
