"""The start of a written file, where a parent must be seen and no sensor has a reading yet."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dfg.io.pomdpx.columns import Columns
from dfg.io.pomdpx.elements import Element
from dfg.io.pomdpx.paths import DiagramPaths, Line, Tokens, number
from dfg.io.pomdpx.tables import TableWriter
from dfg.model.factored.compiled import Compiled
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.protocol.factored import LEAF


class StartTables:
    """A first reading that tells something becomes a seen variable. Variables whose starts
    depend on hidden ones share a joint table with them.

    Attributes:
        readings: the slots of each such variable, before and after the action.
    """

    def __init__(self, compiled: Compiled, columns: Columns) -> None:
        scope, n = compiled.scope, len(compiled.sizes)
        self._columns, self._seen = columns, scope.seen
        self._known: dict[int, int] = {}  # the values that are certain
        self._starts: dict[int, Diagram] = {}  # each after those that it reads
        for v in compiled.start_order:
            start = self._starts[v] = self._settled(compiled.starts[v].on_next_state(-n), 0)
            entries = start.entries(root := start.roots[0])
            if start.slot[root] == LEAF and len(values := start.target[entries]) == 1:
                self._known[v] = int(values[0])
        self.readings = []
        for name, outcomes, sensor in zip(
            scope.sensors, scope.outcomes, compiled.sensors, strict=True
        ):
            reading = self._settled(sensor, -1)
            if reading.slot[reading.roots[0]] != LEAF:
                self.readings.append(slots := columns.add_seen(f"first {name}", outcomes))
                self._starts[slots[0]] = reading

    def _settled(self, diagram: Diagram, root: int) -> Diagram:
        """One root's function, which no longer reads what is certain."""
        paths, builder, made = DiagramPaths(diagram), DiagramBuilder(), dict[int, int]()
        for node, children in paths.reachable([paths.roots[root]], self._known).items():
            if children:
                made[node] = builder.branch(int(diagram.slot[node]), [made[c] for c in children])
            else:
                made[node] = builder.leaf(paths.row(node).items())
        return builder.finished([made[paths.roots[root]]])

    def tables(self, writer: TableWriter) -> list[Element]:
        tables = []
        for group in sorted(self._groups()):
            if len(group) > 1:
                lines = self._joint(group)
            else:
                own = group[0], len(self._columns[group[0]].values)
                paths = DiagramPaths(self._starts[group[0]], own)
                lines = paths.lines(paths.roots)
            tables.append(writer.probabilities(group, lines, always=()))
        return tables

    def _groups(self) -> list[list[int]]:
        """A link to a hidden parent counts both ways, so a circle of links needs one table."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        links = [(parent, v) for v, start in self._starts.items() for parent in start.reads()]
        links += [(v, parent) for parent, v in links if not self._seen[parent]]
        size = max(self._starts) + 1
        ends = np.array(links, np.int32).reshape(-1, 2).T
        graph = csr_array((np.ones(len(links)), tuple(ends)), (size, size))
        _, group_of = connected_components(graph, connection="strong")
        groups = defaultdict(list)
        for v in self._starts:
            groups[group_of[v]].append(v)
        return [*groups.values()]

    def _joint(self, group: list[int]) -> Iterator[Line]:
        """An entry for each joint value that is possible."""
        starts = [DiagramPaths(self._starts[v]) for v in group]
        waiting: list[tuple[int, Tokens, float]] = [(0, {}, 1.0)]
        while waiting:
            place, tokens, chance = waiting.pop()
            if place == len(group):
                yield Line(tokens, number(chance))
                continue
            start = starts[place]
            waiting += [
                (place + 1, path | {group[place]: value}, chance * p)
                for path, leaf in start.leaves(start.roots[0], tokens)
                for value, p in start.row(leaf).items()
            ][::-1]
