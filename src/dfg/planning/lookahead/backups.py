"""One step of look-ahead from a batch of beliefs, against either bound."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index, entries_of
from dfg.planning.lookahead.bounds import Stage
from dfg.planning.lookahead.problem import FlatProblem
from dfg.planning.lookahead.scale import Scale
from dfg.planning.lookahead.vectors import PolicyNode
from dfg.protocol.lookahead import Branches, Process, Rows, SearchBackend

RARE = 1e-3  # where the sensors are cut short anyway, less likely outcomes share a branch

# Work is counted, not timed, so that a budget ends at the same place in every run. Its unit is one
# multiply-add of a belief with a vector, and these are the rough costs of the other operations.
CALL = 200_000  # of a primitive, with the NumPy around it
ENTRY = 15  # of a sparse table
POINT = 40  # of the upper bound, tried on one belief
NEW_VECTOR_SCANS = 8  # passes over the states, to make a vector and put it in place


def as_rows(table: Array) -> Rows:
    """Beliefs without their zeros."""
    places = np.flatnonzero(table > 0)
    start = np.searchsorted(places, np.arange(len(table) + 1) * table.shape[1])
    return Rows(start, places % table.shape[1], table.ravel()[places])


def masses(rows: Rows) -> Array:
    owner = np.repeat(np.arange(len(rows.start) - 1), np.diff(rows.start))
    return np.bincount(owner, rows.value, len(rows.start) - 1)


def _sparse_rows(matrix: Any) -> Rows:
    return Rows(matrix.indptr.astype(np.int64), as_index(matrix.indices), matrix.data)


def as_process(problem: FlatProblem) -> Process:
    from scipy.sparse import csr_array

    (n_actions, n_states), n_outcomes = problem.reward.shape, problem.observation.shape[1]
    sights = problem.observation.tocoo()
    action, state = np.divmod(sights.row, n_states)
    places = action.astype(np.int64) * n_outcomes + sights.col, state
    return Process(
        moves=_sparse_rows(problem.transition),
        sights=_sparse_rows(problem.observation),
        sources=_sparse_rows(csr_array((sights.data, places), (n_actions * n_outcomes, n_states))),
        reward=np.ascontiguousarray(problem.reward),
        discount=problem.discount,
        rare=0.0 if problem.complete else RARE,
    )


class Backups:
    """The primitives applied to one problem.

    Attributes:
        work: the operations so far, which depends on nothing but the calls made.
    """

    def __init__(self, backend: SearchBackend, problem: FlatProblem) -> None:
        self.backend, self.problem, self.work = backend, problem, 0.0
        self._process = backend.place(as_process(problem))
        self.scale = Scale.of([problem.reward, problem.final_reward])
        self.n_actions, self.n_states = problem.reward.shape
        self.n_outcomes = problem.observation.shape[1]
        n_seen = (problem.observation.sum(axis=1) > 0).sum()
        self._fan = problem.observation.nnz / max(1, n_seen)  # the outcomes that a state can show

    def branch(self, beliefs: Array) -> Branches:
        """For each belief, after every action in turn."""
        items, actions = np.divmod(np.arange(len(beliefs) * self.n_actions), self.n_actions)
        branches = self.backend.branch(self._process, beliefs, items, actions)
        reached = np.diff(branches.beliefs.start)[branches.outcome == self.n_outcomes].sum()
        n_scans = 3 * len(items) + len(branches.pair) * self._fan / self.n_outcomes
        # These entries are read in order, at a third of the usual cost.
        self.work += CALL + ENTRY * (reached * self._fan + n_scans * self.n_states) / 3
        return branches

    def lower(self, stage: Stage, beliefs: Rows) -> tuple[Array, Array]:
        n_terms = len(beliefs.value) + 2 * len(beliefs.start)  # each sum is zeroed, and compared
        self.work += CALL + n_terms * stage.lower.count
        return stage.lower.best(beliefs)

    def upper(self, stage: Stage, beliefs: Rows) -> Array:
        self.work += CALL + POINT * len(beliefs.start) * stage.upper.count
        return stage.upper.value(beliefs)

    def action_values(self, beliefs: Array, branches: Branches, later: Array) -> Array:
        """(N, A), from a value for each branch of every action."""
        expected = np.bincount(branches.pair, later).reshape(len(beliefs), self.n_actions)
        return beliefs @ self.problem.reward.T + self.problem.discount * expected

    def lower_values(self, stage: Stage, beliefs: Array, branches: Branches) -> Array:
        return self.action_values(beliefs, branches, self.lower(stage.after, branches.beliefs)[0])

    def new_policies(
        self, branches: Branches, best: Array, pairs: Array, vector_of: Callable[[int], Array]
    ) -> list[PolicyNode]:
        """For some ascending pairs, the policy that follows each branch with the one numbered in
        `best`."""
        spans = np.searchsorted(branches.pair, np.arange(branches.pair[-1] + 2))
        own, item = entries_of(spans, pairs)
        used, place = np.unique(best[own], return_inverse=True)
        named = branches.outcome[own] < self.n_outcomes
        choices = place[~named, None].repeat(self.n_outcomes, axis=1)
        choices[item[named], branches.outcome[own][named]] = place[named]
        n_terms = len(pairs) * self.problem.transition.nnz / self.n_actions
        n_scans = NEW_VECTOR_SCANS * len(pairs) + len(own) * self._fan / self.n_outcomes
        self.work += CALL + ENTRY * (n_terms + n_scans * self.n_states)
        table, actions = np.array([*map(vector_of, used)], np.float64), pairs % self.n_actions
        vectors = self.backend.backup(self._process, actions, choices, table)
        chances = masses(branches.beliefs)
        rows = map(slice, spans[pairs], spans[pairs + 1])
        return [
            PolicyNode(vector.copy(), action, best[row].copy(), chances[row].copy())
            for vector, action, row in zip(vectors, actions, rows, strict=True)
        ]

    def raise_lower(self, stage: Stage, beliefs: Array, branches: Branches) -> None:
        """Add a vector for each belief that it would improve by more than rounding."""
        later, best = self.lower(stage.after, branches.beliefs)
        values = self.action_values(beliefs, branches, later)
        known, incumbent = self.lower(stage, as_rows(beliefs))
        better = values.max(axis=1) > known + self.scale.rounding(known)
        pairs = np.arange(len(beliefs)) * self.n_actions + values.argmax(axis=1)
        stage.after.lower.touch(best[pairs[branches.pair // self.n_actions] == branches.pair])
        stage.lower.touch(incumbent[~better])
        if better.any():
            numbers, old = stage.after.lower.numbers[best], stage.after.lower.policies
            policies = self.new_policies(branches, numbers, pairs[better], lambda n: old[n].vector)
            stage.lower.add(policies)

    def lower_ceiling(self, stage: Stage, beliefs: Array, branches: Branches) -> None:
        """Add each belief as a point, if that gains more than rounding."""
        later = self.upper(stage.after, branches.beliefs)
        values = self.action_values(beliefs, branches, later).max(axis=1)
        better = values < self.upper(stage, as_rows(beliefs)) - self.scale.rounding(values)
        stage.upper.add(beliefs[better], values[better])
