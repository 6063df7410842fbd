"""The factored filter's and simulator's arithmetic, on lists of joint values with log weights."""

import numpy as np

from dfg.core import Array
from dfg.protocol.factored import LEAF, UNKNOWN, Forest


def _entries(forest: Forest, node: int) -> range:
    return range(forest.start[node], forest.start[node + 1])


def descend(forest: Forest, nodes: Array, known: Array, row_of: Array, values: Array) -> Array:
    """Follow each node until it is a leaf, or reads a slot that has no value.

    A slot's value is in `known`, or else in its row of `values`. Node i takes column i mod n.
    """
    reached = nodes.copy()
    for i, node in enumerate(nodes):
        while (slot := forest.slot[node]) != LEAF:
            is_listed = row_of[slot] != UNKNOWN
            value = values[row_of[slot], i % values.shape[1]] if is_listed else known[slot]
            if value == UNKNOWN:
                break
            node = forest.target[forest.start[node] + value]
        reached[i] = node
    return reached


def log_chances(forest: Forest, nodes: Array, outcome: int) -> Array:
    """log P(outcome | leaf), and 0 for a node that is not yet a leaf."""
    chances = [
        sum(forest.weight[e] for e in _entries(forest, node) if forest.target[e] == outcome)
        if forest.slot[node] == LEAF
        else 1
        for node in nodes
    ]
    with np.errstate(divide="ignore"):
        return np.log(np.array(chances, float))


def carry(
    forest: Forest, leaves: Array, group: Array, logs: Array, size: int
) -> tuple[Array, Array, Array]:
    """b(g, y) = Σ_{i in group g} b(i) P(y | leaf i), as the non-zero (g, y, log b), in order.

    The groups count from 0, and y is below `size`.
    """
    sums: dict[tuple[int, int], float] = {}
    for leaf, g, log in zip(leaves, group, logs, strict=True):
        for e in _entries(forest, leaf):
            key = g, forest.target[e]
            sums[key] = np.logaddexp(sums.get(key, -np.inf), log + np.log(forest.weight[e]))
    groups, outcomes = np.array(sorted(sums)).T
    return groups, outcomes.astype(np.int32), np.array([sums[key] for key in sorted(sums)])


def draw(forest: Forest, nodes: Array, uniforms: Array) -> Array:
    """Each leaf's first outcome whose cumulative chance passes its uniform; else UNKNOWN."""
    drawn = np.full(len(nodes), UNKNOWN, np.int32)
    for i in np.flatnonzero(forest.slot[nodes] == LEAF):
        entries = _entries(forest, nodes[i])
        drawn[i] = forest.target[
            entries[(forest.weight[entries].cumsum()[:-1] <= uniforms[i]).sum()]
        ]
    return drawn


def group_sums(group: Array, logs: Array, n_groups: int) -> Array:
    """The log of each group's total."""
    sums = np.full(n_groups, -np.inf)
    np.logaddexp.at(sums, group, logs)
    return sums


def covariance(values: Array, logs: Array) -> Array:
    """Between the rows, of √value: a straight line would miss ties that are symmetric.

    A row that has one value throughout gives exact zeros.
    """
    features, weights = np.sqrt(values) - np.sqrt(values[:, :1]), np.exp(logs)
    centred = features - (features @ weights)[:, None]
    return (centred * weights) @ centred.T


def path_masses(source: Array, target: Array, log_weights: Array, ends: Array) -> Array:
    """For each edge, the log weight of all the paths through it, from the first edge's source.

    A path's weight is that of its edges and of the node where it `ends`. The edges into a node
    come before those out of it.
    """
    above, below = np.full(len(ends), -np.inf), ends.copy()
    above[source[0]] = 0
    edges = [*zip(source, target, log_weights, strict=True)]
    for parent, child, weight in edges:
        above[child] = np.logaddexp(above[child], above[parent] + weight)
    for parent, child, weight in reversed(edges):
        below[parent] = np.logaddexp(below[parent], weight + below[child])
    return above[source] + log_weights + below[target]
