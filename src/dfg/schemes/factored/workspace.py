"""A belief while a step changes it. The clusters that the step does not touch are never opened."""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.factored import UNKNOWN, Clusters, FactoredBackend


class Cluster(NamedTuple):
    slots: Array  # (m,)
    values: Array  # (m, n) the joint values that are possible
    logs: Array  # (n,)


class Workspace(NamedTuple):
    """It has 2V slots, as diagrams do. Clusters are numbered through `before`, and then `made`."""

    before: Clusters
    offsets: Array  # (3 · (clusters + 1),) where each one's members, values and logs begin
    made: list[Cluster]  # the first has no variables
    known: Array
    home: Array  # each slot's cluster, or UNKNOWN
    row_of: Array  # UNKNOWN, except while a table is being read
    room: Array  # (1,) the most values that a table may grow to


def opened(backend: FactoredBackend, belief: Clusters, room: int) -> Workspace:
    n_variables, n_clusters = len(belief.known), len(belief.shapes) // 2
    known = backend.integers(2 * n_variables, UNKNOWN)
    home, offsets = backend.integers(len(known), UNKNOWN), backend.integers(3 * n_clusters + 3, 0)
    for v in range(n_variables):
        known[v] = belief.known[v]
    for c in range(n_clusters):
        m, n = belief.shapes[2 * c], belief.shapes[2 * c + 1]
        offsets[3 * c + 3] = offsets[3 * c] + m
        offsets[3 * c + 4] = offsets[3 * c + 1] + m * n
        offsets[3 * c + 5] = offsets[3 * c + 2] + n
        for i in range(offsets[3 * c], offsets[3 * c + 3]):
            home[belief.members[i]] = c
    certain = backend.group_sums(offsets[:0], belief.logs[:0], 1)
    certain[0] = 0.0
    made = [Cluster(belief.members[:0], belief.values[:0].reshape(0, 1), certain)]
    row_of = backend.integers(len(known), UNKNOWN)
    return Workspace(belief, offsets, made, known, home, row_of, backend.integers(1, room))


def cluster_of(work: Workspace, slot: int) -> Cluster:
    before, at, c = work.before, work.offsets, work.home[slot]
    if 2 * c >= len(before.shapes):
        return work.made[c - len(before.shapes) // 2]
    values = before.values[at[3 * c + 1] : at[3 * c + 4]]
    return Cluster(
        before.members[at[3 * c] : at[3 * c + 3]],
        values.reshape(before.shapes[2 * c], before.shapes[2 * c + 1]),
        before.logs[at[3 * c + 2] : at[3 * c + 5]],
    )


def release(work: Workspace, slots: Array) -> None:
    for slot in slots:
        work.home[slot] = UNKNOWN


def settle(work: Workspace, cluster: Cluster) -> None:
    """Make a cluster the home of its slots; or, if it is certain, make them known."""
    for row in range(len(cluster.slots)):
        slot = cluster.slots[row]
        if len(cluster.logs) == 1:
            work.known[slot], work.home[slot] = cluster.values[row, 0], UNKNOWN
        else:
            work.home[slot] = len(work.before.shapes) // 2 + len(work.made)
    if len(cluster.logs) > 1:
        work.made.append(cluster)


def is_in_use(work: Workspace, index: int) -> bool:
    """For one of those that were `made`."""
    slots = work.made[index].slots
    return len(slots) > 0 and work.home[slots[0]] == len(work.before.shapes) // 2 + index


def closed(backend: FactoredBackend, work: Workspace) -> Clusters:
    before, at, n_before = work.before, work.offsets, len(work.before.shapes) // 2
    shapes, members = [before.shapes[:0]], [before.members[:0]]
    values, logs, first = [before.values[:0]], [before.logs[:0]], 0
    for c in range(n_before + 1):
        if c == n_before or work.home[before.members[at[3 * c]]] != c:
            if first < c:  # a run that was not touched
                shapes.append(before.shapes[2 * first : 2 * c])
                members.append(before.members[at[3 * first] : at[3 * c]])
                values.append(before.values[at[3 * first + 1] : at[3 * c + 1]])
                logs.append(before.logs[at[3 * first + 2] : at[3 * c + 2]])
            first = c + 1
    new_shapes, count = backend.integers(2 * len(work.made), 0), 0
    for index in range(len(work.made)):
        if is_in_use(work, index):
            cluster = work.made[index]
            new_shapes[count], new_shapes[count + 1] = cluster.values.shape
            members.append(cluster.slots)
            values.append(cluster.values.reshape(cluster.values.size))
            logs.append(cluster.logs)
            count += 2
    shapes.append(new_shapes[:count])
    known, join = work.known[: len(before.known)], backend.joined
    return Clusters(known, join(shapes), join(members), join(values), join(logs))
