"""Noticing that a graph is one or more chains, and running forward-backward on it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.graph.engines.answer import BYTES_PER_JOINT_ENTRY, Answer, Strategy, total_log
from dfg.graph.engines.discrete import Discrete
from dfg.graph.engines.ordering import adjacency, narrow_order
from dfg.protocol import Backend
from dfg.protocol.graphs import Chain
from dfg.schemes.graphs.chains import neighbours

MOST_PADDING = 4  # times the work, for giving every variable as many values as the widest
SMALL_TABLE = 256  # entries up to which a step costs little, however much of it is padding


class Path(NamedTuple):
    order: Array
    plain: bool  # the variables are in order and of one size, so nothing needs rearranging
    tables: Array
    table_of: Array


def _all_neighbours(scopes: list[Array]) -> bool:
    return all((abs(first - second) == 1).all() for first, second in scopes)


def _find(graph: Discrete) -> Path | None:
    """All the variables in one line. A flat table joins those that no factor does."""
    n, width = len(graph.sizes), int(graph.sizes.max())
    if graph.functions or any(len(batch.variables) != 2 for batch in graph.tables):
        return None
    largest = max([SMALL_TABLE, *(batch.logs[0].size for batch in graph.tables)])
    if n * width > MOST_PADDING * graph.start[-1] or width**2 > MOST_PADDING * largest:
        return None
    if (n_factors := sum(batch.variables.shape[1] for batch in graph.tables)) >= n:
        return None
    scopes, order = [batch.variables for batch in graph.tables], np.arange(n)
    in_order = _all_neighbours(scopes)
    if not in_order:
        if np.bincount(np.hstack(scopes).ravel()).max() > 2:
            return None
        order = narrow_order(adjacency(scopes, n))
        place = np.argsort(order)
        if not _all_neighbours(scopes := [place[scope] for scope in scopes]):
            return None

    stack, table_of = [np.zeros((1, width, width))], np.zeros(n - 1, np.uint32)
    n_stacked = 1
    for (first, second), (_, logs) in zip(scopes, graph.tables, strict=True):
        # A spare value has weight zero of its own, so it may copy the tables of the last real one.
        logs = np.pad(logs, [(0, 0), *((0, width - size) for size in logs.shape[1:])], mode="edge")
        for before, after, tables in (first, second, logs), (second, first, logs.mT):
            if (chosen := before < after).any():
                stack.append(tables[chosen] if len(logs) > 1 else tables)
                table_of[before[chosen]] = n_stacked + np.arange(len(stack[-1]))
                n_stacked += len(stack[-1])
    if np.count_nonzero(table_of) < n_factors:  # two factors share a link
        return None
    tables = np.ascontiguousarray(np.concatenate(stack))
    return Path(order, in_order and n * width == graph.start[-1], tables, table_of)


class ChainEngine:
    """Its methods give None unless the graph is a chain that fits in memory."""

    def __init__(self, graph: Discrete) -> None:
        n, width = len(graph.sizes), int(graph.sizes.max())
        n_tables = sum(len(batch.logs) for batch in graph.tables)
        self._graph, self._bytes = graph, 8 * (5 * n * width + 4 * n_tables * width**2 + 6 * n)

    @cached_property
    def _path(self) -> Path | None:
        return _find(self._graph)

    def _chain(self, path: Path, unary: Array) -> Chain:
        graph, width = self._graph, path.tables.shape[1]
        rows = unary.reshape(-1, width) if path.plain else graph.padded(unary, path.order, width)
        return Chain(np.zeros(width), rows[None], path.tables, path.table_of)

    def solve(
        self, backend: Backend, unary: Array, strategy: Strategy, maximise: bool
    ) -> Answer | None:
        if self._bytes > strategy.room or (path := self._path) is None:
            return None
        engine = backend.best_path if maximise else backend.smooth
        found, log_scales = (np.asarray(part)[0] for part in engine(self._chain(path, unary)))
        if not path.plain:
            found = found[np.argsort(path.order)]
            found = found if maximise else self._graph.unpadded(found, np.arange(len(found)))
        values = np.require(found.ravel(), requirements="W")
        return Answer(values, total_log(log_scales, path.order), "chain")

    def joints(
        self, backend: Backend, unary: Array, strategy: Strategy, pairs: Array
    ) -> Array | None:
        """For pairs (2, F) that are all neighbours."""
        if self._bytes > strategy.room or (path := self._path) is None:
            return None
        first, second = places = np.argsort(path.order)[pairs]
        if not _all_neighbours([places]):
            return None
        n_entries = len(path.order) * path.tables[0].size
        strategy.require("The joints along this chain", BYTES_PER_JOINT_ENTRY * n_entries)
        chain = self._chain(path, unary)
        joint = np.asarray(neighbours(backend, chain, backend.smooth(chain)[0]))[0]
        joint = joint[np.minimum(first, second)]
        return np.where((first < second)[:, None, None], joint, joint.mT)
