"""From beliefs to logs, and from action values to an action."""

import numpy as np

from dfg.core import Array
from dfg.core.checks import BELIEF_TOLERANCE
from dfg.protocol.messages import value_tie
from dfg.reference.logspace import log_sum, normalise, safe_log


def log_beliefs(state: Array, theta: Array) -> tuple[Array, Array, Array]:
    """Both beliefs as (1, n) logs, and whether both are distributions; if not, both are zero."""
    valid = all(
        np.all(belief >= 0) and abs(belief.sum() - 1) <= BELIEF_TOLERANCE
        for belief in (state, theta)
    )
    if not valid:
        state, theta = np.zeros_like(state), np.zeros_like(theta)
    return normalise(safe_log(state[None])), normalise(safe_log(theta[None])), valid


def best_actions(values: Array) -> Array:
    """1 for each state's best action in (T, A, S), the lowest on a tie, and 0 for the others."""
    tied = values >= values.max(axis=1, keepdims=True) - value_tie(np.finfo(values.dtype).eps)
    actions = np.arange(values.shape[1])[:, None]
    return np.where(actions == tied.argmax(axis=1, keepdims=True), 0.0, -np.inf)


def first_action(values: Array, start: Array, sharpness: float) -> Array:
    """Σ_x start(x) β(x) r(u|x), with r ∝ Q^sharpness and β its soft max: (1, A)."""
    sharpened = sharpness * values[None]
    return log_sum((start + log_sum(sharpened) / sharpness + normalise(sharpened)).mT)


def choose(scores: Array, tie: float) -> tuple[Array, Array, Array]:
    """The probabilities, the lowest best action (-1 if all are zero) and the log of the sum."""
    total = log_sum(scores)[0]
    action = np.argmax(scores[0] >= scores.max() - tie) if total > -np.inf else -1
    return np.exp(normalise(scores)[0]), action, total
