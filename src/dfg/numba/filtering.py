"""The two halves of a filter step, on log beliefs of shape (N, states, H).

NumPy makes the arrays, which leaves less for a first run to compile.
"""

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import ZERO, exp, larger, log
from dfg.numba.support.vector import top
from dfg.protocol.filtering import Likelihoods, Moves


def predict(moves: Moves, belief: Array, actions: Array, n_targets: int) -> Array:
    out = np.full((len(belief), n_targets, belief.shape[2]), ZERO)
    _predict(moves, belief, actions, out, np.zeros(out.shape[1:]))
    return out


@loop
def _predict(moves: Moves, belief: Array, actions: Array, out: Array, sums: Array) -> None:
    n_items, n_targets, n_hypotheses = out.shape
    source, action, target, kind, weights = moves
    varies = weights.shape[1] > 1
    for i in range(n_items):
        if interrupted(i * source.size * n_hypotheses, source.size * n_hypotheses):
            break
        for e in range(source.size):
            if action[e] == actions[i]:
                for h in range(n_hypotheses):
                    term = belief[i, source[e], h] + weights[kind[e], h if varies else 0]
                    out[i, target[e], h] = larger(out[i, target[e], h], term)
        for e in range(source.size):
            if action[e] == actions[i]:
                for h in range(n_hypotheses):
                    term = belief[i, source[e], h] + weights[kind[e], h if varies else 0]
                    sums[target[e], h] += exp(term - out[i, target[e], h])
        for x in range(n_targets):
            for h in range(n_hypotheses):
                out[i, x, h] += log(sums[x, h])
                sums[x, h] = 0


def weigh(likelihoods: Likelihoods, states: Array, belief: Array, observations: Array) -> Array:
    out = belief.copy()
    _weigh(likelihoods, states, out, observations)
    return out


@loop
def _weigh(likelihoods: Likelihoods, states: Array, out: Array, observations: Array) -> None:
    table_of, start, width, partition_of, column_of, log_values = likelihoods
    work = len(table_of) * out.shape[1] * out.shape[2]
    for i in range(out.shape[0]):
        if interrupted(i * work, work):
            break
        for x in range(out.shape[1]):
            if top(out[i, x]) == ZERO:
                continue
            shared = 0.0  # from the tables that ignore θ
            for k in range(table_of.shape[0]):
                table = table_of[k, states[x]]
                row = start[table] + np.uint64(observations[i, k]) * width[table]
                if width[table] == 1:
                    shared += log_values[row]
                else:
                    partition = partition_of[table]
                    for h in range(out.shape[2]):
                        out[i, x, h] += log_values[row + column_of[partition, h]]
            for h in range(out.shape[2]):
                out[i, x, h] += shared
