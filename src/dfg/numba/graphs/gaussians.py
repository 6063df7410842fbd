"""Gaussian messages. Beliefs are (τ, η) with shape (2, n), and messages (2, arity, F)."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.intrinsics import ZERO
from dfg.protocol.graphs import LinearGroup

LOG_ROOT_TAU = math.log(math.tau) / 2


@compiled
def add_gaussians(variable: Array, beliefs: Array, messages: Array) -> Array:
    out = beliefs.copy()
    for part in range(2):
        for slot in range(variable.shape[0]):
            for f in range(variable.shape[1]):
                out[part, variable[slot, f]] += messages[part, slot, f]
    return out


@compiled
def linear_messages(group: LinearGroup, beliefs: Array, old: Array, damping: float) -> Array:
    arity, n_factors = group.variable.shape
    out, means, variances = np.empty(old.shape), np.empty(arity), np.empty(arity)
    for f in range(n_factors):
        for i in range(arity):
            a, variable = group.coefficient[i, f], group.variable[i, f]
            tau = beliefs[0, variable] - old[0, i, f]
            means[i] = a * (beliefs[1, variable] - old[1, i, f]) / tau if tau > 0 else 0.0
            variances[i] = a * a / tau if tau > 0 else math.inf
        for j in range(arity):
            mean, variance = group.mean[f], group.variance[f]
            for i in range(arity):
                if i != j:
                    mean, variance = mean - means[i], variance + variances[i]
            weight = damping * group.coefficient[j, f] / variance
            out[0, j, f] = (1 - damping) * old[0, j, f] + weight * group.coefficient[j, f]
            out[1, j, f] = (1 - damping) * old[1, j, f] + weight * mean
    return out


@loop
def _log_cdf(x: float) -> float:
    if x > -30:
        return math.log(math.erfc(-x / math.sqrt(2)) / 2)
    u = 1 / (x * x)  # the asymptotic series, where erfc would underflow
    series = 1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u * (1 - 11 * u)))))
    return math.log(series / -x) - x * x / 2 - LOG_ROOT_TAU


@loop
def _branch(cavity: Array, winner: int, means: Array, variances: Array) -> float:
    """Write the moments of x, y and z given that one input is the larger; return its log weight."""
    loser = 1 - winner
    v1, v2 = 1 / cavity[0, winner], 1 / cavity[0, loser]
    m1, m2 = cavity[1, winner] * v1, cavity[1, loser] * v2
    v = 1 / (cavity[0, winner] + cavity[0, 2])
    m, spread = v * (cavity[1, winner] + cavity[1, 2]), math.sqrt(v + v2)
    alpha = (m - m2) / spread
    log_chance = _log_cdf(alpha)
    pull = math.exp(-alpha * alpha / 2 - LOG_ROOT_TAU - log_chance) / spread
    squeeze = pull * (pull + alpha / spread)
    means[2] = means[winner] = m + v * pull
    variances[2] = variances[winner] = v - v * v * squeeze
    means[loser], variances[loser] = m2 - v2 * pull, v2 - v2 * v2 * squeeze
    return (math.log(v / v1) + m * m / v - m1 * m1 / v1) / 2 + log_chance


@compiled
def sweep_maxima(maxima: Array, beliefs: Array, messages: Array) -> tuple[Array, Array, Array]:
    beliefs, messages, n = beliefs.copy(), messages.copy(), maxima.shape[1]
    cavity = np.empty((2, 3))  # τ and η, of x, y and z
    means, variances = np.empty((2, 3)), np.empty((2, 3))  # in either branch, of x, y and z
    logs = np.empty(n)
    for visit in range(2 * n):
        f = visit if visit < n else 2 * n - 1 - visit
        for slot in range(3):
            for part in range(2):
                cavity[part, slot] = beliefs[part, maxima[slot, f]] - messages[part, slot, f]
        if min(cavity[0, 0], cavity[0, 1]) + min(cavity[0, 2], 0.0) <= 0:
            logs[f] = ZERO
            continue
        first = _branch(cavity, 0, means[0], variances[0])
        second = _branch(cavity, 1, means[1], variances[1])
        logs[f] = max(first, second) + math.log1p(math.exp(-abs(first - second)))
        p, q = math.exp(first - logs[f]), math.exp(second - logs[f])
        for slot in range(3):
            gap = means[0, slot] - means[1, slot]
            tau = 1 / (p * variances[0, slot] + q * variances[1, slot] + p * q * gap * gap)
            for part, value in enumerate((tau, tau * (means[1, slot] + p * gap))):
                beliefs[part, maxima[slot, f]] = value
                messages[part, slot, f] = value - cavity[part, slot]
    return beliefs, messages, logs
