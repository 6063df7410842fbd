"""Finding a cheap order in which to eliminate variables.

Contraction-order libraries search for one final sum, and are too slow to give up on a large grid.
"""

import heapq
import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array

Neighbours = dict[int, set[int]]
Turns = Iterator[tuple[int, set[int]]]  # each variable, and its neighbours when its turn comes

# Clique entries that take as long as one more try at an order: at least, and for each variable.
CHEAP, CHEAP_PER_VARIABLE = 3e6, 3000
# Variables that all the random tries may visit, and as how many setting up one counts.
RANDOM_VISITS, VISITS_PER_TRY = 4000, 300
LARGE = 1000  # variables
# Counting the fill is most of a search, so with more neighbours than this it assumes the worst.
CROWDED, CROWDED_IF_LARGE = 64, 7


class Elimination(NamedTuple):
    separators: dict[int, set[int]]  # in order: each variable's neighbours when its turn comes
    work: float  # clique entries in all


def adjacency(scopes: Iterable[Array], n: int) -> Any:
    """Which variables share a factor, as a sparse matrix, from scopes of shape (arity, F)."""
    pairs = [
        scope[list(pair)]
        for scope in scopes
        for pair in itertools.permutations(range(len(scope)), 2)
    ]
    return _links(pairs, n)


def _links(pairs: list[Array], n: int) -> Any:
    from scipy.sparse import csr_array

    ends = np.hstack([np.zeros((2, 0), np.int32), *pairs], dtype=np.int32, casting="unsafe")
    return csr_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(n, n))


def degrees(scopes: Iterable[Array], n: int) -> Array:
    """How often each variable stands in a scope."""
    return np.bincount(np.concatenate([np.zeros(0, int), *map(np.ravel, scopes)]), minlength=n)


def narrow_order(matrix: Any) -> Array:
    """An order that keeps neighbours close. On a tree it takes the leaves first."""
    from scipy.sparse import csgraph

    return csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True).astype(np.int64)


def is_forest(matrix: Any) -> bool:
    from scipy.sparse import csgraph

    n = matrix.shape[0]
    return matrix.nnz // 2 < n and matrix.nnz // 2 == n - csgraph.connected_components(matrix)[0]


def sides(pairs: Array, n: int) -> Array:
    """A truth value for each variable, which differs within every pair (2, F) if any can."""
    from scipy.sparse import csgraph

    # Node v stands for "v is true", and n + v for "v is false".
    matrix = _links([np.add(pairs, [[0], [n]]), np.add(pairs, [[n], [0]])], 2 * n)
    component = csgraph.connected_components(matrix, directed=False)[1]
    return component[:n] < component[n:]


def first_needed(scopes: Iterable[Array], order: Array) -> Array:
    """For each place in the order, the earliest place that shares a factor with it."""
    place, first = np.argsort(order), np.arange(len(order))
    for scope in scopes:
        places = place[scope]
        earliest = places.min(axis=0)
        for row in places:
            np.minimum.at(first, row, earliest)
    return first


def frontier(first: Array, weights: Array) -> Array:
    """At each step, the summed weights of the later variables met so far."""
    return np.cumsum(np.bincount(first, weights, len(first)) - weights)


def _fill(neighbours: Neighbours, variable: int, crowded: int) -> int:
    """Twice the number of links that eliminating the variable would add."""
    around = neighbours[variable]
    if len(around) > crowded:
        return len(around) ** 2
    linked = sum([len(around & neighbours[other]) for other in around])
    return len(around) * (len(around) - 1) - linked


def _least_fill(graph: Neighbours, ties: dict[int, float]) -> Turns:
    neighbours = {variable: set(around) for variable, around in graph.items()}
    crowded = CROWDED_IF_LARGE if len(graph) > LARGE else CROWDED
    score = {variable: _fill(neighbours, variable, crowded) for variable in neighbours}
    heap = [(score[v], ties[v], v) for v in neighbours]
    heapq.heapify(heap)
    while heap:
        fill, _, variable = heapq.heappop(heap)
        if variable not in neighbours or fill != score[variable]:
            continue
        around = neighbours.pop(variable)
        yield variable, around
        changed = set(around)
        for other in around:
            neighbours[other].discard(variable)
            for fresh in around - neighbours[other] - {other} if fill else ():
                if len(around) <= crowded:
                    changed |= neighbours[other] & neighbours[fresh]
                neighbours[other].add(fresh)
        changed.discard(variable)
        for other in changed:
            if (new := _fill(neighbours, other, crowded)) != score[other]:
                score[other] = new
                heapq.heappush(heap, (new, ties[other], other))


def _in_order(graph: Neighbours, order: Sequence[int]) -> Turns:
    place = {variable: i for i, variable in enumerate(order)}
    later = {v: {other for other in graph[v] if place[other] > place[v]} for v in order}
    for variable in order:
        around = later[variable]
        yield variable, around
        if around:
            parent = min(around, key=place.__getitem__)
            later[parent] |= around - {parent}


def _measure(
    steps: Turns, sizes: Sequence[int], most_entries: float, most_work: float
) -> Elimination | None:
    separators, work, entries, largest = {}, 0, 0, 0
    for variable, around in steps:
        size = math.prod([sizes[other] for other in around])
        work += size * sizes[variable]
        entries, largest = entries + size, max(largest, size)
        if entries + largest > most_entries or work >= most_work:
            return None
        separators[variable] = around
    if 2 * entries > most_entries and entries + _most_waiting(separators, sizes) > most_entries:
        return None
    return Elimination(separators, work)


def _most_waiting(separators: dict[int, set[int]], sizes: Sequence[int]) -> int:
    """The most entries that one bucket receives. On the way down it holds them all twice."""
    place, received = {v: i for i, v in enumerate(separators)}, Counter[int]()
    for around in filter(None, separators.values()):
        received[min(around, key=place.__getitem__)] += math.prod([sizes[v] for v in around])
    return max(received.values(), default=0)


def best_elimination(
    graph: Neighbours, sizes: Sequence[int], most_entries: float
) -> Elimination | None:
    """The cheapest order found whose messages fit. A costly problem earns a longer search."""

    def candidates() -> Iterator[Turns]:
        yield _least_fill(graph, dict.fromkeys(graph, 0.0))
        variables = sorted(graph)
        yield _in_order(graph, variables)
        links = np.array([(v, other) for v in graph for other in graph[v]]).reshape(-1, 2)
        matrix = adjacency([np.searchsorted(variables, links).T], len(variables))
        yield _in_order(graph, [variables[i] for i in narrow_order(matrix)])
        n_tries = 0 if len(graph) > LARGE else RANDOM_VISITS // (len(graph) + VISITS_PER_TRY)
        for seed in range(n_tries):
            draw = random.Random(seed).random
            yield _least_fill(graph, {variable: draw() for variable in graph})

    best = None
    for tries, steps in enumerate(candidates(), 1):
        best = _measure(steps, sizes, most_entries, best.work if best else math.inf) or best
        if best and best.work < tries * max(CHEAP, CHEAP_PER_VARIABLE * len(graph)):
            break
    return best
