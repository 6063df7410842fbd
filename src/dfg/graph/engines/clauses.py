"""The zeros of a discrete graph, as a formula for a SAT solver.

A clause lists literals of which one must hold: k for "Boolean k is true", and -k for false. Many
clauses lie end to end in one array, each closed by a 0.
"""

from collections.abc import Iterator

import numpy as np

from dfg.core import Array
from dfg.graph.engines.discrete import Discrete
from dfg.graph.language.statements import Tables

CHUNK = 2**20  # table entries that are written out at once


class Formula:
    """For some variables, a literal for each of their values.

    Two values share one Boolean, so that parity stays visible. With every Boolean false, which
    the solver tries first, the variables have the values of `guess`.
    """

    def __init__(self, graph: Discrete, variables: Array, guess: Array) -> None:
        self._graph, self._variables = graph, variables
        self._places, sizes = graph.places(variables), graph.sizes[variables]
        self._literal = np.zeros(graph.start[-1], np.int32)
        self._literal[self._places] = np.arange(1, len(self._places) + 1)
        self._literal[graph.start[variables] + guess[variables]] *= -1
        twos = graph.start[variables[sizes == 2]]
        self._literal[twos + 1] = -self._literal[twos]
        self._n_booleans, self._exclusive = len(self._places), graph.sizes == 2

    def written(
        self, allowed: Array, batches: list[Tables], most_literals: float
    ) -> tuple[bytes, bytes] | None:
        """The clauses and the parities, unless they are too long."""
        clauses, parities = [*self._domains(allowed)], []
        room = most_literals - sum(map(len, clauses))
        for batch in batches:
            if (checks := self._parities(batch)) is not None:
                parities.append(checks)
                continue
            for part in self._constraints(batch):
                clauses.append(part)
                if (room := room - len(part)) < 0:
                    return None
        return b"".join(clauses), b"".join(parities)

    def _domains(self, allowed: Array) -> Iterator[Array]:
        """Each variable has a value, and none that is not `allowed`."""
        ends = np.cumsum(self._graph.sizes[self._variables])
        yield np.insert(self._literal[self._places], ends, 0)
        yield _closed([-self._literal[self._places[~allowed[self._places]]]])

    def _parities(self, tables: Tables) -> Array | None:
        """If the batch is parity checks: for each, literals of which an odd number must hold."""
        variables, logs = tables
        if len(variables) < 3 or set(logs.shape[1:]) != {2}:
            return None
        possible = logs.reshape(len(logs), -1) > -np.inf
        wants_odd = ~possible[:, :1]
        if (possible != (np.bitwise_count(np.arange(possible.shape[1])) % 2 == wants_odd)).any():
            return None
        ones = self._literal[self._graph.start[variables] + 1]
        ones[0] *= np.where(wants_odd[:, 0], 1, -1)
        return _closed(list(ones))

    def _constraints(self, tables: Tables) -> Iterator[Array]:
        """No factor meets a zero. Lists the zeros or, if that is shorter, the rest of each row."""
        variables, logs = tables
        zeros = logs == -np.inf
        by_row = zeros.sum() * len(variables) > (~zeros).sum() + zeros[..., 0].size * len(variables)
        if by_row:
            yield from self._at_most_one_value(variables[-1])
        step = max(1, CHUNK // zeros[0].size)
        for first in range(0, variables.shape[1], step):
            starts = self._graph.start[variables[:, first : first + step]]
            own = zeros[first : first + step] if len(zeros) > 1 else zeros
            own = np.broadcast_to(own, (starts.shape[1], *zeros.shape[1:]))
            yield self._rows(starts, own) if by_row else _closed(self._not_all(starts, own)[1])

    def _not_all(self, starts: Array, entries: Array) -> tuple[Array, list[Array]]:
        """For each true entry: its factor, and the literals that rule out its values."""
        factor, *values = np.nonzero(entries)
        return factor, [-self._literal[s[factor] + v] for s, v in zip(starts, values, strict=True)]

    def _rows(self, starts: Array, zeros: Array) -> Array:
        """The other variables leave a row, or the last takes a value that is possible in it."""
        rows = zeros.any(axis=-1)
        factor, others = self._not_all(starts[:-1], rows)
        last = self._literal[starts[-1, factor, None] + np.arange(zeros.shape[-1])]
        padded = np.column_stack([*others, last, np.zeros(len(last), np.int32)])
        return padded[np.pad(~zeros[rows], ((0, 0), (len(others), 1)), constant_values=True)]

    def _at_most_one_value(self, variables: Array) -> Iterator[Array]:
        """By a further Boolean for each value: this one or a lower one is taken."""
        variables = np.unique(variables[~self._exclusive[variables]])
        self._exclusive[variables] = True
        if len(variables):
            taken = self._literal[self._graph.places(variables)].reshape(len(variables), -1)
            reached = self._n_booleans + 1 + np.arange(taken.size).reshape(taken.shape)
            self._n_booleans += taken.size
            yield _closed([-taken, reached])
            yield _closed([-reached[:, :-1], reached[:, 1:]])
            yield _closed([-reached[:, :-1], -taken[:, 1:]])

    def values(self, booleans: bytes) -> Array:
        """The variables' values in a solution. Where several hold, any of them will do."""
        literals, sizes = self._literal[self._places], self._graph.sizes[self._variables]
        holding = np.flatnonzero(np.frombuffer(booleans, bool)[np.abs(literals)] == (literals > 0))
        firsts = np.cumsum(sizes) - sizes
        return holding[np.searchsorted(holding, firsts)] - firsts


def _closed(columns: list[Array]) -> Array:
    """One clause for each entry of the columns."""
    return np.stack([*columns, np.zeros_like(columns[0])], axis=-1, dtype=np.int32).ravel()
