"""What the GoalObservation node and Dirichlet parameters need."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.messages.edges import step_of
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.intrinsics import FLUSH, ZERO, exp, larger, log
from dfg.numba.support.vector import rescale, shift, total, weighted_rows
from dfg.protocol.policy import CURIOSITY_TOLERANCE, CuriousNode, Statistics

FAINT = 1e-280  # a predicted probability below this may have lost terms to underflow


@compiled
def row_means(log_weights: Array, values: Array) -> Array:
    out, weights = np.empty((max(len(log_weights), len(values)), 1)), np.empty(values.shape[1])
    for i in range(len(out)):
        logs, row, mean = log_weights[step_of(log_weights, i)], values[step_of(values, i)], 0.0
        if i < len(log_weights):
            for j in range(weights.size):
                weights[j] = exp(larger(logs[j], FLUSH))  # never 0, so that it carries a -inf
        for j in range(weights.size):
            mean += weights[j] * row[j] if logs[j] > ZERO else 0.0
        out[i, 0] = mean
    return out


@loop
def _digamma(x: float) -> float:
    """ψ(x), by its asymptotic series, which is exact to rounding from 12 on."""
    result = 0.0
    while x < 12:
        result, x = result - 1 / x, x + 1
    u = 1 / (x * x)
    series = u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240 - u * (1 / 132)))))
    return result + math.log(x) - 0.5 / x - series


@compiled
def statistics(table: Array, is_counts: bool) -> Statistics:
    mean, logs, entropy = np.empty(table.shape), np.empty(table.shape), np.empty((1, len(table)))
    for i in range(len(table)):
        mass = table[i].sum() if is_counts else 1.0
        offset = _digamma(mass) if is_counts else 0.0
        entropy[0, i] = 0.0
        for j in range(table.shape[1]):
            value = table[i, j]
            mean[i, j] = value / mass
            if is_counts:
                logs[i, j] = _digamma(value) - offset
                # ψ(a + 1) = ψ(a) + 1/a
                entropy[0, i] -= mean[i, j] * (logs[i, j] + (1 / value - 1 / mass))
            else:
                logs[i, j] = math.log(value) if value > 0 else ZERO
                entropy[0, i] -= value * logs[i, j] if value > 0 else 0.0
    return Statistics(mean, logs, entropy)


@compiled
def dirichlet_divergence(counts: Array, prior: Array) -> Array:
    divergence = 0.0
    for i in range(len(counts)):
        mass = counts[i].sum()
        divergence += math.lgamma(mass) - math.lgamma(prior[i].sum())
        for j in range(counts.shape[1]):
            new, old = counts[i, j], prior[i, j]
            if new != old:
                divergence += math.lgamma(old) - math.lgamma(new)
                divergence += (new - old) * (_digamma(new) - _digamma(mass))
    return divergence


@loop
def _log_predicted(by_outcome: Array, belief: Array, predicted: Array, terms: Array) -> None:
    """Replace Ās by its logs, and by 0 for the outcomes that no possible state shows."""
    for x in range(predicted.size):
        if predicted[x] > FAINT:
            predicted[x] = log(predicted[x])
            continue
        shown = False
        for s in range(belief.size):
            shown |= (by_outcome[x, s] > 0) & (belief[s] > ZERO)
        for s in range(belief.size if shown else 0):
            terms[s] = belief[s] + log(by_outcome[x, s])
        predicted[x] = total(terms, terms) if shown else 0.0


@compiled
def half_step(node: CuriousNode, belief: Array) -> tuple[Array, Array, Array]:
    mean, by_outcome, liking, incoming = node
    message, new = np.empty(belief.shape), np.empty(belief.shape)
    predicted, scratch = np.empty(len(by_outcome)), np.empty(belief.size)
    rescale(belief[0], 0.0, scratch)
    weighted_rows(scratch, mean, predicted)
    _log_predicted(by_outcome, belief[0], predicted, scratch)
    weighted_rows(predicted, by_outcome, scratch)
    for s in range(belief.size):
        message[0, s] = liking[0, s] - scratch[s] if belief[0, s] > ZERO else ZERO
        new[0, s] = (belief[0, s] + incoming[0, s] + message[0, s]) / 2
    shift(new[0], total(new[0], scratch))
    move = 0.0  # the larger `growth`, up or down, in one pass
    for s in range(belief.size):
        before, after = belief[0, s], new[0, s]
        move = larger(move, abs(after - before) / (1 - max(before, after)) if after > ZERO else 0.0)
    return message, new, move if move > CURIOSITY_TOLERANCE else 0.0
