"""Noticing that a graph is one or more chains, and running forward-backward on it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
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


def _find(graph: Discrete) -> Path | None:
    """All the variables in one line. A flat table joins those that no factor does."""
    n, width = len(graph.sizes), int(graph.sizes.max())
    if graph.functions or any(len(batch.variables) != 2 for batch in graph.tables):
        return None
    largest = max([SMALL_TABLE, *(batch.logs[0].size for batch in graph.tables)])
    if n * width > MOST_PADDING * graph.start[-1] or width**2 > MOST_PADDING * largest:
        return None
    if sum(batch.variables.shape[1] for batch in graph.tables) >= n:
        return None
    pairs = np.hstack([np.zeros((2, 0), int), *(batch.variables for batch in graph.tables)])
    order = np.arange(n)
    plain = bool((np.abs(pairs[0] - pairs[1]) == 1).all())
    if not plain:
        if np.bincount(pairs.ravel()).max() > 2:
            return None
        order = narrow_order(adjacency([pairs], n))
        pairs = np.argsort(order)[pairs]
        if (np.abs(pairs[0] - pairs[1]) != 1).any():
            return None
    link, backwards = pairs.min(axis=0), pairs[0] > pairs[1]
    if np.bincount(link).max(initial=0) > 1:
        return None

    stack, table_of, done = [np.zeros((1, width, width))], np.zeros(n - 1, np.uint32), 0
    first = 1  # where the next tables lie in the stack
    for variables, logs in graph.tables:
        own = slice(done, done + variables.shape[1])
        done = own.stop
        # A spare value has weight zero of its own, so it may copy the tables of the last real one.
        logs = np.pad(logs, [(0, 0), *((0, width - size) for size in logs.shape[1:])], mode="edge")
        for flipped in (False, True):
            if not (chosen := backwards[own] == flipped).any():
                continue
            table_of[link[own][chosen]] = first + (np.arange(chosen.sum()) if len(logs) > 1 else 0)
            tables = logs[chosen] if len(logs) > 1 else logs
            stack.append(tables.mT if flipped else tables)
            first += len(tables)
    tables = np.ascontiguousarray(np.concatenate(stack))
    return Path(order, plain and n * width == graph.start[-1], tables, as_index(table_of))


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
        first, second = np.argsort(path.order)[pairs]
        if (np.abs(first - second) != 1).any():
            return None
        n_entries = len(path.order) * path.tables[0].size
        strategy.require("The joints along this chain", BYTES_PER_JOINT_ENTRY * n_entries)
        chain = self._chain(path, unary)
        joint = np.asarray(neighbours(backend, chain, backend.smooth(chain)[0]))[0]
        joint = joint[np.minimum(first, second)]
        return np.where((first < second)[:, None, None], joint, joint.mT)
