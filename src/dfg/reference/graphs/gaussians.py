"""Gaussian messages. Beliefs are (τ, η) with shape (2, n), and messages (2, arity, F)."""

import numpy as np
from scipy.special import log_ndtr

from dfg.core import Array
from dfg.protocol.graphs import LinearGroup


def add_gaussians(variable: Array, beliefs: Array, messages: Array) -> Array:
    """The beliefs times the messages."""
    beliefs = beliefs.copy()
    np.add.at(beliefs.T, variable, np.moveaxis(messages, 0, -1))
    return beliefs


def linear_messages(group: LinearGroup, beliefs: Array, old: Array, damping: float) -> Array:
    """To x_j: mean (b - Σ a_i m_i) / a_j and variance (v + Σ a_i² v_i) / a_j², over i ≠ j.

    It is flat if any other input is. Damping is linear in (τ, η).
    """
    tau, eta = beliefs[:, group.variable] - old
    flat, a, new = tau <= 0, group.coefficient, np.zeros_like(old)
    tau = np.where(flat, 1.0, tau)
    for j in range(len(a)):
        others = np.arange(len(a)) != j
        mean = (group.mean - (a * eta / tau)[others].sum(axis=0)) / a[j]
        variance = (group.variance + (a**2 / tau)[others].sum(axis=0)) / a[j] ** 2
        new[:, j] = np.where(flat[others].any(axis=0), 0.0, [1 / variance, mean / variance])
    return (1 - damping) * old + damping * new


def _branch(winner: Array, loser: Array, top: Array) -> tuple[Array, Array, Array]:
    """Where one input is the maximum: the log weight, and the means and variances of both."""
    (m1, v1), (m2, v2) = ((eta / tau, 1 / tau) for tau, eta in (winner, loser))
    v = 1 / (1 / v1 + top[0])
    m = v * (m1 / v1 + top[1])
    theta = np.sqrt(v + v2)
    alpha = (m - m2) / theta
    ratio = np.exp(-(alpha**2) / 2 - np.log(2 * np.pi) / 2 - log_ndtr(alpha))
    k = ratio * (ratio + alpha) / theta**2
    log_weight = np.log(v / v1) / 2 + (m**2 / v - m1**2 / v1) / 2 + log_ndtr(alpha)
    means = np.array([m + v * ratio / theta, m2 - v2 * ratio / theta])
    return log_weight, means, np.array([v - v**2 * k, v2 - v2**2 * k])


def sweep_maxima(maxima: Array, beliefs: Array, messages: Array) -> tuple[Array, Array, Array]:
    """Expectation propagation through z = max(x, y), forward and back over `maxima` (3, F).

    Returns the beliefs, the messages and each factor's log weight, which is -inf where an improper
    input made it skip its last update.
    """
    beliefs, messages, log_weights = beliefs.copy(), messages.copy(), np.zeros(maxima.shape[1])
    for f in [*range(maxima.shape[1]), *reversed(range(maxima.shape[1]))]:
        cavity = beliefs[:, maxima[:, f]] - messages[:, :, f]
        x, y, z = cavity.T
        if min(x[0], y[0], x[0] + z[0], y[0] + z[0]) <= 0:
            log_weights[f] = -np.inf
            continue
        logs, means, variances = map(np.array, zip(_branch(x, y, z), _branch(y, x, z), strict=True))
        log_weights[f] = np.logaddexp(*logs)
        weights = np.exp(logs - log_weights[f])
        roles = [[0], [1]], [[0, 1, 0], [1, 0, 0]]  # of x, y and z in each branch: 0 is the winner
        mean = weights @ means[roles]
        variance = weights @ (variances[roles] + (means[roles] - mean) ** 2)
        beliefs[:, maxima[:, f]] = 1 / variance, mean / variance
        messages[:, :, f] = beliefs[:, maxima[:, f]] - cavity
    return beliefs, messages, log_weights
