"""Making a circuit by following many cases through a model's functions at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import as_index, distinct
from dfg.model.circuits.pieces import Piece
from dfg.model.factored.tables import ACTION
from dfg.protocol.circuits import ONE, Circuit

MANY = 2000  # cases, past which equal ones are worth a node of their own


class Strands(NamedTuple):
    """Links that have a source but as yet no target, and the case that each stands for."""

    source: Array
    weight: Array
    parameter: Array
    gate: Array
    columns: dict[int, Array]

    @classmethod
    def at(cls, nodes: Array, columns: dict[int, Array]) -> "Strands":
        ones = np.full(len(nodes), ONE)
        return cls(nodes, np.ones(len(nodes)), ones, ones, columns)

    def picked(self, index: Array) -> "Strands":
        columns = {slot: values[index] for slot, values in self.columns.items()}
        return Strands._make((*(own[index] for own in self[:-1]), columns))

    def keeping(self, slots: Iterable[int]) -> "Strands":
        kept = {ACTION, *slots}
        return self._replace(columns={s: own for s, own in self.columns.items() if s in kept})

    def beside(self, other: "Strands") -> "Strands":
        columns = {slot: np.r_[own, other.columns[slot]] for slot, own in self.columns.items()}
        return Strands._make(
            (*map(np.concatenate, zip(self[:-1], other[:-1], strict=True)), columns)
        )

    def through(self, piece: Piece) -> tuple["Strands", Array]:
        """One for each entry of a function, and its value. Only one side may have parameters."""
        limits.CIRCUIT_LINKS.check(len(self.source))
        case, value, weight, parameter = piece.entries(self.columns)
        limits.CIRCUIT_LINKS.check(len(case))
        own = self.picked(case)
        return own._replace(weight=own.weight * weight, parameter=own.parameter + parameter), value


class CircuitBuilder:
    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        limits.CIRCUIT_LINKS.check(n_inputs + n_outputs)
        self._n_nodes, self._n_outputs = n_inputs, n_outputs
        self._links: list[tuple[Array, ...]] = [(np.zeros(0, np.int64),) * 5]

    def _link(self, cases: Strands, target: Array) -> None:
        self._links.append((*cases[:-1], np.broadcast_to(target, cases.source.shape)))
        limits.CIRCUIT_LINKS.check(sum(len(own[0]) for own in self._links))

    def ready(self, cases: Strands) -> Strands:
        """The same, but free to take a parameter and a gate."""
        is_taken = (cases.parameter != ONE).any() or (cases.gate != ONE).any()
        if not is_taken and len(cases.source) <= MANY:
            return cases
        values, place = distinct(np.stack([*cases.columns.values()], axis=1).astype(np.int32))
        if not is_taken and len(values) == len(place):
            return cases
        nodes, self._n_nodes = self._n_nodes + np.arange(len(values)), self._n_nodes + len(values)
        self._link(cases, nodes[place])
        return Strands.at(nodes, dict(zip(cases.columns, values.T.astype(np.int64), strict=True)))

    def emit(self, cases: Strands, output: Array) -> None:
        self._link(cases, -1 - np.asarray(output, np.int64))

    def finished(self) -> Circuit:
        source, weight, parameter, gate, target = map(
            np.concatenate, zip(*self._links, strict=True)
        )
        (kept,) = weight.nonzero()
        order = kept[source[kept].argsort(kind="stable")]
        target = np.where(target < 0, self._n_nodes - 1 - target, target)[order]
        start = source[order].searchsorted(np.arange(self._n_nodes + 1))
        lists = weight[order].astype(np.float64), as_index(parameter[order]), as_index(gate[order])
        return Circuit(as_index(start), as_index(target), *lists, self._n_outputs)
