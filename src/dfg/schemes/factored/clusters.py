"""Joining, weighing and splitting clusters."""

from dfg.core import Array
from dfg.protocol.factored import FactoredBackend
from dfg.schemes.factored.workspace import Cluster, Workspace, settle

ZERO = float("-inf")
SMALL = 64  # joint values of a cluster that is split at once, and not only at the end of a step


def all_rows(backend: FactoredBackend, cluster: Cluster) -> Array:
    return backend.positions(cluster.slots, -1)


def product(backend: FactoredBackend, a: Cluster, b: Cluster) -> tuple[Cluster, Array]:
    """Also the entry of `a` in each of the product's."""
    left, right = backend.pairs(len(a.logs), len(b.logs))
    if len(a.slots) == 0:
        return b, left
    values = backend.stacked(a.values, all_rows(backend, a), left, b.values, right)
    logs = backend.picked(a.logs, left) + backend.picked(b.logs, right)
    return Cluster(backend.joined([a.slots, b.slots]), values, logs), left


def part(
    backend: FactoredBackend, cluster: Cluster, rows: Array, columns: Array, logs: Array
) -> Cluster:
    values = backend.stacked(cluster.values, rows, columns, cluster.values[:0], columns)
    return Cluster(backend.picked(cluster.slots, rows), values, logs)


def marginal(backend: FactoredBackend, cluster: Cluster, rows: Array) -> tuple[Cluster, Array]:
    """Over some of its variables. Also each of its entries' place in that."""
    group, examples = backend.grouped(cluster.values, rows)
    logs = backend.group_sums(group, cluster.logs, len(examples))
    return part(backend, cluster, rows, examples, logs), group


def log_total(backend: FactoredBackend, logs: Array) -> float:
    return float(backend.group_sums(backend.integers(len(logs), 0), logs, 1)[0])


def condition(
    backend: FactoredBackend, work: Workspace, cluster: Cluster, chances: Array, tolerance: float
) -> float:
    """Keep the cluster, weighed by a log chance for each entry. Gives the log evidence."""
    logs = cluster.logs + chances
    evidence = log_total(backend, logs)
    if evidence == ZERO or len(cluster.slots) == 0:
        return evidence
    logs, possible = logs - evidence, backend.positions(logs, ZERO)
    cluster = Cluster(cluster.slots, cluster.values, logs)
    if len(possible) < len(logs):
        rows = all_rows(backend, cluster)
        cluster = part(backend, cluster, rows, possible, backend.picked(logs, possible))
    keep(backend, work, cluster, tolerance)
    return evidence


def keep(backend: FactoredBackend, work: Workspace, cluster: Cluster, tolerance: float) -> None:
    if len(cluster.slots) > 1 and 1 < len(cluster.logs) <= SMALL:
        split(backend, work, cluster, tolerance)
    else:
        settle(work, cluster)


def split(backend: FactoredBackend, work: Workspace, cluster: Cluster, tolerance: float) -> None:
    """Keep it in independent parts. Covariances propose them, and each is then checked."""
    family = _families(backend, backend.covariance(cluster.values, cluster.logs), tolerance)
    for proposed in range(1, family.max() + 1):
        is_inside = backend.integers(len(family), 0)
        for row in range(len(family)):
            is_inside[row] = family[row] == proposed
        outside = backend.positions(1 - is_inside, 0)
        inner, inner_place = marginal(backend, cluster, backend.positions(is_inside, 0))
        outer, outer_place = marginal(backend, cluster, outside)
        if len(inner.logs) * len(outer.logs) == len(cluster.logs):
            apart = backend.picked(inner.logs, inner_place) + backend.picked(
                outer.logs, outer_place
            )
            if _are_close(apart, cluster.logs, tolerance):
                settle(work, inner)
                cluster, family = outer, backend.picked(family, outside)
    settle(work, cluster)


def _are_close(a: Array, b: Array, tolerance: float) -> bool:
    i = 0
    while i < len(a) and abs(a[i] - b[i]) <= tolerance * (1 - b[i]):
        i += 1
    return i == len(a)


def _families(backend: FactoredBackend, covariance: Array, tolerance: float) -> Array:
    """Number the variables from 0, so that those that correlate, directly or not, are alike."""
    n, n_families = len(covariance), 0
    family, waiting = backend.integers(n, -1), backend.integers(n, 0)
    for first in range(n):
        if family[first] < 0:
            family[first], waiting[0], n_waiting = n_families, first, 1
            while n_waiting:
                n_waiting -= 1
                i = waiting[n_waiting]
                for j in range(n):
                    chance = tolerance * covariance[i, i] * covariance[j, j]
                    if family[j] < 0 and covariance[i, j] * covariance[i, j] > chance:
                        family[j], waiting[n_waiting] = n_families, j
                        n_waiting += 1
            n_families += 1
    return family
