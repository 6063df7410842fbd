"""Joint beliefs as agents keep them: in logs, and only on the possible states."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dfg.backend import active
from dfg.core import Array
from dfg.core.arrays import as_index, logs
from dfg.model import Model
from dfg.protocol import Backend
from dfg.protocol.filtering import Moves
from dfg.schemes import filtering

# Up to this many (x, θ) pairs, listing the possible states costs more than visiting them all.
SMALL = 2048


class Beliefs(NamedTuple):
    """A batch of joint beliefs, in logs, on the states that any of them holds possible."""

    states: Array  # (n,) ascending
    joint: Array  # (N, n, H)
    state: Array  # (N, n)
    theta: Array  # (N, H)

    def select(self, items: Array) -> "Beliefs":
        return Beliefs(self.states, self.joint[items], self.state[items], self.theta[items])


def independent(model: Model, state_belief: Array, theta_belief: Array, n_items: int) -> Beliefs:
    """`n_items` copies of q(x) q(θ)."""
    states = np.arange(model.n_states) if _is_small(model) else np.flatnonzero(state_belief)
    state = logs(state_belief[states] / state_belief.sum())
    theta = logs(theta_belief / theta_belief.sum())
    fields = (state[:, None] + theta, state, theta)
    return Beliefs(as_index(states), *(np.repeat(field[None], n_items, 0) for field in fields))


def _is_small(model: Model) -> bool:
    return model.n_states * model.n_hypotheses <= SMALL


def _weights_by_kind(model: Model) -> Array:
    return np.ascontiguousarray(model.dynamics.edges.log_weights.T)


def all_moves(backend: Backend, model: Model) -> Moves:
    def build() -> Moves:
        edges = model.dynamics
        moves = edges.source, edges.action, edges.target, edges.edges.kind
        return backend.place(Moves(*moves, _weights_by_kind(model)))

    return model.placed(backend, "moves", build)


def _moves_from(
    backend: Backend, model: Model, states: Array, actions: Array
) -> tuple[Moves, Array]:
    """The edges that leave the given states by the given actions, and the states they reach."""
    dynamics, actions = model.dynamics, np.flatnonzero(np.bincount(actions))
    edge, row = dynamics.edges_of((actions[:, None] * model.n_states + states).ravel())
    reached, target = np.unique(dynamics.target[edge], return_inverse=True)
    action, source = np.divmod(row, len(states))
    columns = as_index(source), as_index(actions[action]), as_index(target)
    weights = model.placed(backend, "weights by kind", partial(_weights_by_kind, model))
    return backend.place(Moves(*columns, dynamics.edges.kind[edge], weights)), reached


def filter_step(
    backend: Backend,
    model: Model,
    moves: Moves | None,
    states: Array,
    joint: Array,
    actions: Array | None,
    observations: Array | None,
) -> filtering.Posterior:
    likelihoods = model.placed(backend, "likelihoods", lambda: backend.place(model.likelihoods()))
    return backend.run(filtering.step, moves, likelihoods, states, joint, actions, observations)


def advance(
    model: Model, beliefs: Beliefs, actions: Array | None, observations: Array | None
) -> tuple[Beliefs, Array]:
    """The beliefs after checked actions (N,) and observations (N, K), and each log evidence."""
    backend, small = active(), _is_small(model)
    moves, states, joint = None, beliefs.states, beliefs.joint
    if actions is not None and small:
        moves = all_moves(backend, model)
    elif actions is not None:
        moves, states = _moves_from(backend, model, states, actions)

    # A backend that compiles for each shape gets repeated items and impossible states as padding.
    n_items, n_states, old_states = len(joint), len(states), joint.shape[1]
    size = n_items if n_items == 1 else backend.padded(n_items, model.lengths("filter items"))
    listed = states
    if size > n_items:
        items = np.arange(size) % n_items
        joint, actions, observations = (
            None if field is None else field[items] for field in (joint, actions, observations)
        )
    if not small:
        width = backend.padded(max(n_states, old_states), model.lengths("filter states"))
        listed = np.resize(states, width)
        padding = np.full((size, width - old_states, model.n_hypotheses), -np.inf)
        joint = np.concatenate([joint, padding], axis=1)

    posterior = filter_step(backend, model, moves, listed, joint, actions, observations)
    joint, state, theta, log_evidence = (np.asarray(field)[:n_items] for field in posterior)
    if not small:
        possible = np.flatnonzero(state.max(axis=0) > -np.inf)
        states, joint, state = states[possible], joint.take(possible, 1), state.take(possible, 1)
    return Beliefs(states, joint, state, theta), log_evidence


def surviving(model: Model, beliefs: Beliefs) -> Beliefs:
    """The beliefs, given that the episode goes on. One in which it cannot is left as it is."""
    if not model.rules.can_end:
        return beliefs
    ended = _ended(model, beliefs.states)
    if not (beliefs.joint[:, ended] > -np.inf).any():
        return beliefs
    joint = np.where(ended, -np.inf, beliefs.joint)
    joint = np.where(joint.max(axis=(1, 2), keepdims=True) > -np.inf, joint, beliefs.joint)
    return advance(model, beliefs._replace(joint=joint), None, None)[0]


def _ended(model: Model, states: Array) -> Array:
    """Where the episode has ended, with axes (state, θ)."""

    def table() -> Array:
        pairs = np.broadcast_arrays(states[:, None].astype(int), np.arange(model.n_hypotheses))
        return model.rules.ends(*pairs)

    # A small model's beliefs always list all of its states.
    return model.placed(active(), "ended", table) if _is_small(model) else table()
