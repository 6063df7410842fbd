"""Exact inference on any discrete graph whose junction tree fits in memory."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.graph.engines import ordering
from dfg.graph.engines.answer import Answer, Impossible, Strategy, total_log
from dfg.graph.engines.discrete import Discrete
from dfg.graph.language.shapes import starts_of
from dfg.protocol import Backend
from dfg.protocol.graphs import Buckets
from dfg.schemes.graphs import elimination

SAMPLE = 2500  # variables in the piece of a large graph that is tried first
# Bytes of Python objects while the order is found and the recipe is written.
BYTES_PER_VARIABLE, BYTES_PER_LINK = 1500, 400
NONE = -1  # in place of the number of a bucket, a factor or an input


class BucketInput(NamedTuple):
    """A factor's table, a child bucket's message or, with neither, a variable's unary logs."""

    offset: int  # in the store
    child: int
    factor: int
    strides: dict[int, int]  # of each of its variables, by the number of their own buckets


class Tree(NamedTuple):
    buckets: Buckets
    order: Array
    # Each original factor's place in the store, before its fixed variables move it along.
    factor_input: Array  # which input it is, or NONE if all its variables are fixed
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
    centre = busiest[len(busiest) // 2]
    ball = np.sort(csgraph.breadth_first_order(matrix, centre, return_predecessors=False)[:SAMPLE])
    links = [np.array(matrix[ball][:, ball].nonzero())]
    piece = _neighbours(links, np.ones(len(ball), bool))
    return ordering.best_elimination(piece, graph.sizes[ball].tolist(), most_entries) is None


def _log2_bytes(graph: Discrete, scopes: list[Array], free: Array) -> float:
    """What eliminating in the order of declaration, or in a narrow one, would need."""
    orders, needs = [np.arange(len(free))], []
    if len(free) <= 100 * SAMPLE:
        orders.append(ordering.narrow_order(ordering.adjacency(scopes, len(free))))
    for order in orders:
        first = ordering.first_needed(scopes, order)
        bits = ordering.frontier(first, (np.log2(graph.sizes) * free)[order])
        needs.append(bits.max() + np.log2(1 + np.exp2(bits - bits.max()).sum()))
    return math.log2(8) + min(needs)


def _row_major(sizes: list[int]) -> list[int]:
    return [*itertools.accumulate(reversed(sizes[1:]), int.__mul__, initial=1)][::-1]


def _tree(graph: Discrete, separators: dict[int, set[int]]) -> Tree:
    """Lay out the store as unary logs, tables, messages and marginals, and write the recipe."""
    sizes, starts = graph.sizes.tolist(), graph.start.tolist()
    order, bucket_of = list(separators), {variable: b for b, variable in enumerate(separators)}
    inputs = [[BucketInput(starts[v], NONE, NONE, {b: 1})] for v, b in bucket_of.items()]

    # A factor goes to the first bucket among its free variables.
    offset, fixed = starts[-1], []
    factor_offset: list[int] = []
    for variables, logs in graph.as_tables:
        strides = _row_major(list(logs.shape[1:]))
        step = logs[0].size if len(logs) > 1 else 0
        for i, scope in enumerate(variables.T.tolist()):
            factor, own = len(factor_offset), {}
            factor_offset.append(offset + i * step)
            for variable, stride in zip(scope, strides, strict=True):
                if variable in bucket_of:
                    own[bucket_of[variable]] = stride
                else:
                    fixed.append((factor, variable, stride))
            if own:
                inputs[min(own)].append(BucketInput(factor_offset[-1], NONE, factor, own))
        offset += logs.size

    # So does a bucket's message.
    cliques, shapes, message_start, strides = [], [], [offset], []
    for bucket, around in enumerate(separators.values()):
        later = sorted([bucket_of[other] for other in around])
        shape = [sizes[order[b]] for b in later]
        if later:
            own = dict(zip(later, _row_major(shape), strict=True))
            inputs[later[0]].append(BucketInput(message_start[-1], bucket, NONE, own))
        message_start.append(message_start[-1] + math.prod(shape))
        cliques.append([bucket, *later])
        shapes += [sizes[order[bucket]], *shape]
        strides += [each.strides.get(b, 0) for each in inputs[bucket] for b in cliques[-1]]

    ranks, counts = (np.array([len(each) for each in lists], int) for lists in (cliques, inputs))
    rows = [(each.offset, each.child, each.factor) for own in inputs for each in own]
    offsets, children, factors = np.array(rows, np.int64).reshape(-1, 3).T.copy()
    factor_input = np.full(len(factor_offset), NONE)
    factor_input[factors[factors != NONE]] = np.flatnonzero(factors != NONE)
    buckets = Buckets(
        axis_start=starts_of(ranks),
        shape=np.array(shapes, np.int64),
        variable=np.array([b for clique in cliques for b in clique], np.int64),
        input_start=starts_of(counts),
        offset=offsets,
        child=children,
        stride_start=starts_of(ranks * counts),
        strides=np.array(strides, np.int64),
        message_start=np.array(message_start, np.int64),
        marginal_start=message_start[-1] + starts_of(graph.sizes[order]),
    )
    moves = np.array(fixed, int).reshape(-1, 3).T
    return Tree(buckets, np.array(order, int), factor_input, np.array(factor_offset, int), moves)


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


class JunctionEngine:
    """It keeps its last tree, which serves until other variables are fixed."""

    def __init__(self, graph: Discrete) -> None:
        self._graph = graph
        self._last: tuple[tuple[bytes, float], Tree | None] | None = None

    def _tree_for(self, free: Array, strategy: Strategy) -> Tree | None:
        request, last = (free.tobytes(), strategy.max_memory), self._last
        if last is None or last[0] != request:
            self._last = last = request, _plan(self._graph, free, strategy)
        return last[1]

    def solve(
        self, backend: Backend, unary: Array, strategy: Strategy, maximise: bool
    ) -> Answer | None:
        """Variables with one possible value are fixed at it, and take no part."""
        graph = self._graph
        n_possible = np.add.reduceat(unary > -np.inf, graph.start[:-1])
        if not n_possible.all():
            raise Impossible(n_possible.argmin())
        free = n_possible > 1
        if (tree := self._tree_for(free, strategy)) is not None:
            return _eliminate(backend, graph, tree, unary, free, maximise)
        if strategy.method == "exact":
            messages = _log2_bytes(graph, [b.variables for b in graph.as_tables], free)
            beside = math.log2(_bytes_beside_messages(graph, free))
            strategy.refuse_if_exact(np.logaddexp2(messages, beside))
        return None


def _eliminate(
    backend: Backend, graph: Discrete, tree: Tree, unary: Array, free: Array, maximise: bool
) -> Answer:
    possible = unary > -np.inf
    values = graph.lowest(possible)
    tables = np.concatenate([unary, *(batch.logs.ravel() for batch in graph.as_tables)])
    (factor, variable, stride), offsets = tree.fixed, tree.factor_offset.copy()
    np.add.at(offsets, factor, stride * values[variable])
    used = tree.factor_input != NONE
    buckets = tree.buckets._replace(offset=tree.buckets.offset.copy())
    buckets.offset[tree.factor_input[used]] = offsets[used]
    log_z = unary[(graph.start[:-1] + values)[~free]].sum() + tables[offsets[~used]].sum()
    if log_z == -np.inf:
        settled = ~used[factor]
        raise Impossible(variable[settled][tables[offsets[factor[settled]]].argmin()])

    log_scales, assignment = np.zeros(len(tree.order)), np.zeros(len(tree.order), np.int64)
    first_marginal, end = buckets.marginal_start[[0, -1]].tolist()
    store = backend.new_store(tables, end)
    store = backend.run(elimination.solve, buckets, store, maximise, log_scales, assignment)
    log_z = float(log_z) + total_log(log_scales, tree.order)
    if maximise:
        values[tree.order] = assignment
        return Answer(values, log_z, "junction tree")
    marginals = possible.astype(np.float64)
    marginals[graph.places(tree.order)] = np.asarray(store)[first_marginal:end]
    return Answer(marginals, log_z, "junction tree")
