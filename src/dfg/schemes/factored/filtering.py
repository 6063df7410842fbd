"""The filter of a factored model: variable elimination on clusters of possible joint values.

A function joins just the clusters that it reads, given what is known. A table that would outgrow
its room is not made, and the function is projected instead.
"""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.factored import LEAF, UNKNOWN, Clusters, FactoredBackend, Forest, Wiring
from dfg.schemes.factored.clusters import SMALL, condition, keep, marginal, product, split
from dfg.schemes.factored.projection import predict_apart, weigh_apart
from dfg.schemes.factored.workspace import (
    Cluster,
    Workspace,
    closed,
    cluster_of,
    is_in_use,
    opened,
    release,
)

ZERO = float("-inf")


@Form.IRREGULAR
def step(
    backend: FactoredBackend,
    forest: Forest,
    wiring: Wiring,
    belief: Clusters,
    shown: Array,
    move: int,
    last: int,
    room: int,
    tolerance: float,
) -> tuple[Clusters, float, int, int]:
    """Take a row of `wiring.steps`, and weigh by what the variables and the readings have `shown`.

    The readings are those of the row `last`. Gives the belief, the log evidence, the room that is
    left, and for an impossible observation its place in `shown`.
    """
    work, n = opened(backend, belief, room), len(belief.known)
    is_start, evidence = int(move == len(wiring.steps) - 2), 0.0
    expiry = backend.integers(2 * n, n)  # the place in the order after which a slot is not needed
    for place in range(n):
        v = wiring.order[is_start, place]
        root, lowest = (
            _past_known(forest, work.known, wiring.steps[move, v]),
            wiring.lowest[is_start * n + v],
        )
        if root == wiring.idle[v] and shown[v] == UNKNOWN:
            continue
        expiry[v] = wiring.last_use[v]
        if shown[v] == UNKNOWN:
            _predict(
                backend, forest, work, root, lowest, n + v, wiring.size[v], expiry, place, tolerance
            )
            continue
        evidence += _weigh(backend, forest, wiring.size, work, root, lowest, shown[v], tolerance)
        work.known[n + v] = shown[v]
        if evidence == ZERO:
            return belief, ZERO, room, v
    _forget_the_old(backend, work, expiry, tolerance)

    for k in range(len(shown) - n):
        if shown[n + k] != UNKNOWN:
            root, lowest = (
                _past_known(forest, work.known, wiring.readings[last, k]),
                wiring.lowest[2 * n + k],
            )
            evidence += _weigh(
                backend, forest, wiring.size, work, root, lowest, shown[n + k], tolerance
            )
            if evidence == ZERO:
                return belief, ZERO, room, n + k
    for index in range(len(work.made)):
        cluster = work.made[index]
        if is_in_use(work, index) and len(cluster.slots) > 1 and len(cluster.logs) > SMALL:
            split(backend, work, cluster, tolerance)
    return closed(backend, work), evidence, work.room[0], UNKNOWN


def _past_known(forest: Forest, known: Array, root: int) -> int:
    node = root
    while forest.slot[node] != LEAF and known[forest.slot[node]] != UNKNOWN:
        node = forest.target[forest.start[node] + known[forest.slot[node]]]
    return node


def _widened(
    backend: FactoredBackend,
    forest: Forest,
    work: Workspace,
    table: Cluster,
    nodes: Array,
    slot: int,
) -> tuple[Cluster, Array]:
    """Join in a slot's cluster, and follow each entry's node as far as it then goes."""
    table, origin = product(backend, table, cluster_of(work, slot))
    for row in range(len(table.slots)):
        work.row_of[table.slots[row]] = row
    nodes = backend.picked(nodes, origin)
    nodes = backend.descend(forest, nodes, work.known, work.row_of, table.values)
    for member in table.slots:
        work.row_of[member] = UNKNOWN
    return table, nodes


def _has_room(work: Workspace, table: Cluster, slot: int) -> bool:
    m, n = cluster_of(work, slot).values.shape
    return len(table.slots) == 0 or (len(table.slots) + m) * len(table.logs) * n <= work.room[0]


def _awaited(backend: FactoredBackend, forest: Forest, nodes: Array) -> int:
    """A slot that some node still has to read, or LEAF."""
    return backend.picked(forest.slot, nodes).max()


def _predict(
    backend: FactoredBackend,
    forest: Forest,
    work: Workspace,
    root: int,
    lowest: int,
    new: int,
    size: int,
    expiry: Array,
    place: int,
    tolerance: float,
) -> None:
    """Add the slot `new` to the clusters that its step reads, and sum out what has expired."""
    table, nodes, slot = work.made[0], backend.integers(1, root), forest.slot[root]
    while slot != LEAF and _has_room(work, table, slot):
        table, nodes = _widened(backend, forest, work, table, nodes, slot)
        slot = _awaited(backend, forest, nodes)
    rows = backend.positions(backend.picked(expiry, table.slots), place)
    group, examples = backend.grouped(table.values, rows)
    if slot != LEAF or not _fits(
        backend, forest, nodes, len(rows), len(examples) * size, work.room[0]
    ):
        predict_apart(backend, forest, work, root, lowest, new, size)
        return
    group, outcomes, logs = backend.carry(forest, nodes, group, table.logs, size)
    columns, below = backend.picked(examples, group), outcomes.reshape(1, len(outcomes))
    values = backend.stacked(table.values, rows, columns, below, backend.pairs(1, len(logs))[1])
    slots = backend.joined([backend.picked(table.slots, rows), backend.integers(1, new)])
    release(work, table.slots)
    keep(backend, work, Cluster(slots, values, logs), tolerance)


def _fits(
    backend: FactoredBackend, forest: Forest, leaves: Array, n_kept: int, most: int, room: int
) -> bool:
    """Whether there is room for the new joint values, of which there are at `most` so many."""
    if n_kept == 0 or (n_kept + 1) * most <= room:
        return True
    n_entries = (
        backend.picked(forest.start[1:], leaves).sum() - backend.picked(forest.start, leaves).sum()
    )
    return (n_kept + 1) * n_entries <= room


def _weigh(
    backend: FactoredBackend,
    forest: Forest,
    sizes: Array,
    work: Workspace,
    root: int,
    lowest: int,
    outcome: int,
    tolerance: float,
) -> float:
    """Condition on a function's outcome. Gives the log evidence."""
    table, nodes, slot, evidence = work.made[0], backend.integers(1, root), forest.slot[root], 0.0
    while True:
        if slot != LEAF:
            if not _has_room(work, table, slot):
                return evidence + weigh_apart(
                    backend, forest, sizes, work, root, lowest, outcome, tolerance
                )
            table, nodes = _widened(backend, forest, work, table, nodes, slot)
            slot = _awaited(backend, forest, nodes)
        chances = backend.log_chances(forest, nodes, outcome)
        if slot == LEAF:
            return evidence + condition(backend, work, table, chances, tolerance)
        # If all that stays possible has come to one node, what follows is independent of it.
        possible = backend.picked(nodes, backend.positions(chances, ZERO))
        if possible.min() == possible.max():
            evidence += condition(backend, work, table, chances, tolerance)
            root = _past_known(forest, work.known, possible[0])
            table, nodes, slot = work.made[0], backend.integers(1, root), forest.slot[root]


def _forget_the_old(
    backend: FactoredBackend, work: Workspace, expiry: Array, tolerance: float
) -> None:
    """Sum out the old value of each variable that has moved, and put the new one in its slot."""
    n = len(expiry) // 2
    for v in range(n):
        if expiry[v] < n and work.home[v] != UNKNOWN:
            cluster = cluster_of(work, v)
            rows = backend.positions(backend.picked(expiry, cluster.slots), n - 1)
            release(work, cluster.slots)
            keep(backend, work, marginal(backend, cluster, rows)[0], tolerance)
    for cluster in work.made:
        for row in range(len(cluster.slots)):
            if cluster.slots[row] >= n:
                cluster.slots[row] -= n
    for v in range(n):
        if expiry[v] < n:
            work.known[v], work.home[v] = work.known[n + v], work.home[n + v]
