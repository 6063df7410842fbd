"""Finding one assignment of positive weight.

Messages can settle on a graph that has none, such as an odd ring whose neighbours must differ.
Most graphs yield to a guess. The rest go to CryptoMiniSat, which also solves parity checks.
"""

from collections.abc import Iterator

import numpy as np

from dfg.errors import GraphError
from dfg.graph import ordering
from dfg.graph.clauses import Formula
from dfg.graph.discrete import Discrete, some
from dfg.graph.solution import Impossible
from dfg.graph.statements import Tables
from dfg.records import Array

# The solver cannot be interrupted, so it runs in rounds, each until the first of these limits.
ROUND = {"time_limit": 1.0, "confl_limit": 50_000}
ROUNDS = 10
MOST_LITERALS = 30_000_000  # the solver takes up to about 100 bytes for each
REPAIR_RADII = (0, 1, 3, 7)  # how far from its zeros a guess is reopened, before all of it is


class Search:
    """Args:
    allowed: flat, the values that the unary factors and evidence leave; some for each variable.
    effort: a multiple of the usual budget.
    """

    def __init__(self, graph: Discrete, allowed: Array, effort: float) -> None:
        self._graph, self._allowed, self._rounds = graph, allowed, round(ROUNDS * effort)
        self._hard = [batch for batch in graph.as_tables if batch.logs.min() == -np.inf]
        self.is_needed = bool(self._hard)

    def check_possible(self, likeliest: Array) -> None:
        """Raise `Impossible` if there is no such assignment, and an error if none is found."""
        if not any(self._is_possible(guess) for guess in self._guesses(likeliest)):
            self.repaired(likeliest)

    def repaired(self, guess: Array) -> Array:
        """The guess if it is possible; otherwise one that is, and near it if that is easy."""
        if self._is_possible(guess):
            return guess
        near = np.zeros(len(guess), bool)
        for batch in self._hard:
            near[batch.variables[:, batch.logs_at(guess) == -np.inf]] = True
        for radius in range(max(REPAIR_RADII) + 1):
            if near.mean() > 0.5:
                break
            if radius in REPAIR_RADII and (found := self._solve(guess, near, 1)[1]) is not None:
                return found
            near = self._members(self._touching(near))
        everything = np.ones(len(guess), bool)
        is_possible, found = self._solve(guess, everything, self._rounds)
        if found is not None:
            return found
        if is_possible is False:
            raise Impossible
        for plain in self._guesses(guess):
            if self._is_possible(plain):
                return plain
        raise GraphError(
            "undecided",
            "The zeros in the tables may leave nothing possible: a search found no assignment of "
            "positive weight within its budget, nor proved that there is none. Loopy inference "
            "would mean nothing without one. Raise iterations to search for longer, or give the "
            "zeros a small weight.",
        )

    def _is_possible(self, values: Array) -> bool:
        return all(batch.logs_at(values).min() > -np.inf for batch in self._hard)

    def _guesses(self, likeliest: Array) -> Iterator[Array]:
        """Cheapest first: the likeliest values, the lowest, the highest, and those two by turns."""
        yield likeliest
        start, places = self._graph.start, np.flatnonzero(self._allowed)
        bounds = np.searchsorted(places, start)
        yield (lowest := places[bounds[:-1]] - start[:-1])
        yield (highest := places[bounds[1:] - 1] - start[:-1])
        pairs = [batch.variables for batch in self._hard if len(batch.variables) == 2]
        if pairs:
            yield np.where(ordering.sides(np.hstack(pairs), len(lowest)), lowest, highest)

    def _touching(self, chosen: Array) -> list[Tables]:
        batches = (some(batch, chosen[batch.variables].any(axis=0)) for batch in self._hard)
        return [batch for batch in batches if batch.variables.size]

    def _members(self, batches: list[Tables]) -> Array:
        members = np.zeros(len(self._graph.sizes), bool)
        for batch in batches:
            members[batch.variables] = True
        return members

    def _solve(self, guess: Array, free: Array, rounds: int) -> tuple[bool | None, Array | None]:
        """Whether changing the free variables can do, or None if unknown; and the values."""
        from pycryptosat import Solver

        graph, batches = self._graph, self._touching(free)
        variables = np.flatnonzero(self._members(batches))
        allowed = self._allowed & np.repeat(free, graph.sizes)
        allowed[graph.start[:-1] + guess] = True
        formula = Formula(graph, variables, guess)
        solver = Solver(options={"polar": "false"})  # so that it starts from the guess

        def parts() -> Iterator[Array]:
            yield from formula.domains(allowed)
            for batch in batches:
                if (parities := formula.parities(batch)) is None:
                    yield from formula.constraints(batch)
                for booleans, odd in parities or ():
                    solver.add_xor_clause(booleans, odd)

        room = MOST_LITERALS * max(1, rounds // ROUNDS)
        for clauses in parts():
            if (room := room - len(clauses)) < 0:
                return None, None
            solver.add_clauses(clauses)
        for _ in range(rounds):
            is_possible, booleans = solver.solve(**ROUND)
            if is_possible:
                found = guess.copy()
                found[variables] = formula.values(booleans)
                return True, found
            if is_possible is False:
                return False, None
        return None, None
