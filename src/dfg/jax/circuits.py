"""Circuits on beliefs, a layer of links at a time. A circuit's own arrays are constants."""

import jax
import jax.numpy as jnp
import numpy as np

from dfg.core import Array
from dfg.protocol.circuits import (
    AMBIGUITY,
    FORBIDDEN_MASS,
    MASS,
    N_TOTALS,
    ONE,
    REWARD,
    Circuit,
    CountRows,
)

FEW = 32  # links that are quickest one by one, which XLA fuses
SMALL = 4096  # entries of a matrix that is quicker to multiply by than to scatter into


def _summed(values: Array, place: Array, size: int) -> Array:
    """out[..., place[e]] += values[..., e]."""
    if size and max(len(place), size) <= FEW:
        columns, zero = jnp.unstack(values, axis=-1), jnp.zeros(values.shape[:-1], values.dtype)
        return jnp.stack(
            [sum((columns[e] for e in np.flatnonzero(place == i)), zero) for i in range(size)], -1
        )
    if len(place) * size <= SMALL:
        return values @ (place[:, None] == np.arange(size)).astype(values.dtype)
    return jnp.zeros((*values.shape[:-1], size), values.dtype).at[..., place].add(values)


def _picked(values: Array, place: Array) -> Array:
    """values[..., place]. A small one is no gather, since a gather's gradient is a scatter."""
    if np.array_equal(place, np.arange(values.shape[-1])):
        return values
    if len(place) and max(len(place), values.shape[-1]) <= FEW:
        columns = jnp.unstack(values, axis=-1)
        return jnp.stack([columns[i] for i in place.tolist()], -1)
    if len(place) * values.shape[-1] <= SMALL:
        return values @ (np.arange(values.shape[-1])[:, None] == place).astype(values.dtype)
    return values[..., place]


def _strengths(circuit: Circuit, parameters: Array, gates: Array) -> Array:
    strengths = jnp.asarray(circuit.weight, parameters.dtype)
    for values, place in (parameters, circuit.parameter), (gates, circuit.gate):
        if (place != ONE).any():
            strengths = strengths * _picked(
                jnp.asarray(values, parameters.dtype), place.astype(int)
            )
    return strengths


def _outputs(circuit: Circuit, inputs: Array, strengths: Array) -> Array:
    n_inner, target = len(circuit.start) - 1, circuit.target.astype(int)
    source = np.arange(n_inner).repeat(np.diff(circuit.start.astype(int)))
    nodes, values = np.arange(inputs.shape[1]), jnp.asarray(inputs, strengths.dtype)
    is_waiting = np.ones(len(source), bool)
    # The nodes that have all of their inflow are the columns of `values`.
    while len(
        ready := np.setdiff1d(
            target[is_waiting & (target < n_inner)], target[~np.isin(source, nodes)]
        )
    ):
        links = np.flatnonzero(np.isin(target, ready))
        sent = _picked(values, _places(nodes, source[links])) * _picked(strengths, links)
        inflow = _summed(sent, ready.searchsorted(target[links]), len(ready))
        nodes, values, is_waiting[links] = np.r_[nodes, ready], jnp.hstack([values, inflow]), False
    links = np.flatnonzero(is_waiting)
    sent = _picked(values, _places(nodes, source[links])) * _picked(strengths, links)
    return _summed(sent, target[links] - n_inner, circuit.n_outputs)


def _places(nodes: Array, wanted: Array) -> Array:
    order = nodes.argsort()
    return order[nodes.searchsorted(wanted, sorter=order)]


def flow(circuit: Circuit, inputs: Array, parameters: Array, gates: Array) -> Array:
    return _outputs(circuit, inputs, _strengths(circuit, jnp.asarray(parameters), gates))


def uses(
    circuit: Circuit,
    inputs: Array,
    parameters: Array,
    gates: Array,
    worth: Array,
    is_counted: Array,
) -> Array:
    strengths = _strengths(circuit, jnp.asarray(parameters), gates)
    _, pull_back = jax.vjp(lambda own: _outputs(circuit, inputs[None], own)[0], strengths)
    (slopes,) = pull_back(jnp.asarray(worth, strengths.dtype))
    counted = _picked(jnp.asarray(is_counted, strengths.dtype), circuit.gate.astype(int))
    return _summed(slopes * strengths * counted, circuit.parameter.astype(int), len(parameters))


def run_sums(values: Array, first: Array) -> Array:
    run = np.arange(len(first) - 1).repeat(np.diff(first))
    return _picked(_summed(jnp.asarray(values), run, len(first) - 1), run)


def _surprisals(p: Array) -> Array:
    return -p * jnp.log(jnp.where(p > 0, p, 1.0))


def _excess(a: Array) -> Array:
    """ψ(a + 1) − log a, by the asymptotic series. The gradient of JAX's own is slow."""
    x = 1 / (a + 7)
    u = x * x
    series = u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240 - u * (1 / 132)))))
    return jnp.log1p(7 / a) - 0.5 * x - series - sum(1 / (a + i) for i in range(1, 7))


def table_terms(counts: Array, rows: CountRows) -> Array:
    counts = jnp.asarray(counts)
    totals = run_sums(counts, rows.first)
    means, is_there = counts / totals, counts[: rows.n_novel] > 0
    own, total = jnp.where(is_there, counts[: rows.n_novel], 1.0), totals[: rows.n_novel]
    gain = jnp.where(is_there, _excess(own) - _excess(total), 0.0)
    return jnp.concatenate(
        [jnp.ones(1, counts.dtype), means, _surprisals(means[: rows.n_sensed]), gain]
    )


def appraise(out: Array, utilities: Array, n_sensed: int) -> tuple[Array, Array]:
    n = len(utilities)
    totals, chances, novelties = jnp.split(out[:, -N_TOTALS - 2 * n :], [N_TOTALS, N_TOTALS + n], 1)
    mass = totals[:, MASS]
    given_alive = chances / jnp.where(mass > 0, mass, 1.0)[:, None]
    pragmatic = totals[:, REWARD] + chances @ utilities
    epistemic = mass * _surprisals(given_alive[:, :n_sensed]).sum(1) - totals[:, AMBIGUITY]
    parts = jnp.stack([pragmatic, epistemic, (given_alive * novelties).sum(1)], 1)
    return parts, jnp.where(totals[:, FORBIDDEN_MASS] > 0, -jnp.inf, 0.0)


def merged(out: Array, n_states: int) -> tuple[Array, Array]:
    """Which predictions are equal depends on the numbers, so none are merged."""
    return out[:, :n_states], np.arange(len(out))


def best_of(scores: Array, parts: Array) -> tuple[Array, Array]:
    best = jnp.argmax(scores, 1) + scores.shape[1] * jnp.arange(len(scores))
    return jnp.ravel(scores)[best], jnp.asarray(parts)[best]
