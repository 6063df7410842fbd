"""Reading a factored belief's `Clusters`, and making them from tables."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import runs
from dfg.model.factored.compiled import Digits
from dfg.protocol.factored import UNKNOWN, Clusters
from dfg.schemes.factored.workspace import Cluster

LEAST_LOG = -690.0  # a value that is possible keeps a probability


def each_cluster(belief: Clusters, least: int = 1) -> Iterator[Cluster]:
    """Those of at `least` so many variables."""
    member = value = entry = 0
    for m, n in belief.shapes.reshape(-1, 2).tolist():
        if m >= least:
            values = belief.values[value : value + m * n].reshape(m, n)
            yield Cluster(
                belief.members[member : member + m], values, belief.logs[entry : entry + n]
            )
        member, value, entry = member + m, value + m * n, entry + n


def from_clusters(known: Array, clusters: Iterable[Cluster]) -> Clusters:
    """`known` counts for the variables that are in none of them."""
    known, kept = known.copy(), []
    for cluster in clusters:
        known[cluster.slots] = UNKNOWN if len(cluster.logs) > 1 else cluster.values[:, 0]
        if len(cluster.logs) > 1:
            kept.append((cluster.values.shape, *cluster))
    kinds = np.int64, np.int64, np.int32, np.float64
    lists = ([np.ravel(parts[i]) for parts in kept] for i in range(len(kinds)))
    joined = (
        np.concatenate([[], *own]).astype(kind) for own, kind in zip(lists, kinds, strict=True)
    )
    return Clusters(known, *joined)


def from_table(digits: Digits, logs: Array) -> Cluster:
    """From a log probability for each joint value."""
    (possible,) = (logs > -np.inf).nonzero()
    return Cluster(np.array(digits.members, np.int64), digits.values(possible), logs[possible])


def from_marginals(chances: Array, first: Array) -> Clusters:
    """The reverse of `marginals`, with every variable independent."""
    (cells,) = chances.nonzero()
    variable = first.searchsorted(cells, "right") - 1
    counts, values = np.bincount(variable), cells - first[variable]
    known = np.where(counts == 1, values[counts.cumsum() - 1], UNKNOWN)
    (members,), is_open = (counts > 1).nonzero(), counts[variable] > 1
    shapes = np.stack([np.ones_like(members), counts[members]], axis=1).ravel()
    return Clusters(
        known, shapes, members, values[is_open].astype(np.int32), np.log(chances[cells[is_open]])
    )


def marginals(belief: Clusters, first: Array) -> Array:
    """All the variables' probabilities, end to end. `first` (V + 1,) says where each begins."""
    m, n = belief.shapes.reshape(-1, 2).T
    member, column = runs(n.repeat(m))
    weights = np.exp(belief.logs.clip(LEAST_LOG))[(n.cumsum() - n).repeat(m)[member] + column]
    sums = np.bincount(first[belief.members][member] + belief.values, weights, first[-1])
    sums = sums.astype(np.float64, copy=False)
    sums[(first[:-1] + belief.known)[belief.known != UNKNOWN]] = 1
    return sums


def drawn(belief: Clusters, rng: np.random.Generator, n: int) -> Array:
    """Joint values, of shape (n, V)."""
    states = np.tile(belief.known, (n, 1))
    for slots, values, logs in each_cluster(belief):
        ends = np.exp(logs).cumsum()
        states[:, slots] = values[:, ends.searchsorted(ends[-1] * rng.random(n))].T
    return states


def listed(belief: Clusters, strides: Array) -> tuple[Array, Array]:
    """Σ stride · value for each joint value that is possible, and its log probability.

    A variable whose stride is 0 is summed out only if it can be done by leaving its cluster out, so
    a number may come several times.
    """
    is_needed = strides[belief.members].any()
    clusters = [c for c in each_cluster(belief) if strides[c.slots].any()] if is_needed else []
    limits.FLAT_ENTRIES.check(math.prod(len(cluster.logs) for cluster in clusters), "The belief")
    numbers, logs = np.array([np.maximum(belief.known, 0) @ strides]), np.zeros(1)
    for slots, values, own in clusters:
        numbers, logs = (
            (numbers[:, None] + strides[slots] @ values).ravel(),
            (logs[:, None] + own).ravel(),
        )
    return numbers, logs
