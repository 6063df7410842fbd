"""From joint beliefs to the pairs of marginals that the planners start from."""

import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.filtering.flat import FlatBelief

LIKELY = math.log(1e-4)  # relative to the likeliest state; the others share one plan
MOST_GROUPS = 256
TINY = 1.2e-38  # the least normal float32


class Starts(NamedTuple):
    """What to plan from: for each item, one or more parts of its belief."""

    item: Array  # (G,) ascending
    log_mass: Array  # (G,)
    state: Array  # (G, S) probabilities
    theta: Array  # (G, H)


def probabilities(log_values: Array) -> Array:
    """exp, without ruling out what is merely very unlikely."""
    values = np.exp(log_values, dtype=np.float64)
    return np.maximum(values, TINY, out=values, where=log_values > -np.inf)


def parts_of(joint: Array, state: Array) -> tuple[Array, Array, Array]:
    """Split one belief by q(θ | x): each part's log mass, log q(x) and log q(θ)."""
    (possible,) = (state > -np.inf).nonzero()
    conditional = joint[possible] - state[possible, None]
    rounding = math.sqrt(np.finfo(joint.dtype).eps)
    labels: dict[bytes, int] = {}
    rounded = np.rint(conditional / rounding) + 0.0  # adding turns -0.0 into 0.0
    label = np.array([labels.setdefault(row.tobytes(), len(labels)) for row in rounded])
    mass = np.full(len(labels), -np.inf)
    np.logaddexp.at(mass, label, state[possible])
    rank = (-mass).argsort(kind="stable").argsort()
    n_likely = min(int((mass >= mass.max() + LIKELY).sum()), MOST_GROUPS - 1)
    part = np.minimum(rank, n_likely)[label]

    theta = np.full((part.max() + 1, joint.shape[1]), -np.inf)
    np.logaddexp.at(theta, part, joint[possible])
    mass = np.logaddexp.reduce(theta, axis=1)
    states = np.full((len(mass), len(state)), -np.inf)
    states[part, possible] = state[possible] - mass[part]
    return mass, states, theta - mass[:, None]


def starts_of(belief: FlatBelief, joint: bool) -> Starts:
    item, log_mass = np.arange(len(belief)), np.zeros(len(belief))
    state, theta = belief.log_state, belief.log_theta
    if joint and belief.model.n_hypotheses > 1 and len(belief.states) > 1:
        parts = list(map(parts_of, belief.log_joint, belief.log_state))
        item = item.repeat([len(part[0]) for part in parts])
        log_mass, state, theta = map(np.concatenate, zip(*parts, strict=True))
    return Starts(item, log_mass, belief.on_all_states(probabilities(state)), probabilities(theta))
