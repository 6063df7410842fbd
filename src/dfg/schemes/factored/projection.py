"""A step or an observation that ties too many variables, with those it reads taken as independent.

Whatever has a chance under the true belief has one under its marginals, so the true state is never
ruled out.
"""

import math
from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.factored import LEAF, UNKNOWN, FactoredBackend, Forest
from dfg.schemes.factored.clusters import condition, log_total
from dfg.schemes.factored.workspace import Cluster, Workspace, cluster_of, settle

ZERO = float("-inf")
PROJECTED_ROOM = 8192  # once a belief is no longer exact, quick steps matter more than large tables


class Paths(NamedTuple):
    """The part of a diagram that can be reached, as edges, with nodes counted from its lowest."""

    source: Array
    target: Array
    cell: Array  # the place in `logs` of the value that an edge stands for
    logs: Array  # the marginals of the slots, end to end
    slots: Array
    first_cell: Array  # for every slot


def _row(cluster: Cluster, slot: int) -> Array:
    row = 0
    while cluster.slots[row] != slot:
        row += 1
    return cluster.values[row]


def _paths(
    backend: FactoredBackend, forest: Forest, work: Workspace, root: int, lowest: int
) -> Paths:
    work.room[0] = min(work.room[0], PROJECTED_ROOM)
    most = forest.start[root + 1] - forest.start[lowest]
    source, target = backend.integers(most, 0), backend.integers(most, 0)
    cell, slots = backend.integers(most, 0), backend.integers(root + 1 - lowest, 0)
    is_reached, first_cell = backend.integers(len(slots), 0), backend.integers(len(work.known), -1)
    marginals, place = [work.before.logs[:0]], backend.integers(len(work.known), 0)
    is_reached[root - lowest], n_edges, n_cells = 1, 0, 0
    for node in range(root, lowest - 1, -1):
        slot, size = forest.slot[node], forest.start[node + 1] - forest.start[node]
        if slot == LEAF or not is_reached[node - lowest]:
            continue
        if first_cell[slot] < 0:
            first_cell[slot], place[slot], slots[len(marginals) - 1] = n_cells, len(marginals), slot
            marginals.append(_marginal(backend, work, slot, size))
            n_cells += size
        for value in backend.positions(marginals[place[slot]], ZERO):
            source[n_edges], cell[n_edges] = node - lowest, first_cell[slot] + value
            target[n_edges] = forest.target[forest.start[node] + value] - lowest
            is_reached[target[n_edges]] = 1
            n_edges += 1
    logs, slots = backend.joined(marginals), slots[: len(marginals) - 1]
    return Paths(source[:n_edges], target[:n_edges], cell[:n_edges], logs, slots, first_cell)


def _marginal(backend: FactoredBackend, work: Workspace, slot: int, size: int) -> Array:
    if work.known[slot] != UNKNOWN:
        return backend.group_sums(work.known[slot : slot + 1], work.made[0].logs, size)
    cluster = cluster_of(work, slot)
    return backend.group_sums(_row(cluster, slot), cluster.logs, size)


def _ends(backend: FactoredBackend, forest: Forest, root: int, lowest: int, outcome: int) -> Array:
    """Each leaf's log chance of the outcome, or of any if it is UNKNOWN; and zero for the rest."""
    nodes = backend.pairs(1, root + 1 - lowest)[1] + lowest
    ends = backend.log_chances(forest, nodes, max(outcome, 0))
    for i in range(len(ends)):
        if forest.slot[lowest + i] != LEAF:
            ends[i] = ZERO
        elif outcome == UNKNOWN:
            ends[i] = 0.0
    return ends


def predict_apart(
    backend: FactoredBackend,
    forest: Forest,
    work: Workspace,
    root: int,
    lowest: int,
    slot: int,
    size: int,
) -> None:
    """Give the slot its new marginal, in a cluster of its own."""
    paths, ends = (
        _paths(backend, forest, work, root, lowest),
        _ends(backend, forest, root, lowest, UNKNOWN),
    )
    masses = backend.path_masses(
        paths.source, paths.target, backend.picked(paths.logs, paths.cell), ends
    )
    last = backend.positions(backend.picked(ends, paths.target), ZERO)
    leaves, together = backend.picked(paths.target, last) + lowest, backend.integers(len(last), 0)
    _, values, logs = backend.carry(forest, leaves, together, backend.picked(masses, last), size)
    settle(work, Cluster(backend.integers(1, slot), values.reshape(1, len(values)), logs))


def weigh_apart(
    backend: FactoredBackend,
    forest: Forest,
    sizes: Array,
    work: Workspace,
    root: int,
    lowest: int,
    outcome: int,
    tolerance: float,
) -> float:
    """Weigh each variable by the outcome's chance given its value. Gives the log evidence."""
    paths, ends = (
        _paths(backend, forest, work, root, lowest),
        _ends(backend, forest, root, lowest, outcome),
    )
    masses = _by_cell(backend, paths, backend.picked(paths.logs, paths.cell), ends)
    # Counting the paths tells a difference that is truly zero from one that rounding has lost.
    alike = backend.picked(work.made[0].logs, backend.integers(len(paths.cell), 0))
    for i in range(len(ends)):
        ends[i] = 0.0 if ends[i] > ZERO else ZERO
    counts = _by_cell(backend, paths, alike, ends)
    at_root = sizes[paths.slots[0] % len(sizes)]
    evidence, n_paths = log_total(backend, masses[:at_root]), log_total(backend, counts[:at_root])
    for slot in paths.slots:
        if evidence > ZERO and work.known[slot] == UNKNOWN:
            first, last = paths.first_cell[slot], paths.first_cell[slot] + sizes[slot % len(sizes)]
            unread = ZERO
            if log_total(backend, counts[first:last]) < n_paths - tolerance:
                share = math.exp(log_total(backend, masses[first:last]) - evidence)
                unread = evidence + math.log(max(1 - share, tolerance))
            cluster = cluster_of(work, slot)
            message = _message(backend, masses[first:last], paths.logs[first:last], unread)
            chances = backend.picked(message, _row(cluster, slot))
            if condition(backend, work, cluster, chances, tolerance) == ZERO:
                return ZERO
    return evidence


def _by_cell(backend: FactoredBackend, paths: Paths, weights: Array, ends: Array) -> Array:
    masses = backend.path_masses(paths.source, paths.target, weights, ends)
    return backend.group_sums(paths.cell, masses, len(paths.logs))


def _message(backend: FactoredBackend, masses: Array, marginal: Array, unread: float) -> Array:
    """The paths that read each value, without its own chance, and those that read none."""
    terms = backend.joined([masses, masses])
    for value in range(len(masses)):
        terms[value] = masses[value] - marginal[value] if marginal[value] > ZERO else ZERO
        terms[len(masses) + value] = unread
    return backend.group_sums(backend.pairs(2, len(masses))[1], terms, len(masses))
