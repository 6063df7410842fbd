"""Exact dynamic programming: the values of an agent that sees the state."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.core.interrupts import checkpoint
from dfg.planning.lookahead import rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.memory import aligned, padded
from dfg.planning.lookahead.problem import Mdp
from dfg.planning.lookahead.progress import patience
from dfg.protocol.lookahead import ABREAST, FORBIDDEN, TOGETHER, Sweeper
from dfg.schemes.lookahead import dynamic

# It stands for a discount of 1, and makes every policy's value finite: huge, if it pays for ever.
NEARLY_ONE = 1 - 2.0**-43
PRECISION, ROUNDING = 1e-9, 2e-15  # relative, of a value and of some sweeps
SLICE = 20_000_000  # moves visited between two looks at the clock
MOST_ACTIONS = 500_000_000  # stored, over all stages; with more steps left, the last stage's serve
BATCH, LONG_STEADY = 32, 1000  # sweeps; best actions that stay for that many stages are final
# Sweeps are quickest unless they need more than this many. Policy iteration then takes over.
MOST_SWEEPS = 3000
MOST_DIRECT, MOST_KRYLOV = 2000, 100  # states to factorise at once, and iterations to try first
GAIN = 1e-12  # relative, that policy iteration heeds
TIE, TIE_DISCOUNT, TIE_PRECISION = 1e-10, 0.99, 1e-3  # with no horizon


class BestActions(NamedTuple):
    """The best actions, and bounds on their values."""

    actions: Array  # (stages, Z), by the steps left less one
    values: Array  # (Z, A) with all steps left
    slack: tuple[float, float]  # the least and the most that the true values lie above those
    progress: float = 0.0  # the most from any state

    def at(self, steps_left: int | None) -> Array:
        """Each state's action. With more steps left than stages, it is the last stage's."""
        return self.actions[min(steps_left or len(self.actions), len(self.actions)) - 1]


class Sweeps:
    """A process laid out for sweeping, from given values and progress (2, Z).

    Attributes:
        in_a_slice: how many sweeps to do between two looks at the clock; an even number.
    """

    def __init__(self, mdp: Mdp, patience: float, first: Array, in_place: bool = False) -> None:
        (self._n_states, n_actions), self._backend = mdp.reward.shape, searching()
        n_runs, n_groups = -(-self._n_states // ABREAST), -(-n_actions // TOGETHER)
        gains = np.zeros((2, n_runs * ABREAST, n_groups * TOGETHER))
        gains[0, :, n_actions:] = -np.inf
        gains[:, : self._n_states, :n_actions] = mdp.reward, mdp.progress
        gains = gains.reshape(2, n_runs, ABREAST, -1).transpose(1, 3, 0, 2)
        gains, ahead = aligned(gains, -1, TOGETHER, 2, ABREAST), aligned(gains[0])
        start, discounts = np.zeros(len(gains) + 1, np.int64), (mdp.discount, patience)
        for _ in "count", "fill":
            target = np.zeros((start[-1], ABREAST), np.uint32)
            size, slots = TOGETHER * target.size, np.full((self._n_states, 2), -1)
            chance = padded(np.zeros(0), size)[:size].reshape(-1, TOGETHER, ABREAST)
            self._sweeper = Sweeper(start, target, chance, gains, discounts, ahead)
            self._backend.run(dynamic.bundle, mdp.moves, n_actions, slots, self._sweeper)
        self._values = aligned(np.zeros((1 if in_place else 2, n_runs * ABREAST, 2)))
        self._values[:, : self._n_states] = first.T
        self._action_type = np.uint8 if n_actions <= 2**8 else np.uint32
        self.in_a_slice = 2 + 2 * (SLICE // (2 * len(mdp.moves.value) + 2 * mdp.reward.size))

    @property
    def values(self) -> Array:
        """A view (2|1, Z, 2). After an even number of sweeps, the last's come first."""
        return self._values[:, : self._n_states]

    def run(self, haste: Array, action_values: Array, n_kept: int = 1) -> Array:
        """See `dynamic.sweep`. Returns the best actions of the last `n_kept` sweeps."""
        checkpoint()
        actions = np.empty((n_kept, self._values.shape[1]), self._action_type)
        self._backend.run(dynamic.sweep, self._sweeper, haste, self._values, actions, action_values)
        return actions[:, : self._n_states]


def tail(mdp: Mdp, change: Array, n_steps: Array) -> tuple[Array, Array]:
    """The least and the most that more steps add, after one that changed the values by so much."""
    least, most, discount = change.min(), change.max(), mdp.discount
    goes_on = np.bincount(rows.owners(mdp.moves), mdp.moves.value, mdp.reward.size)
    if goes_on.min(initial=1, where=mdp.reward.ravel() > FORBIDDEN) < 1 - 1e-14:
        least, most = min(least, 0), max(most, 0)
    weight = n_steps if discount == 1 else discount * (1 - discount**n_steps) / (1 - discount)
    return weight * least, weight * most


def by_stage(mdp: Mdp, final: Array, horizon: int, budget: Budget) -> BestActions:
    """One sweep for each step, or until more would change nothing."""
    sweeps = Sweeps(mdp, patience(horizon), final)
    values, action_values, parts = sweeps.values, np.empty((1, *mdp.reward.shape)), []
    done, steady_since, slack = 0, 0, (0.0, 0.0)
    while True:
        size = min(max(done, BATCH), sweeps.in_a_slice, horizon - done)
        parts.append(sweeps.run(np.zeros(size), action_values, size))
        if (done := done + size) == horizon:
            slack = 0.0, 0.0
            break
        if len(parts) == 1 or (parts[-1][-2:] != parts[-2][-1]).any():
            steady_since = done
        value_change, progress_change = (values[0] - values[1]).T
        is_steady = done - steady_since >= LONG_STEADY or not progress_change.any()
        must_end = budget.is_over() or done * len(mdp.reward) > MOST_ACTIONS
        if is_steady or must_end:
            slack = tail(mdp, value_change, horizon - done) if value_change.any() else (0.0, 0.0)
            if (
                must_end
                or slack[1] - slack[0] <= PRECISION * np.abs(values[0, :, 0] + slack[0]).min()
            ):
                break
    progress = float(values[size % 2, :, 1].max())
    return BestActions(np.concatenate(parts), action_values[0], slack, progress)


def settled(mdp: Mdp, budget: Budget, precision: float = PRECISION) -> BestActions:
    """With no horizon: sweeps, and policy iteration if they are slow to settle."""
    sweeps = Sweeps(mdp, 0.0, np.zeros(1), in_place=True)
    values, action_values = sweeps.values[0, :, 0], np.empty((1, *mdp.reward.shape))
    size, done, policy = min(BATCH, sweeps.in_a_slice), 0, None
    left = mdp.discount**size / (1 - mdp.discount**size)  # the error, for each unit of change
    while True:
        before = values.copy()
        sweeps.run(np.zeros(size), action_values)
        change, done = np.abs(values - before), done + size
        is_settled = (change <= max(precision / max(left, 1), ROUNDING) * np.abs(values)).all()
        if not is_settled and done >= MOST_SWEEPS:
            earlier, policy = policy, _improved(policy, action_values[0])
            is_settled = earlier is not None and np.array_equal(earlier, policy)
            values[:] = values if is_settled else evaluate(following(mdp, policy))
        if is_settled or budget.is_over():
            error = 0.0 if is_settled else float(change.max() / (1 - mdp.discount))
            return BestActions(action_values.argmax(axis=2), action_values[0], (-error, error))


def _improved(policy: Array | None, action_values: Array) -> Array:
    """An action gives way only to a clearly better one, so that rounding cannot make a cycle."""
    best, greedy = action_values.max(axis=1), action_values.argmax(axis=1)
    if policy is None:
        return greedy
    stays = action_values[np.arange(len(policy)), policy] >= best - GAIN * np.abs(best)
    return np.where(stays, policy, greedy)


def following(mdp: Mdp, policy: Array) -> Mdp:
    """The process that has only each state's action in `policy`."""
    states = np.arange(len(policy))
    moves = rows.picked(mdp.moves, states * mdp.reward.shape[1] + policy)
    reward, progress = (table[states, policy].reshape(-1, 1) for table in mdp[1:3])
    return Mdp(moves, reward, progress, mdp.discount)


def evaluate(chain: Mdp) -> Array:
    """Solve V = R + γ T V for a process with one action."""
    from scipy.sparse import identity
    from scipy.sparse.linalg import splu

    reward = chain.reward[:, 0]
    matrix = identity(len(reward)) - chain.discount * rows.to_scipy(chain.moves, len(reward))
    if len(reward) > MOST_DIRECT and (values := _iterated(matrix, reward)) is not None:
        return values
    # Pivots on the diagonal keep a huge value out of the states that cannot reach it.
    ordering = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    return splu(matrix.tocsc(), diag_pivot_thresh=0, **ordering).solve(reward)


def _iterated(matrix: Any, reward: Array) -> Array | None:
    """Where moves mix quickly this is quick, and a factorisation would fill up."""
    from scipy.sparse.linalg import bicgstab

    with warnings.catch_warnings(action="ignore"):
        values, failed = bicgstab(matrix, reward, rtol=1e-13, maxiter=MOST_KRYLOV)
    return None if failed or not np.isfinite(values).all() else values


def without_dawdling(mdp: Mdp, table: BestActions, budget: Budget) -> BestActions:
    """With no horizon, the quickest of the best policies."""
    best = table.values.max(axis=1, keepdims=True)
    is_tied = table.values >= best - TIE * np.abs(best)
    progress = np.where(is_tied, mdp.progress, FORBIDDEN)
    if mdp.discount == NEARLY_ONE and is_tied.sum() > len(best):  # a discount does this by itself
        soonest = Mdp(mdp.moves, progress, mdp.progress, TIE_DISCOUNT)
        progress = settled(soonest, budget, TIE_PRECISION).values
    return table._replace(actions=progress.argmax(axis=1)[None])


def pays_for_ever(mdp: Mdp, table: BestActions, start: Array) -> bool:
    """Whether, with a discount of nearly 1, the best policy may never stop paying or earning."""
    chain = following(mdp, table.actions[0])
    sizes = np.abs(chain.reward)
    least = sizes.min(initial=np.inf, where=sizes > 0)
    if np.abs(table.values.max(axis=1)).max() < 1e-9 * least / (1 - NEARLY_ONE):
        return False
    is_endless = evaluate(chain._replace(reward=1.0 * (sizes > 0))) > 1e-3 / (1 - NEARLY_ONE)
    reached = rows.distances(rows.owners(chain.moves), chain.moves.column, start > 0) >= 0
    return bool((is_endless & reached).any())
