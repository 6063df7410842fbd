"""Walking forwards from the start, to find the beliefs that are worth backing up."""

from collections.abc import Iterator

import numpy as np

from dfg.core import Array
from dfg.core.arrays import entries_of
from dfg.planning.lookahead.backups import Backups, masses
from dfg.planning.lookahead.bounds import Stage
from dfg.planning.lookahead.ties import Ties
from dfg.protocol.lookahead import Branches, Rows

DEEPEST = 1000
FAINT = 0.02  # the discount at which a rehearsal ends
WHIMS = (0.02, 0.1, 0.5)  # how readily a walker leaves the best known policy

Layer = tuple[Stage, Array]


class _Lottery:
    """Draws entries from the rows of a sparse matrix, in proportion to their values."""

    def __init__(self, start: Array, weights: Array) -> None:
        self._start, self._ends = start, np.r_[0, np.cumsum(weights)]

    def draw(self, rng: np.random.Generator, rows: Array) -> Array:
        """An entry of each row, or -1 if it has no weight."""
        first, last = self._start[rows], self._start[rows + 1]
        low, high = self._ends[first], self._ends[last]
        entry = np.searchsorted(self._ends, low + rng.random(len(rows)) * (high - low), "right")
        return np.where(high > low, np.minimum(entry, last) - 1, -1)


class Walks:
    """Each walk yields a batch of beliefs for each step, with their stage.

    Attributes:
        value: that of the start, as far as it is known.
    """

    def __init__(self, backups: Backups, root: Stage, ties: Ties) -> None:
        self._backups, self._root, self._ties = backups, root, ties
        self._problem = problem = backups.problem
        openings, moves, sights = problem.openings, problem.transition, problem.observation
        indices = (part.astype(np.int64) for part in (openings.indptr, openings.indices))
        self.openings = Rows._make((*indices, openings.data))
        self._starts = _Lottery(np.array([0, openings.nnz]), openings.data)
        self._moves = _Lottery(moves.indptr, moves.data)
        self._sights = _Lottery(sights.indptr, sights.data)
        self._rng = np.random.default_rng(0)
        self.value = 0.0

    def _beliefs(self, rows: Rows, which: Array) -> Array:
        """Some rows as distributions, or as zeros if they are empty."""
        entry, owner = entries_of(rows.start, which)
        table, values = np.zeros((len(which), self._backups.n_states)), rows.value[entry]
        least = self._backups.scale.negligible(
            1e-12 if self._problem.complete else 1e-4, self.value
        )
        values = values * (values > least * np.bincount(owner, values)[owner])
        table[owner, rows.column[entry]] = values / np.bincount(owner, values).clip(1e-300)[owner]
        return table

    def rehearse(self, n_walkers: int, _: float, hasty: bool = False) -> Iterator[Layer]:
        """Simulate episodes, as forward search value iteration does. Each walker mixes the best
        known policy, what would be best if it knew its true state, and chance."""
        rng, backups, ties = self._rng, self._backups, self._ties
        entry = self._starts.draw(rng, np.zeros(n_walkers, int))
        opening = np.searchsorted(self.openings.start, entry, "right") - 1
        beliefs, states = self._beliefs(self.openings, opening), self.openings.column[entry]
        whim = rng.choice(WHIMS, n_walkers)
        clairvoyant, stage = rng.random(n_walkers) < whim, self._root
        for depth in range(DEEPEST if stage.after is stage else int(stage.steps_left)):
            yield stage, beliefs
            if stage.after is stage and self._problem.discount**depth < FAINT:
                return
            branches = backups.branch(beliefs)
            values = backups.lower_values(stage, beliefs, branches)
            ceiling = (beliefs @ stage.upper.informed).max(axis=1)
            can_improve = values.max(axis=1) < ceiling - ties.scale.tie(ceiling)
            values = np.where(clairvoyant[:, None], stage.upper.informed[states], values)
            actions = ties.choose(values, ties.informed[states])
            wander = rng.random(len(actions)) < whim / 2
            actions[wander] = rng.integers(backups.n_actions, size=wander.sum())
            if hasty:
                actions = ties.choose(0 * values, ties.haste(beliefs, branches))
            clairvoyant ^= rng.random(len(actions)) < whim * np.where(clairvoyant, 0.3, 1)

            move = self._moves.draw(rng, actions * backups.n_states + states)
            going = np.flatnonzero((move >= 0) & can_improve)
            states = self._problem.transition.indices[move[going]]
            beliefs = self._seen(branches, going, actions[going], states)
            alive = beliefs.any(axis=1)
            if not alive.any():
                return
            beliefs, states, stage = beliefs[alive], states[alive], stage.after
            whim, clairvoyant = whim[going[alive]], clairvoyant[going[alive]]

    def _seen(self, branches: Branches, walkers: Array, actions: Array, states: Array) -> Array:
        """The beliefs of some walkers, once each has drawn an outcome from its new state."""
        backups, width = self._backups, self._backups.n_outcomes + 1
        sight = self._sights.draw(self._rng, actions * backups.n_states + states)
        keys = branches.pair * width + branches.outcome
        first = walkers * backups.n_actions + actions
        wanted = first * width + self._problem.observation.indices[sight]
        row, rest = np.searchsorted(keys, [wanted, (first + 1) * width - 1])
        return self._beliefs(branches.beliefs, np.where(keys[row] == wanted, row, rest))

    def probe(self, n_walkers: int, target: float) -> Iterator[Layer]:
        """As heuristic search value iteration does, take the action with the best upper bound, and
        then an outcome by how far its gap, once discounted, exceeds the target."""
        backups, stage = self._backups, self._root
        rows, upper = self.openings, backups.upper(stage, self.openings)
        least = backups.scale.negligible(1e-15, self.value)
        spans, groups = np.array([0, len(upper)]), np.zeros(n_walkers, int)
        for _ in range(int(min(stage.steps_left, 10 * DEEPEST))):
            chance = masses(rows)
            excess = upper - backups.lower(stage, rows)[0] - target * chance
            lottery = _Lottery(spans, np.where(chance > least, excess, 0).clip(0))
            row = lottery.draw(self._rng, groups)
            if not (row >= 0).any():
                return
            row, walker_at = np.unique(row[row >= 0], return_inverse=True)
            beliefs = self._beliefs(rows, row)
            yield stage, beliefs
            stage, branches = stage.after, backups.branch(beliefs)
            rows, upper = branches.beliefs, backups.upper(stage, branches.beliefs)
            values = backups.action_values(beliefs, branches, upper)
            actions = self._ties.choose(values, self._ties.haste(beliefs, branches))
            groups = walker_at * backups.n_actions + actions[walker_at]
            spans = np.searchsorted(branches.pair, np.arange(values.size + 1))
            target = min(target, 1e100) / max(self._problem.discount, 1e-100)

    def revisit(self, n_walkers: int, _: float) -> Iterator[Layer]:
        """With no horizon, the ceiling's corners and points depend on each other. Pick some."""
        ceiling, n_states = self._root.upper, self._backups.n_states
        n_known = n_states + ceiling.count
        for _ in range(n_walkers):
            picked = self._rng.choice(n_known, min(n_known, 2 * n_walkers), replace=False)
            corners = picked[picked < n_states, None] == np.arange(n_states)
            points = self._beliefs(ceiling.points, picked[picked >= n_states] - n_states)
            yield self._root, np.concatenate([corners, points])
