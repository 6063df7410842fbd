"""The exact filter over (x, θ), for a batch of beliefs on a shared list of states."""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.filtering import FilterBackend, Likelihoods, Moves

INFINITY = float("inf")


class Posterior(NamedTuple):
    joint: Array  # (N, states, H)
    state: Array  # (N, states)
    theta: Array  # (N, H)
    log_evidence: Array  # (N,); an impossible observation leaves zeros everywhere


@Form.STRAIGHT
def step(
    backend: FilterBackend,
    moves: Moves | None,
    likelihoods: Likelihoods,
    states: Array,
    belief: Array,
    actions: Array | None,
    observations: Array | None,
) -> Posterior:
    """b'(x', θ) ∝ Π_k B[k, y_k, x', θ] · Σ_x P[x', x, θ, u] b(x, θ), for x' in `states`."""
    if moves is not None:
        belief = backend.predict(moves, belief, actions, states.shape[0])
    if observations is not None:
        belief = backend.weigh(likelihoods, states, belief, observations)
    n_items, n_states, n_hypotheses = belief.shape
    theta = backend.log_sum(belief).reshape(n_items, n_hypotheses, 1)
    log_evidence = backend.log_sum(theta).reshape(n_items, 1, 1)
    divisor = backend.xp.where(log_evidence > -INFINITY, log_evidence, 0.0)
    joint = belief - divisor
    state = backend.log_sum(joint.reshape(-1, n_hypotheses, 1)).reshape(n_items, n_states)
    return Posterior(joint, state, (theta - divisor)[:, :, 0], log_evidence[:, 0, 0])
