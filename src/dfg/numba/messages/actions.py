"""From beliefs to logs, and from action values to an action."""

import math

import numpy as np

from dfg.core import Array
from dfg.core.checks import BELIEF_TOLERANCE
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.intrinsics import ZERO
from dfg.numba.support.vector import soft_max, top, total
from dfg.protocol.messages import value_tie

TIE = value_tie(np.finfo(np.float64).eps)


@loop
def _mass(belief: Array) -> float:
    """The sum, or NaN if an entry is negative."""
    mass = 0.0
    for i in range(belief.size):
        mass += belief[i] if belief[i] >= 0 else math.nan
    return mass


@compiled
def _log_belief(belief: Array, mass: float, valid: bool) -> Array:
    out = np.empty((1, belief.size))
    for i in range(belief.size):
        out[0, i] = math.log(belief[i] / mass) if valid and belief[i] > 0 else ZERO
    return out


@compiled
def log_beliefs(state: Array, theta: Array) -> tuple[Array, Array, Array]:
    state_mass, theta_mass = _mass(state), _mass(theta)
    valid = abs(state_mass - 1) <= BELIEF_TOLERANCE and abs(theta_mass - 1) <= BELIEF_TOLERANCE
    return _log_belief(state, state_mass, valid), _log_belief(theta, theta_mass, valid), valid


@compiled
def best_actions(values: Array) -> Array:
    steps, n_actions, n_states = values.shape
    out, enough = np.empty(values.shape), np.empty(n_states)
    for t in range(steps):
        soft_max(values[t], math.inf, enough, enough)
        for u in range(n_actions):
            for x in range(n_states):
                chosen = values[t, u, x] >= enough[x] - TIE
                out[t, u, x] = 0.0 if chosen else ZERO
                enough[x] = math.inf if chosen else enough[x]
    return out


@compiled
def first_action(values: Array, start: Array, sharpness: float) -> Array:
    n_actions, n_states = values.shape
    n_live = 0
    for x in range(n_states):
        n_live += start[0, x] > ZERO
    terms, out = np.empty((n_actions, n_live)), np.empty((1, n_actions))
    gaps, scratch = np.empty(n_actions), np.empty(n_actions + n_live)
    live = 0
    for x in range(n_states):
        if start[0, x] > ZERO:
            for u in range(n_actions):
                gaps[u] = values[u, x]
            best = top(gaps)
            for u in range(n_actions):
                gaps[u] = sharpness * (gaps[u] - best) if best > ZERO else 0.0
            spread = total(gaps, scratch)
            for u in range(n_actions):
                terms[u, live] = start[0, x] + best + (gaps[u] - spread) + spread / sharpness
            live += 1
    for u in range(n_actions):
        out[0, u] = total(terms[u], scratch)
    return out


@compiled
def choose(scores: Array, tie: float) -> tuple[Array, Array, Array]:
    probabilities = np.empty(scores.shape[1])
    log_total, best, action = total(scores[0], probabilities), top(scores[0]), -1
    for u in range(probabilities.size):
        probabilities[u] = math.exp(scores[0, u] - log_total) if best > ZERO else 0.0
        if action < 0 and best > ZERO and scores[0, u] >= best - tie:
            action = u
    return probabilities, action, log_total
