"""Choosing an engine for each part of a graph, and putting their answers together."""

from functools import cached_property
from typing import Any

import numpy as np

from dfg import checks
from dfg.backend import active
from dfg.errors import GraphError, InvalidInputError, ZeroEvidenceError
from dfg.graph import automata, chains, gaussian, junction, loopy
from dfg.graph.discrete import Discrete
from dfg.graph.expressions import View
from dfg.graph.result import Assignment, Result
from dfg.graph.solution import Impossible, Solution, Strategy
from dfg.graph.statements import Factors

METHODS = ("auto", "exact", "loopy")
MAX_MEMORY = 4 * 2**30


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


class Prepared:
    """A complete graph, with what its engines have worked out about its structure."""

    def __init__(self, factors: Factors) -> None:
        factors.check_complete()
        self.factors = factors

    @cached_property
    def discrete(self) -> Discrete:
        return Discrete(self.factors)

    @cached_property
    def _counters(self) -> tuple[list[automata.Automaton], Discrete]:
        return automata.split_off(self.discrete)

    def marginals(self, strategy: Strategy, evidence: list[tuple[View, Any]]) -> Result:
        parts = self._discrete(strategy, evidence, False), gaussian.solve(self.factors, strategy)
        return Result(self.factors, self.discrete.start, *parts)

    def most_probable(self, strategy: Strategy, evidence: list[tuple[View, Any]]) -> Assignment:
        if self.factors.counts[True]:
            raise GraphError(
                "kind", "most_probable is for discrete graphs. Use infer for the means."
            )
        return Assignment(self.factors, self._discrete(strategy, evidence, True))

    def _discrete(
        self, strategy: Strategy, evidence: list[tuple[View, Any]], maximise: bool
    ) -> Solution:
        observed = [self.factors.read_observation(*item) for item in evidence]
        try:
            if self.discrete.log_constant == -np.inf:
                raise Impossible
            solution = self._solve(self.discrete.given(observed), strategy, maximise)
        except Impossible as error:
            where = "".join(
                f", as first shows at {self.factors.name_of(v, False)}" for v in error.args
            )
            raise ZeroEvidenceError(
                f"The factors and evidence have probability zero{where}, so there is no posterior. "
                "Check the evidence, and the zeros in the tables."
            ) from None
        return solution._replace(log_z=solution.log_z + self.discrete.log_constant)

    def _solve(self, unary: Any, strategy: Strategy, maximise: bool) -> Solution:
        backend, whole = active(), self.discrete
        if len(whole.sizes) == 0:
            return Solution(np.zeros(0, int if maximise else float), 0.0, "")
        if strategy.method == "loopy":
            return loopy.solve(backend, whole, unary, strategy, maximise)
        counters, rest = self._counters
        counted = [automata.solve(backend, whole, unary, each, maximise) for each in counters]
        if counted:
            # The other engines see a counter's variables as fixed at 0, with weight 1.
            unary, places = (
                unary.copy(),
                whole.places(np.concatenate([c.variables for c in counters])),
            )
            unary[places] = np.where(np.isin(places, whole.start), 0.0, -np.inf)
        solution = chains.solve(backend, rest, unary, maximise)
        solution = solution or junction.solve(backend, rest, unary, strategy, maximise)
        solution = solution or loopy.solve(backend, rest, unary, strategy, maximise)
        for counter, part in zip(counters, counted, strict=True):
            solution.values[counter.variables if maximise else whole.places(counter.variables)] = (
                part.values
            )
        return solution._replace(log_z=solution.log_z + sum(part.log_z for part in counted))
