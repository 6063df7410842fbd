"""The entropy of the next state, which sets the ambiguity planner's action prior."""

import numpy as np

from dfg.core import Array
from dfg.numba.logspace import divide, log_sum, multiply
from dfg.numba.messages.edges import sum_by_row
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import exp, log
from dfg.numba.support.vector import fill
from dfg.numba.tables import log_matmul, transpose, zeros
from dfg.protocol.messages import Edges


@loop
def _exponentiate(values: Array) -> None:
    """In place. Given one array twice, `rescale` would not vectorise."""
    for i in range(values.size):
        values[i] = exp(values[i])


@compiled
def _entropies(probabilities: Array) -> Array:
    """-Σ p log p along each row."""
    flat = probabilities.ravel()
    terms, out = np.empty(flat.size), np.empty(probabilities.shape[0])
    for i in range(flat.size):
        terms[i] = flat[i] * log(flat[i]) if flat[i] > 0 else 0.0
    rows = terms.reshape(probabilities.shape)
    for i in range(rows.shape[0]):
        entropy = 0.0
        for j in range(rows.shape[1]):
            entropy -= rows[i, j]
        out[i] = entropy
    return out


@compiled
def successor_entropy(
    edges: Edges, by_source: Array, by_target: Array, cavity: Array, n_actions: int
) -> Array:
    """H[x, x', θ | u] - H[x, θ | u], from each edge's share and each kind's posterior over θ."""
    (steps, n_states), (row, target, kind, log_weights) = by_source.shape, edges
    n_rows, (n_hypotheses, n_kinds) = n_actions * n_states, log_weights.shape
    out = zeros((steps, n_actions))
    if row.size == n_rows:  # every move is certain
        return out
    if n_hypotheses == 1:  # the dynamics ignore θ
        cavity = zeros((steps, 1))
    by_kind, weights = log_matmul(cavity, log_weights), transpose(log_weights)
    sources = by_source.reshape((steps, 1, n_states))
    rows = multiply(sum_by_row(edges, by_kind, by_target, n_actions), sources)
    given_action = log_sum(rows.reshape((-1, n_states))).reshape((steps, n_actions, 1))
    leaving = divide(sources, given_action).reshape((steps, n_rows))

    posterior, joint = np.empty((n_kinds, n_hypotheses)), np.empty((n_rows, n_hypotheses))
    shares, by_row = np.empty(row.size), np.empty(n_rows)
    for t in range(steps):
        if interrupted(t * joint.size, joint.size):
            break
        for k in range(n_kinds):
            for h in range(n_hypotheses):
                posterior[k, h] = weights[k, h] + cavity[t, h] - by_kind[t, k]
        for e in range(row.size):
            shares[e] = leaving[t, row[e]] + by_kind[t, kind[e]] + by_target[t, target[e]]
        _exponentiate(posterior.ravel())
        _exponentiate(shares)
        of_kind, of_edge = _entropies(posterior), _entropies(shares.reshape((-1, 1)))
        fill(joint.ravel(), 0.0)
        fill(by_row, 0.0)
        for e in range(row.size):
            share, r, k = shares[e], row[e], kind[e]
            if share > 0:
                by_row[r] += of_edge[e] + share * of_kind[k]
                for h in range(n_hypotheses):
                    joint[r, h] += share * posterior[k, h]
        of_row = _entropies(joint)
        for u in range(n_actions):
            for r in range(u * n_states, (u + 1) * n_states):
                out[t, u] += by_row[r] - of_row[r]
    return out
