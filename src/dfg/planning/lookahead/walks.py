"""Walking forwards from the start, to find the beliefs that are worth backing up."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import entries_of
from dfg.model.simulator import draw, draw_between
from dfg.planning.lookahead.backups import Backups, masses
from dfg.planning.lookahead.bounds import Stage
from dfg.planning.lookahead.ties import Ties
from dfg.protocol.lookahead import Branches, Rows

LONGEST_REHEARSAL, LONGEST_PROBE = 1000, 10_000  # steps
LEAST_DISCOUNT = 0.02  # a rehearsal ends where rewards count for less than this
# Each walker has one of these rates. At that rate it turns from the best known policy to QMDP
# actions, and at these shares of it, it turns back, or acts at random.
EXPLORATION_RATES, RETURN_SHARE, RANDOM_SHARE = (0.02, 0.1, 0.5), 0.3, 0.5
# Chances that count as none: of a state, of one where the sensors are cut short, and of a branch.
LEAST_STATE, LEAST_ROUGH_STATE, LEAST_BRANCH = 1e-12, 1e-4, 1e-15
HUGE = 1e100  # keeps quotients finite

Layer = tuple[Stage, Array]


class Walks:
    """Each walk yields a batch of beliefs for each step, with their stage.

    Attributes:
        value: that of the start, as far as it is known.
    """

    def __init__(self, backups: Backups, root: Stage, ties: Ties) -> None:
        self._backups, self._root, self._ties = backups, root, ties
        self._problem = problem = backups.problem
        start, column = problem.openings.indptr, problem.openings.indices
        self.openings = Rows(start.astype(np.int64), column.astype(np.int64), problem.openings.data)
        self._rng = np.random.default_rng(0)
        self.value = 0.0

    def _draw(self, start: Array, weights: Array, rows: Array) -> Array:
        """An entry of each row, or -1 if it has no weight."""
        return draw_between(weights, start[rows], start[rows + 1], self._rng.random(len(rows)))

    def _draw_step(self, table: Any, actions: Array, states: Array) -> Array:
        return self._draw(table.indptr, table.data, actions * self._backups.n_states + states)

    def _beliefs(self, rows: Rows, which: Array) -> Array:
        """Some rows as distributions, or as zeros if they are empty."""
        entry, owner = entries_of(rows.start, which)
        table, values = np.zeros((len(which), self._backups.n_states)), rows.value[entry]
        usual = LEAST_STATE if self._problem.complete else LEAST_ROUGH_STATE
        least = self._backups.scale.negligible(usual, self.value)
        kept = values > least * np.bincount(owner, values)[owner]
        entry, owner, values = entry[kept], owner[kept], values[kept]
        table[owner, rows.column[entry]] = values / np.bincount(owner, values)[owner]
        return table

    def rehearse(self, n_walkers: int, _: float, discounted: bool = False) -> Iterator[Layer]:
        """Simulate episodes, as forward search value iteration does. Each walker mixes the best
        known policy, the QMDP action for its true state, and random actions. With `discounted`, all
        follow the policy that breaks ties."""
        rng, backups, ties = self._rng, self._backups, self._ties
        entry = draw(self.openings.value, rng.random(n_walkers))
        opening = np.searchsorted(self.openings.start, entry, "right") - 1
        beliefs, states = self._beliefs(self.openings, opening), self.openings.column[entry]
        exploration = rng.choice(EXPLORATION_RATES, n_walkers)
        uses_qmdp, stage = rng.random(n_walkers) < exploration, self._root
        for depth in range(LONGEST_REHEARSAL if stage.after is stage else int(stage.steps_left)):
            yield stage, beliefs
            if stage.after is stage and self._problem.discount**depth < LEAST_DISCOUNT:
                return
            branches = backups.branch(beliefs)
            values = backups.lower_values(stage, beliefs, branches)
            ceiling = (beliefs @ stage.upper.informed).max(axis=1)
            can_improve = values.max(axis=1) < ceiling - ties.scale.tie(ceiling)
            values = np.where(uses_qmdp[:, None], stage.upper.informed[states], values)
            actions = ties.choose(values, ties.informed[states])
            at_random = rng.random(len(actions)) < exploration * RANDOM_SHARE
            actions[at_random] = rng.integers(backups.n_actions, size=at_random.sum())
            if discounted:
                actions = ties.choose(0 * values, ties.discounted_values(beliefs, branches))
            turning_rate = exploration * np.where(uses_qmdp, RETURN_SHARE, 1)
            uses_qmdp ^= rng.random(len(actions)) < turning_rate

            move = self._draw_step(self._problem.transition, actions, states)
            going = np.flatnonzero((move >= 0) & can_improve)
            states = self._problem.transition.indices[move[going]]
            beliefs = self._seen(branches, going, actions[going], states)
            alive = beliefs.any(axis=1)
            if not alive.any():
                return
            beliefs, states, stage = beliefs[alive], states[alive], stage.after
            exploration, uses_qmdp = exploration[going[alive]], uses_qmdp[going[alive]]

    def _seen(self, branches: Branches, walkers: Array, actions: Array, states: Array) -> Array:
        """The beliefs of some walkers, once each has drawn an outcome from its new state."""
        backups, width = self._backups, self._backups.n_outcomes + 1
        sight = self._draw_step(self._problem.observation, actions, states)
        keys = branches.pair * width + branches.outcome
        first = walkers * backups.n_actions + actions
        wanted = first * width + self._problem.observation.indices[sight]
        row, rest = np.searchsorted(keys, [wanted, (first + 1) * width - 1])
        return self._beliefs(branches.beliefs, np.where(keys[row] == wanted, row, rest))

    def probe(self, n_walkers: int, target: float) -> Iterator[Layer]:
        """As heuristic search value iteration does, take the action with the best upper bound, and
        then an outcome by its excess uncertainty: how far its discounted gap is over the target."""
        backups, stage = self._backups, self._root
        rows, upper = self.openings, backups.upper(stage, self.openings)
        least = backups.scale.negligible(LEAST_BRANCH, self.value)
        spans, groups = np.array([0, len(upper)]), np.zeros(n_walkers, int)
        for _ in range(int(min(stage.steps_left, LONGEST_PROBE))):
            chance = masses(rows)
            excess = upper - backups.lower(stage, rows)[0] - target * chance
            row = self._draw(spans, np.where(chance > least, excess, 0).clip(0), groups)
            if not (row >= 0).any():
                return
            row, walker_at = np.unique(row[row >= 0], return_inverse=True)
            beliefs = self._beliefs(rows, row)
            yield stage, beliefs
            stage, branches = stage.after, backups.branch(beliefs)
            rows, upper = branches.beliefs, backups.upper(stage, branches.beliefs)
            values = backups.action_values(beliefs, branches, upper)
            actions = self._ties.choose(values, self._ties.discounted_values(beliefs, branches))
            groups = walker_at * backups.n_actions + actions[walker_at]
            spans = np.searchsorted(branches.pair, np.arange(values.size + 1))
            target = min(target, HUGE) / max(self._problem.discount, 1 / HUGE)

    def revisit(self, n_walkers: int, _: float) -> Iterator[Layer]:
        """With no horizon, the ceiling's corners and points depend on each other. Pick some."""
        ceiling, n_states = self._root.upper, self._backups.n_states
        n_known = n_states + ceiling.count
        for _ in range(n_walkers):
            picked = self._rng.choice(n_known, min(n_known, 2 * n_walkers), replace=False)
            corners = picked[picked < n_states, None] == np.arange(n_states)
            points = self._beliefs(ceiling.points, picked[picked >= n_states] - n_states)
            yield self._root, np.concatenate([corners, points])
