"""Choosing an engine for each part of a graph, and putting their answers together."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.errors import GraphError, InvalidInputError, ZeroEvidenceError
from dfg.graph.engines import automata, chains, gaussian, junction, loopy
from dfg.graph.engines.answer import Answer, Impossible, Strategy
from dfg.graph.engines.discrete import Discrete
from dfg.graph.language.expressions import View
from dfg.graph.language.statements import StatedFactors
from dfg.graph.limits import MAX_MEMORY
from dfg.graph.result import Assignment, Result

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
    return Strategy(
        method,
        None if iterations is None else checks.count("iterations", iterations, 1, 10**8),
        None if damping is None else checks.positive("damping", damping, 1),
        tolerance if tolerance in (None, 0) else checks.positive("tolerance", tolerance, 1),
        MAX_MEMORY if max_memory is None else checks.positive("max_memory", max_memory, 2**50),
    )


class PreparedGraph:
    """A complete graph, with what its engines have worked out about its structure."""

    def __init__(self, factors: StatedFactors) -> None:
        factors.check_complete()
        self.factors = factors

    @cached_property
    def discrete(self) -> Discrete:
        return Discrete(self.factors)

    @cached_property
    def _counters(self) -> tuple[list[automata.Automaton], Discrete]:
        return automata.split_off(self.discrete)

    def marginals(self, strategy: Strategy, evidence: list[tuple[View, Any]]) -> Result:
        unary = self._unary(evidence)
        discrete = self._discrete(strategy, unary, False)
        real = gaussian.solve(self.factors, strategy)
        joint = partial(_pair_marginals, self.discrete, unary, strategy, discrete.exact)
        return Result(self.factors, self.discrete.start, discrete, real, joint)

    def most_probable(self, strategy: Strategy, evidence: list[tuple[View, Any]]) -> Assignment:
        if self.factors.counts[True]:
            raise GraphError(
                "kind", "most_probable is for discrete graphs. Use infer for the means."
            )
        return Assignment(self.factors, self._discrete(strategy, self._unary(evidence), True))

    def _unary(self, evidence: list[tuple[View, Any]]) -> Array:
        read = partial(self.factors.read_observation, in_statement=False)
        return self.discrete.given([read(*item) for item in evidence])

    def _discrete(self, strategy: Strategy, unary: Array, maximise: bool) -> Answer:
        try:
            if self.discrete.log_constant == -np.inf:
                raise Impossible
            answer = self._solve(unary, strategy, maximise)
        except Impossible as error:
            where = "".join(
                f", as first shows at {self.factors.name_of(v, False)}" for v in error.args
            )
            raise ZeroEvidenceError(
                f"The factors and evidence have probability zero{where}, so there is no posterior. "
                "Check the evidence, and the zeros in the tables."
            ) from None
        return answer._replace(log_z=answer.log_z + self.discrete.log_constant)

    def _solve(self, unary: Any, strategy: Strategy, maximise: bool) -> Answer:
        backend, whole = active(), self.discrete
        if len(whole.sizes) == 0:
            return Answer(np.zeros(0, int if maximise else float), 0.0, "")
        if strategy.method == "loopy":
            return loopy.solve(backend, whole, unary, strategy, maximise)
        counters, rest = self._counters
        counted = [
            automata.solve(backend, whole, unary, each, strategy, maximise) for each in counters
        ]
        if counted:
            # The other engines see a counter's variables as fixed at 0, with weight 1.
            places = whole.places(np.concatenate([c.variables for c in counters]))
            unary = unary.copy()
            unary[places] = np.where(np.isin(places, whole.start), 0.0, -np.inf)
        answer = chains.solve(backend, rest, unary, strategy, maximise)
        answer = answer or junction.solve(backend, rest, unary, strategy, maximise)
        answer = answer or loopy.solve(backend, rest, unary, strategy, maximise)
        for counter, part in zip(counters, counted, strict=True):
            places = counter.variables if maximise else whole.places(counter.variables)
            answer.values[places] = part.values
        return answer._replace(log_z=answer.log_z + sum(part.log_z for part in counted))


def _pair_marginals(
    graph: Discrete, unary: Array, strategy: Strategy, exact: bool, pairs: Array
) -> Array:
    """The joints (F, values, values) of pairs (2, F), as exact as the marginals were."""
    backend, (rows, columns) = active(), graph.sizes[pairs].max(axis=1)
    if not exact:
        strategy.require("These joints", 40.0 * pairs.shape[1] * max(rows, columns) ** 2)
        return loopy.pair_marginals(backend, graph, unary, strategy, pairs)[:, :rows, :columns]
    if (joint := chains.pair_marginals(backend, graph, unary, strategy, pairs)) is not None:
        return joint[:, :rows, :columns]
    strategy.require("These joints", 40.0 * pairs.shape[1] * rows * columns)
    larger = graph.with_pairs(pairs, (rows, columns))
    padded = np.pad(unary, (0, larger.start[-1] - len(unary)))
    answer = junction.solve(backend, larger, padded, strategy._replace(method="exact"), False)
    assert answer is not None
    return answer.values[len(unary) :].reshape(-1, rows, columns)
