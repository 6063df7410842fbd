"""Circuits on beliefs, and the terms of expected free energy."""

import numpy as np

from dfg.core import Array
from dfg.protocol.circuits import (
    AMBIGUITY,
    FORBIDDEN_MASS,
    MASS,
    N_TOTALS,
    REWARD,
    Circuit,
    CountRows,
)

GRAIN = 2.0**-40  # predictions that agree to this are equal


def _values(circuit: Circuit, inputs: Array, strengths: Array) -> Array:
    """Every node's, with axes (node, item)."""
    values = np.zeros((len(circuit.start) - 1 + circuit.n_outputs, len(inputs)))
    values[: inputs.shape[1]] = inputs.T
    for node in range(len(circuit.start) - 1):
        if values[node].any():
            links = slice(circuit.start[node], circuit.start[node + 1])
            np.add.at(values, circuit.target[links], strengths[links, None] * values[node])
    return values


def _strengths(circuit: Circuit, parameters: Array, gates: Array) -> Array:
    return circuit.weight * parameters[circuit.parameter] * gates[circuit.gate]


def flow(circuit: Circuit, inputs: Array, parameters: Array, gates: Array) -> Array:
    """The outputs (N, O), from inputs (N, I)."""
    values = _values(circuit, inputs, _strengths(circuit, parameters, gates))
    return values[len(circuit.start) - 1 :].T.copy()


def uses(
    circuit: Circuit,
    inputs: Array,
    parameters: Array,
    gates: Array,
    worth: Array,
    is_counted: Array,
) -> Array:
    """θ ∂/∂θ of outputs · worth for one item: each parameter's expected count, on the links whose
    gate is counted."""
    strengths = _strengths(circuit, parameters, gates)
    values, n_inner = _values(circuit, inputs[None], strengths)[:, 0], len(circuit.start) - 1
    later, counts = np.r_[np.zeros(n_inner), worth], np.zeros(len(parameters))
    for node in np.flatnonzero(values[:n_inner])[::-1]:
        links = slice(circuit.start[node], circuit.start[node + 1])
        onward = strengths[links] * later[circuit.target[links]]
        later[node] = onward.sum()
        counted = values[node] * onward * is_counted[circuit.gate[links]]
        np.add.at(counts, circuit.parameter[links], counted)
    return counts


def run_sums(values: Array, first: Array) -> Array:
    """For each entry, the sum of the run from `first` that it is in."""
    run = np.arange(len(first) - 1).repeat(np.diff(first))
    return np.bincount(run, values, len(first))[run].astype(np.float64)


def table_terms(counts: Array, rows: CountRows) -> Array:
    """End to end: 1; each mean m; −m log m for the sensed; and for the novel, what one sight of it
    would teach, log(Σa / a) + ψ(a + 1) − ψ(Σa + 1), or 0 where a is."""
    from scipy.special import digamma, entr

    totals = run_sums(counts, rows.first)
    own, total = counts[: rows.n_novel], totals[: rows.n_novel]
    gain = np.log(total / np.where(own > 0, own, 1)) + digamma(own + 1) - digamma(total + 1)
    return np.r_[1, counts / totals, entr((counts / totals)[: rows.n_sensed]), gain * (own > 0)]


def appraise(out: Array, utilities: Array, n_sensed: int) -> tuple[Array, Array]:
    """For each action's outputs: its pragmatic, epistemic and novelty terms (M, 3), times the
    chance that the episode still goes on; and log 1 if it is open, or log 0."""
    from scipy.special import entr

    n = len(utilities)
    totals, chances, novelties = np.split(out[:, -N_TOTALS - 2 * n :], [N_TOTALS, N_TOTALS + n], 1)
    mass = totals[:, MASS]
    given_alive = chances / np.where(mass > 0, mass, 1)[:, None]
    pragmatic = totals[:, REWARD] + chances @ utilities
    epistemic = mass * entr(given_alive[:, :n_sensed]).sum(axis=1) - totals[:, AMBIGUITY]
    parts = np.stack([pragmatic, epistemic, (given_alive * novelties).sum(axis=1)], axis=1)
    return parts, np.where(totals[:, FORBIDDEN_MASS] > 0, -np.inf, 0.0)


def merged(out: Array, n_states: int) -> tuple[Array, Array]:
    """The next beliefs among the outputs, with equal ones once; and each one's place among them."""
    beliefs, places = out[:, :n_states], dict[bytes, int]()
    keys = np.floor(beliefs / GRAIN + 0.5) + (beliefs > 0)
    place = np.array([places.setdefault(key.tobytes(), len(places)) for key in keys])
    return beliefs[np.unique(place, return_index=True)[1]], place


def best_of(scores: Array, parts: Array) -> tuple[Array, Array]:
    """Each row's best score (N,) and its parts (N, 3), from (N, A) and (N · A, 3)."""
    best = scores.argmax(axis=1) + scores.shape[1] * np.arange(len(scores))
    return scores.ravel()[best], parts[best]
