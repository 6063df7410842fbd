"""Choosing an engine for each part of a discrete graph, and putting their answers together."""

from functools import cached_property
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks, limits
from dfg.errors import InvalidInputError, ZeroEvidenceError
from dfg.graph.engines import automata, loopy
from dfg.graph.engines.answer import BYTES_PER_JOINT_ENTRY, Answer, Impossible, Strategy
from dfg.graph.engines.chains import ChainEngine
from dfg.graph.engines.discrete import Discrete
from dfg.graph.engines.junction import JunctionEngine
from dfg.graph.language.expressions import View
from dfg.graph.language.statements import StatedFactors

METHODS = ("auto", "exact", "loopy")


def read_strategy(
    method: str = "auto",
    iterations: int | None = None,
    damping: float | None = None,
    tolerance: float | None = None,
    max_memory: float | None = None,
) -> Strategy:
    if method not in METHODS:
        raise InvalidInputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    max_memory = limits.ENGINE_BYTES.most if max_memory is None else max_memory
    return Strategy(
        method,
        None if iterations is None else checks.count("iterations", iterations, 1, 10**8),
        None if damping is None else checks.positive("damping", damping, 1),
        tolerance if tolerance in (None, 0) else checks.positive("tolerance", tolerance, 1),
        checks.positive("max_memory", max_memory, 2**50),
    )


class PreparedGraph:
    """A complete graph, with what its engines have worked out about its structure."""

    def __init__(self, factors: StatedFactors) -> None:
        factors.check_complete()
        self.factors, self.discrete = factors, Discrete(factors)

    @cached_property
    def _split(self) -> tuple[list[automata.Automaton], Discrete]:
        """The counters, and the rest of the graph."""
        return automata.split_off(self.discrete)

    @cached_property
    def _chains(self) -> ChainEngine:
        return ChainEngine(self._split[1])

    @cached_property
    def _junction(self) -> JunctionEngine:
        return JunctionEngine(self._split[1])

    def unary(self, evidence: list[tuple[View, Any]]) -> Array:
        observed = [self.factors.read_observation(*item, kept=False) for item in evidence]
        return self.discrete.given(observed)

    def solve(self, unary: Array, strategy: Strategy, maximise: bool) -> Answer:
        factors = self.factors
        try:
            if factors.log_constant == -np.inf:
                raise Impossible
            answer = self._solve(unary, strategy, maximise)
        except Impossible as error:
            where = ""
            if error.args:
                where = f", as first shows at {factors.name_of(error.args[0], factors.discrete)}"
            raise ZeroEvidenceError(
                f"The factors and evidence have probability zero{where}, so there is no posterior. "
                "Check the evidence, and the zeros in the tables."
            ) from None
        return answer._replace(log_z=answer.log_z + factors.log_constant)

    def _solve(self, unary: Array, strategy: Strategy, maximise: bool) -> Answer:
        backend, whole = active(), self.discrete
        if len(whole.sizes) == 0:
            return Answer(np.zeros(0, int if maximise else float), 0.0, "")
        if strategy.method == "loopy":
            return loopy.solve(backend, whole, unary, strategy, maximise)
        counters, rest = self._split
        for counter in counters:
            strategy.require("A counter or run", automata.bytes_needed(whole, counter))
        counted = [automata.solve(backend, whole, unary, each, maximise) for each in counters]
        if counted:
            # The other engines see a counter's variables as fixed at 0, with weight 1.
            places = whole.places(np.concatenate([c.variables for c in counters]))
            unary = unary.copy()
            unary[places] = np.where(np.isin(places, whole.start), 0.0, -np.inf)
        answer = self._chains.solve(backend, unary, strategy, maximise)
        answer = answer or self._junction.solve(backend, unary, strategy, maximise)
        answer = answer or loopy.solve(backend, rest, unary, strategy, maximise)
        for counter, part in zip(counters, counted, strict=True):
            places = counter.variables if maximise else whole.places(counter.variables)
            answer.values[places] = part.values
        return answer._replace(log_z=answer.log_z + sum(part.log_z for part in counted))

    def joints(self, unary: Array, strategy: Strategy, exact: bool, pairs: Array) -> Array:
        """The joints (F, values, values) of pairs (2, F), as exact as the marginals were."""
        backend, graph = active(), self.discrete
        rows, columns = graph.sizes[pairs].max(axis=1)
        bytes_per_cell = BYTES_PER_JOINT_ENTRY * pairs.shape[1]
        if not exact:
            strategy.require("These joints", bytes_per_cell * max(rows, columns) ** 2)
            return loopy.joints(backend, graph, unary, strategy, pairs)[:, :rows, :columns]
        joint = None if graph.functions else self._chains.joints(backend, unary, strategy, pairs)
        if joint is not None:
            return joint[:, :rows, :columns]
        strategy.require("These joints", bytes_per_cell * rows * columns)
        larger = graph.with_pairs(pairs, (rows, columns))
        padded = np.pad(unary, (0, larger.start[-1] - len(unary)))
        exactly = strategy._replace(method="exact")
        answer = JunctionEngine(larger).solve(backend, padded, exactly, False)
        assert answer is not None
        return answer.values[len(unary) :].reshape(-1, rows, columns)
