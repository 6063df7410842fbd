"""Exact inference on any discrete graph whose junction tree fits in memory."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.graph.engines import ordering
from dfg.graph.engines.answer import Answer, Impossible, Strategy, total_log
from dfg.graph.engines.discrete import Discrete
from dfg.protocol import Backend
from dfg.protocol.graphs import Buckets
from dfg.schemes.graphs import elimination

SAMPLE = 2500  # variables in the piece of a large graph that is tried first
# Bytes of Python objects while the order is found and the recipe is written.
BYTES_PER_VARIABLE, BYTES_PER_LINK = 1500, 400


class Tree(NamedTuple):
    buckets: Buckets
    order: Array
    size: int  # of the store
    # Each original factor's place in the store, before its fixed variables move it along.
    factor_input: Array  # which input it is, or -1 if all its variables are fixed
    factor_offset: Array
    fixed: Array  # (3, n): a factor, a fixed variable in it, and that variable's stride


def _neighbours(scopes: list[Array], free: Array) -> ordering.Neighbours:
    graph: ordering.Neighbours = {v: set() for v in np.flatnonzero(free).tolist()}
    for scope in itertools.chain.from_iterable(scope.T.tolist() for scope in scopes):
        members = [v for v in scope if v in graph]
        for variable in members:
            graph[variable].update(members)
    for variable, around in graph.items():
        around.discard(variable)
    return graph


def _hopeless(graph: Discrete, scopes: list[Array], free: Array, most_entries: float) -> bool:
    """Whether even a piece of a large graph is too wide, which takes far less time to find."""
    from scipy.sparse import csgraph

    matrix = ordering.adjacency(scopes, len(free))
    matrix = matrix if free.all() else matrix.multiply(free).multiply(free[:, None]).tocsr()
    busiest = np.flatnonzero(np.diff(matrix.indptr) == np.diff(matrix.indptr).max())
    ball = csgraph.breadth_first_order(
        matrix, busiest[len(busiest) // 2], return_predecessors=False
    )
    ball = np.sort(ball[:SAMPLE])
    links = [np.array(matrix[ball][:, ball].nonzero())]
    piece = _neighbours(links, np.ones(len(ball), bool))
    return ordering.best_elimination(piece, graph.sizes[ball].tolist(), most_entries) is None


def _log2_bytes(graph: Discrete, scopes: list[Array], free: Array) -> float:
    """What eliminating in the order of declaration, or in a narrow one, would need."""
    orders, needs = [np.arange(len(free))], []
    if len(free) <= 100 * SAMPLE:
        orders.append(ordering.narrow_order(ordering.adjacency(scopes, len(free))))
    for order in orders:
        bits = ordering.frontier(
            ordering.first_needed(scopes, order), (np.log2(graph.sizes) * free)[order]
        )
        needs.append(bits.max() + np.log2(1 + np.exp2(bits - bits.max()).sum()))
    return 3 + min(needs)


def _row_major(sizes: list[int]) -> list[int]:
    return [*itertools.accumulate(reversed(sizes[1:]), int.__mul__, initial=1)][::-1]


def _tree(graph: Discrete, separators: dict[int, set[int]]) -> Tree:
    """Lay out the store as unary logs, tables, messages and marginals, and write the recipe."""
    sizes, starts = graph.sizes.tolist(), graph.start.tolist()
    bucket_of = {variable: b for b, variable in enumerate(separators)}
    # An input is its offset, its child or ~factor, and the stride of each bucket's variable.
    inputs: list[list[tuple[int, int, dict[int, int]]]] = [
        [(starts[v], -1, {b: 1})] for v, b in bucket_of.items()
    ]
    offset, fixed = starts[-1], []
    factor_offset: list[int] = []
    for variables, logs in graph.as_tables:
        strides, step = _row_major(list(logs.shape[1:])), logs[0].size * (len(logs) > 1)
        for i, scope in enumerate(variables.T.tolist()):
            factor, own = len(factor_offset), {}
            factor_offset.append(offset + i * step)
            for variable, stride in zip(scope, strides, strict=True):
                if variable in bucket_of:
                    own[bucket_of[variable]] = stride
                else:
                    fixed.append((factor, variable, stride))
            if own:
                inputs[min(own)].append((0, -2 - factor, own))
        offset += logs.size

    cliques, shapes, message_start, strides = [], [], [offset], []
    order = list(separators)
    for bucket, around in enumerate(separators.values()):
        later = sorted([bucket_of[other] for other in around])
        shape = [sizes[order[b]] for b in later]
        if later:
            inputs[later[0]].append(
                (message_start[-1], bucket, dict(zip(later, _row_major(shape), strict=True)))
            )
        message_start.append(message_start[-1] + math.prod(shape))
        cliques.append([bucket, *later])
        shapes += [sizes[order[bucket]], *shape]
        strides += [own.get(b, 0) for _, _, own in inputs[bucket] for b in cliques[-1]]

    def starts_of(counts: Array, first: int = 0) -> Array:
        return np.cumsum(np.concatenate([[first], counts]), dtype=np.int64)

    ranks, counts = (np.array([len(each) for each in lists], int) for lists in (cliques, inputs))
    offsets, sources = (
        np.array([i[:2] for own in inputs for i in own], np.int64).reshape(-1, 2).T.copy()
    )
    factor_input = np.full(len(factor_offset), -1)
    factor_input[-2 - sources[sources < -1]] = np.flatnonzero(sources < -1)
    marginal_start = starts_of(graph.sizes[order], message_start[-1])
    buckets = Buckets(
        starts_of(ranks),
        np.array(shapes, np.int64),
        np.array([b for clique in cliques for b in clique], np.int64),
        starts_of(counts),
        offsets,
        sources.clip(min=-1),
        starts_of(ranks * counts),
        np.array(strides, np.int64),
        np.array(message_start, np.int64),
        marginal_start,
    )
    fixed_array = np.array(fixed, int).reshape(-1, 3).T
    return Tree(
        buckets,
        np.array(order, int),
        int(marginal_start[-1]),
        factor_input,
        np.array(factor_offset, int),
        fixed_array,
    )


def _bytes_beside_messages(graph: Discrete, free: Array) -> float:
    """The plan, the tables in the store and before it, and the marginals."""
    n_links = sum(batch.variables.size for batch in graph.as_tables)
    n_entries = 2 * len(graph.unary) + sum(batch.logs.size for batch in graph.as_tables)
    return BYTES_PER_VARIABLE * int(free.sum()) + BYTES_PER_LINK * n_links + 16.0 * n_entries


def _plan(graph: Discrete, free: Array, strategy: Strategy) -> Tree | None:
    beside = _bytes_beside_messages(graph, free)
    if beside > strategy.room:
        return None
    most_entries = min(strategy.max_memory, strategy.room - beside) / 8
    scopes = [batch.variables for batch in graph.as_tables]
    if free.sum() > 2 * SAMPLE and _hopeless(graph, scopes, free, most_entries):
        return None
    best = ordering.best_elimination(_neighbours(scopes, free), graph.sizes.tolist(), most_entries)
    return best and _tree(graph, best.separators)


def solve(
    backend: Backend, graph: Discrete, unary: Array, strategy: Strategy, maximise: bool
) -> Answer | None:
    """Variables with one possible value are fixed at it, and take no part."""
    possible = unary > -np.inf
    n_possible = np.add.reduceat(possible, graph.start[:-1])
    if not n_possible.all():
        raise Impossible(n_possible.argmin())
    free = n_possible > 1
    key = free.tobytes(), strategy.max_memory
    known, tree = graph.memo.get("tree", (None, None))
    if known != key:
        tree = _plan(graph, free, strategy)
        graph.memo["tree"] = key, tree
    if tree is None:
        if strategy.method == "exact":
            messages = _log2_bytes(graph, [b.variables for b in graph.as_tables], free)
            beside = math.log2(_bytes_beside_messages(graph, free))
            strategy.refuse_if_exact(np.logaddexp2(messages, beside))
        return None

    first_possible = np.flatnonzero(possible)[np.cumsum(n_possible) - n_possible]
    values = first_possible - graph.start[:-1]
    tables = np.concatenate([unary, *(batch.logs.ravel() for batch in graph.as_tables)])
    (factor, variable, stride), offsets = tree.fixed, tree.factor_offset.copy()
    np.add.at(offsets, factor, stride * values[variable])
    used, buckets = tree.factor_input >= 0, tree.buckets._replace(offset=tree.buckets.offset.copy())
    buckets.offset[tree.factor_input[used]] = offsets[used]
    settled = ~used[factor]
    log_z = unary[first_possible[~free]].sum() + tables[offsets[~used]].sum()
    if log_z == -np.inf:
        raise Impossible(variable[settled][tables[offsets[factor[settled]]].argmin()])

    log_scales, assignment = np.zeros(len(tree.order)), np.zeros(len(tree.order), np.int64)
    store = backend.new_store(tables, tree.size)
    store = backend.run(elimination.solve, buckets, store, maximise, log_scales, assignment)
    log_z = float(log_z) + total_log(log_scales, tree.order)
    if maximise:
        values[tree.order] = assignment
        return Answer(values, log_z, "junction tree")
    marginals = possible.astype(np.float64)
    marginals[graph.places(tree.order)] = np.asarray(store)[buckets.marginal_start[0] : tree.size]
    return Answer(marginals, log_z, "junction tree")
