"""The belief of a flat model: exact, in logs, and only on the possible states."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index, distinct, logs
from dfg.errors import DfgError
from dfg.filtering.belief import impossible
from dfg.filtering.evidence import Soft, read_observation
from dfg.model import Model
from dfg.model.prepared import Prepared
from dfg.protocol.filtering import Moves
from dfg.schemes import filtering

# Up to this many (x, θ) pairs, listing the possible states costs more than visiting them all.
SMALL = 2048
TABLED = 100_000  # pairs up to which the rules are asked about all of them once


def product_belief(model: Model, state: Array, theta: Array) -> "FlatBelief":
    states = np.arange(model.n_states) if _is_small(model) else np.flatnonzero(state)
    state, theta = logs(state[None, states]), logs(theta[None])
    return FlatBelief(model, as_index(states), state[:, :, None] + theta[:, None], state, theta)


def _is_small(model: Model) -> bool:
    return model.n_states * model.n_hypotheses <= SMALL


@dataclass(frozen=True, eq=False)
class FlatBelief:
    """A `Belief` on the states that any of its items holds possible; on all, in a small model."""

    model: Model
    states: Array  # (n,) ascending
    log_joint: Array  # (N, n, H)
    log_state: Array  # (N, n)
    log_theta: Array  # (N, H)

    @classmethod
    def of_entries(
        cls, model: Model, item: Array, x: Array, theta: Array, logs: Array
    ) -> "FlatBelief":
        """From the log probabilities of distinct triples, sorted by item."""
        states, position = np.unique(x, return_inverse=True)
        log_joint = np.full((item[-1] + 1, len(states), model.n_hypotheses), -np.inf)
        log_joint[item, position, theta] = logs
        return cls(model, as_index(states), log_joint, None, None).with_joint(log_joint)

    def __len__(self) -> int:
        return len(self.log_joint)

    def select(self, items: Array) -> "FlatBelief":
        fields = self.log_joint[items], self.log_state[items], self.log_theta[items]
        return FlatBelief(self.model, self.states, *fields)

    def distinct(self, by_marginals: bool = False) -> tuple["FlatBelief", Array]:
        if len(self) == 1:
            return self, np.zeros(1, int)
        seen = np.hstack([self.log_state, self.log_theta]) if by_marginals else self.log_joint
        position = distinct(seen)[1]
        return self.select(np.unique(position, return_index=True)[1]), position

    def read(self, observation: Any) -> tuple[Array, Soft]:
        return read_observation(self.model, observation), None

    def advanced(
        self, actions: Array | None, observations: Array | None, soft: Soft = None
    ) -> tuple["FlatBelief", Array]:
        prepared, moves, states = self.model.prepared(), None, self.states
        if actions is not None and _is_small(self.model):
            moves = prepared.moves
        elif actions is not None:
            moves, states = _moves_from(prepared, states, actions)
        inputs = _padded(prepared, states, self.log_joint, actions, observations)
        posterior = prepared.backend.run(filtering.step, moves, prepared.likelihoods, *inputs)
        joint, state, theta, log_evidence = map(np.asarray, posterior)
        if len(joint) > (n := len(self)):
            joint, state, theta, log_evidence = joint[:n], state[:n], theta[:n], log_evidence[:n]
        if not _is_small(self.model):
            (kept,) = (state.max(axis=0) > -np.inf).nonzero()
            states, joint, state = states[kept], joint.take(kept, 1), state.take(kept, 1)
        return FlatBelief(self.model, states, joint, state, theta), log_evidence

    def with_joint(self, log_joint: Array) -> "FlatBelief":
        """Other weights on the same states, normalised."""
        if log_joint.size > SMALL:  # the filter's sums are quicker, but slower to start
            return replace(self, log_joint=log_joint).advanced(None, None)[0]
        by_state, by_theta = np.logaddexp.reduce(log_joint, 2), np.logaddexp.reduce(log_joint, 1)
        total = np.logaddexp.reduce(by_theta, 1, keepdims=True)
        normalised = log_joint - total[:, None], by_state - total, by_theta - total
        return FlatBelief(self.model, self.states, *normalised)

    def surviving(self) -> "FlatBelief":
        model = self.model
        if not model.rules.can_end:
            return self
        is_tabled = model.n_states * model.n_hypotheses <= TABLED
        ended = (
            model.prepared().ended.take(self.states, 0) if is_tabled else model.ends_at(self.states)
        )
        if not np.count_nonzero((self.log_joint > -np.inf) & ended):
            return self
        alive = np.where(ended, -np.inf, self.log_joint)
        can_go_on = alive.max(axis=(1, 2), keepdims=True) > -np.inf
        return self.with_joint(np.where(can_go_on, alive, self.log_joint))

    def why_impossible(self, outcomes: Array, when: str) -> DfgError:
        state, theta = np.nonzero(self.log_joint[0] > -np.inf)
        culprit, names, n_possible = "Its outcomes", self.model.names, len(state)
        for k, channel in enumerate(self.model.channels):
            fits = channel.chances(outcomes[k], self.states[state], theta) > 0
            if not fits.any():
                culprit = f"Outcome {names.outcomes[k][outcomes[k]]} of channel {names.sensors[k]}"
                if len(state) < n_possible:
                    culprit += ", with those of the earlier channels,"
                break
            state, theta = state[fits], theta[fits]
        return impossible(culprit, when)

    def exact(self) -> Array:
        return np.ones(len(self), bool)

    def marginals(self) -> dict[Any, Array]:
        return {"state": self.state_marginals(), "theta": self.theta_marginals()}

    def on_all_states(self, values: Array) -> Array:
        """Values (N, n, …) on the listed states, with zeros for the others."""
        full = np.zeros((len(values), self.model.n_states, *values.shape[2:]))
        full[:, self.states] = values
        return full

    def joint(self) -> Array:
        return self.model.as_stated(self.on_all_states(np.exp(self.log_joint)))

    def state_marginals(self) -> Array:
        return self.model.as_stated(self.on_all_states(np.exp(self.log_state)))

    def theta_marginals(self) -> Array:
        return np.exp(self.log_theta)


def _moves_from(prepared: Prepared, states: Array, actions: Array) -> tuple[Moves, Array]:
    """The edges that leave the given states by the given actions, and the states they reach."""
    dynamics, (actions,) = prepared.model.dynamics, np.bincount(actions).nonzero()
    edge, row = dynamics.edges_of((actions[:, None] * dynamics.n_states + states).ravel())
    targets = dynamics.target[edge]
    reached = np.sort(targets)  # np.unique is several times slower on a few
    reached = reached[np.concatenate([[True], reached[1:] != reached[:-1]])]
    target = reached.searchsorted(targets)
    action, source = np.divmod(row, len(states))
    lists = as_index(source), as_index(actions[action]), as_index(target), dynamics.edges.kind[edge]
    return prepared.backend.place(Moves(*lists, prepared.weights_by_kind)), reached


def _padded(prepared: Prepared, states: Array, *by_item: Array | None) -> tuple[Any, ...]:
    """For a backend that compiles for each shape: items repeated, and impossible states added."""
    backend, lengths = prepared.backend, prepared.lengths
    joint: Array = by_item[0]
    n_items, n_before, n_hypotheses = joint.shape
    if n_items > 1 and (size := backend.padded(n_items, lengths["filter items"])) > n_items:
        items = np.arange(size) % n_items
        by_item = tuple(None if field is None else field[items] for field in by_item)
        joint = by_item[0]
    if not _is_small(prepared.model):
        width = backend.padded(max(len(states), n_before), lengths["filter states"])
        if width > n_before:
            joint, narrow = np.full((len(joint), width, n_hypotheses), -np.inf), joint
            joint[:, :n_before] = narrow
        if width > len(states):
            states = states.take(np.arange(width), mode="wrap")
    return states, joint, *by_item[1:]
