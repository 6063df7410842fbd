"""The messages that meet at θ."""

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import ThetaMessages
from dfg.reference.logspace import log_sum, normalise


def cavities(prior: Array, messages: ThetaMessages) -> tuple[ThetaMessages, Array]:
    """For each factor, the prior times the messages of all the others, normalised.

    Also θ's part of Bethe's log Z: log Z_θ - Σ_f log Σ_θ cavity_f · message_f.
    """
    stacked = np.concatenate(messages)
    others = [np.delete(stacked, factor, axis=0).sum(axis=0) for factor in range(len(stacked))]
    cavity = normalise(prior + np.array(others))
    log_z = log_sum(prior + stacked.sum(axis=0))[0]
    if log_z > -np.inf:
        log_z -= log_sum(cavity + stacked).sum()
    ends = np.cumsum([len(group) for group in messages])
    return ThetaMessages(*np.split(cavity, ends[:-1])), log_z
