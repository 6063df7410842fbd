"""What follows from which moves and outcomes are possible at all."""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import Rows, SearchBackend

MOST_VISITS = 30  # for each entry of the moves and the sensors, before blocks are given up
VISITS_TO_SPARE = 10_000_000


@Form.IN_PLACE
def distances(
    backend: SearchBackend, source: Array, target: Array, steps: Array, links: Array
) -> None:
    """Breadth-first search along edges, from the nodes whose `steps` are 0; the rest are -1.

    `links` holds -1 for each edge, and twice for each node.
    """
    n_nodes, n_queued = len(steps), 0
    last_edge, queue, earlier_edge = links[:n_nodes], links[n_nodes:], links[2 * n_nodes :]
    for e in range(len(source)):
        earlier_edge[e], last_edge[source[e]] = last_edge[source[e]], e
    for node in range(n_nodes):
        if steps[node] == 0:
            queue[n_queued], n_queued = node, n_queued + 1
    for i in range(n_nodes):
        e = last_edge[queue[i]] if i < n_queued else -1
        while e >= 0:
            if steps[target[e]] < 0:
                steps[target[e]] = steps[queue[i]] + 1
                queue[n_queued], n_queued = target[e], n_queued + 1
            e = earlier_edge[e]


@Form.IN_PLACE
def merge_blocks(
    backend: SearchBackend,
    moves: Rows,
    sights: Rows,
    sensor: Array,
    openings: Rows,
    forest: Array,
    shown_by: Array,
) -> bool:
    """Join the states that some belief may hold together; False if that takes too long.

    Two states join if one opening has both, or if one action can lead to both from one block with
    the same outcome. Each row of `forest` (3, Z) starts as 0 to Z - 1: they are each state's
    parent, which ends as its block's root; the next state of its block; and the root if that
    block has to be visited. `shown_by` (O, 2) starts as -1.
    """
    n_states, n_actions, visit = forest.shape[1], len(sensor), 0
    left = MOST_VISITS * (len(moves.value) + n_actions * len(sights.value)) + VISITS_TO_SPARE
    for row in range(len(openings.start) - 1):
        for e in range(openings.start[row], openings.start[row + 1]):
            _join(forest, openings.column[openings.start[row]], openings.column[e])
    is_changing = True
    while is_changing and left > 0:
        is_changing, left = False, left - n_states // 8
        for root in range(n_states):
            if forest[2, root] != root:
                continue
            forest[2, root], is_changing = -1, True
            for action in range(n_actions):
                visit, z = visit + 1, root
                while True:
                    row = z * n_actions + action
                    for e in range(moves.start[row], moves.start[row + 1]):
                        ahead = sensor[action] + moves.column[e]
                        for s in range(sights.start[ahead], sights.start[ahead + 1]):
                            first = shown_by[sights.column[s]]
                            if first[0] == visit:
                                _join(forest, first[1], moves.column[e])
                            first[0], first[1], left = visit, moves.column[e], left - 1
                    z = forest[1, z]
                    if z == root or left < 0:
                        break
    for z in range(n_states):
        forest[0, z] = _root(forest, z)
    return left > 0


def _root(forest: Array, z: int) -> int:
    while forest[0, z] != z:
        forest[0, z] = forest[0, forest[0, z]]
        z = forest[0, z]
    return z


def _join(forest: Array, one: int, other: int) -> None:
    one, other = _root(forest, one), _root(forest, other)
    if one != other:
        forest[0, other], forest[2, other], forest[2, one] = one, -1, one
        forest[1, one], forest[1, other] = forest[1, other], forest[1, one]
