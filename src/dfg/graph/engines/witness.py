"""Finding one assignment of positive weight.

Messages can settle on a graph that has none, such as an odd ring whose neighbours must differ.
Most graphs yield to a guess. The rest go to CryptoMiniSat, which also solves parity checks.
"""

from collections.abc import Iterator

import numpy as np

from dfg.core import Array
from dfg.errors import GraphError
from dfg.graph.engines import ordering, sat
from dfg.graph.engines.answer import Impossible
from dfg.graph.engines.clauses import Formula
from dfg.graph.engines.discrete import Discrete
from dfg.graph.language.statements import Tables

SECONDS = 10.0  # of CPU time for the whole graph; a repair gets a tenth
MOST_LITERALS = 30_000_000  # the solver takes up to about 100 bytes for each
REPAIR_RADII = (0, 1, 3, 7)  # how far from its zeros a guess is reopened, before all of it is
LARGE = 10_000  # variables, below which a repair is no quicker than solving the whole


class WitnessFinder:
    """A search among the factors that have zeros.

    Args:
        allowed: flat, the values that unary factors and evidence leave; some for each variable.
        effort: a multiple of the usual budget.
    """

    def __init__(self, graph: Discrete, allowed: Array, effort: float) -> None:
        self._graph, self._allowed, self._effort = graph, allowed, effort
        self._hard = [batch for batch in graph.as_tables if batch.logs.min() == -np.inf]
        self.is_needed = bool(self._hard)

    def check_possible(self, likeliest: Array) -> None:
        """Raise `Impossible` if there is no such assignment, and an error if none is found."""
        if self._possible_guess(likeliest) is not None:
            return
        if len(likeliest) < LARGE or self._repair(likeliest) is None:
            self._any(likeliest)

    def possible_near(self, guess: Array) -> Array:
        """The guess if it is possible; otherwise one that is, and near it if that is easy."""
        if self._is_possible(guess):
            return guess
        repaired = self._repair(guess)
        return self._any(guess) if repaired is None else repaired

    def _repair(self, guess: Array) -> Array | None:
        """Change only the variables near the zeros that the guess meets."""
        near = np.zeros(len(guess), bool)
        for batch in self._hard:
            near[batch.variables[:, batch.logs_at(guess) == -np.inf]] = True
        for radius in range(max(REPAIR_RADII) + 1):
            if near.mean() > 0.5:  # no quicker than solving the whole
                break
            if radius in REPAIR_RADII:
                verdict, found = self._solve(guess, near, SECONDS / 10)
                if verdict == sat.SATISFIABLE:
                    return found
            near = self._members(self._touching(near))
        return None

    def _any(self, guess: Array) -> Array:
        verdict, found = self._solve(guess, np.ones(len(guess), bool), SECONDS * self._effort)
        if verdict == sat.SATISFIABLE:
            return found
        if verdict == sat.UNSATISFIABLE:
            raise Impossible
        if (plain := self._possible_guess(guess)) is not None:
            return plain
        raise GraphError(
            "undecided",
            "The zeros in the tables may leave nothing possible: a search found no assignment of "
            "positive weight within its budget, nor proved that there is none. Loopy inference "
            "would mean nothing without one. Raise iterations to search for longer, or give the "
            "zeros a small weight.",
        )

    def _possible_guess(self, likeliest: Array) -> Array | None:
        return next(filter(self._is_possible, self._guesses(likeliest)), None)

    def _is_possible(self, values: Array) -> bool:
        return all(batch.logs_at(values).min() > -np.inf for batch in self._hard)

    def _guesses(self, likeliest: Array) -> Iterator[Array]:
        """Cheapest first: the likeliest values, the lowest, the highest, and those two by turns."""
        yield likeliest
        yield (lowest := self._graph.lowest(self._allowed))
        start, places = self._graph.start, np.flatnonzero(self._allowed)
        yield (highest := places[np.searchsorted(places, start[1:]) - 1] - start[:-1])
        pairs = [batch.variables for batch in self._hard if len(batch.variables) == 2]
        if pairs:
            yield np.where(ordering.sides(np.hstack(pairs), len(lowest)), lowest, highest)

    def _touching(self, chosen: Array) -> list[Tables]:
        batches = (batch.some(chosen[batch.variables].any(axis=0)) for batch in self._hard)
        return [batch for batch in batches if batch.variables.size]

    def _members(self, batches: list[Tables]) -> Array:
        members = np.zeros(len(self._graph.sizes), bool)
        for batch in batches:
            members[batch.variables] = True
        return members

    def _solve(self, guess: Array, free: Array, seconds: float) -> tuple[int, Array]:
        """The solver's verdict on changing the free variables, and the guess with its changes."""
        graph, batches = self._graph, self._touching(free)
        variables = np.flatnonzero(self._members(batches))
        allowed = self._allowed & np.repeat(free, graph.sizes)
        allowed[graph.start[:-1] + guess] = True
        formula, found = Formula(graph, variables, guess), guess.copy()
        written = formula.written(allowed, batches, MOST_LITERALS * self._effort)
        verdict, booleans = sat.solve(*written, seconds) if written else (sat.UNKNOWN, b"")
        if verdict == sat.SATISFIABLE:
            found[variables] = formula.values(booleans)
        return verdict, found
