"""A tighter informed bound: the value of an agent that is told the state two steps late.

What it knows is then one of the *one-step beliefs*, which follow a known state by an action and an
outcome. The fast informed bound, applied to those as if they were states, gives their values.
"""

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.core.arrays import entries_of
from dfg.core.interrupts import checkpoint
from dfg.planning.lookahead import memory, rows
from dfg.planning.lookahead.budget import Budget
from dfg.protocol.lookahead import Process, Rows
from dfg.schemes.lookahead.upper import relax_informed

MOST_ENTRIES, MOST_SWEEPS = 20_000_000, 100
ENTRY_WORK = 150.0  # to make an entry and sweep over it, as the search counts work
SETTLED = 1e-4  # of the gap: what further sweeps may still gain


def work_needed(process: Process) -> float:
    """Roughly; infinite if the tables would be too large."""
    moves, (n_states, n_actions) = process.moves, process.reward.shape
    row = rows.owners(moves)
    n_shown = np.diff(process.sights.start)[process.sensor[row % n_actions] + moves.column]
    n_leaving = np.bincount(row // n_actions, n_shown, n_states).clip(
        0, n_actions * process.n_outcomes
    )
    n_entries = n_shown @ n_leaving[moves.column]
    return ENTRY_WORK * n_entries if n_entries <= MOST_ENTRIES else np.inf


def tightened(process: Process, values: Array, gap: float, budget: Budget) -> Array:
    """From action values (Z, A) that bound the best from above, with no horizon, lower ones."""
    from scipy.sparse import csr_array, diags_array, identity, vstack

    moves, sights, (n_states, n_actions) = process.moves, process.sights, process.reward.shape
    source, action = np.divmod(rows.owners(moves), n_actions)
    sight, move = entries_of(sights.start, process.sensor[action] + moves.column)
    step = action[move] * process.n_outcomes + sights.column[sight]
    keys, belief = np.unique(step * n_states + source[move], return_inverse=True)
    weights = moves.value[move] * sights.value[sight]
    joint = csr_array((weights, (belief, moves.column[move])), (len(keys), n_states))
    chance, (step, source) = joint.sum(axis=1), np.divmod(keys, n_states)
    # The states come last, and only to be read off.
    beliefs = vstack([diags_array(1 / chance.clip(1e-300)) @ joint, identity(n_states)]).tocsr()
    onward = beliefs @ csr_array((chance, (source, np.arange(len(keys)))), joint.shape[::-1])
    onward.sort_indices()

    entries = rows.from_scipy(onward)
    branch = rows.owners(entries) * (n_actions * process.n_outcomes) + step[entries.column]
    starts = np.flatnonzero(np.diff(branch, prepend=-1, append=-1))
    reward = np.ascontiguousarray(beliefs @ process.reward)
    first_branch = (branch[starts[:-1]] // process.n_outcomes).searchsorted(
        np.arange(reward.size + 1)
    )
    branches = rows.as_beliefs(Rows(starts, *entries[1:]), np.zeros(len(keys), int))
    table, spare = memory.padded(beliefs @ values), memory.padded(np.zeros(0))
    for _ in range(MOST_SWEEPS):
        checkpoint()
        tables = branches, first_branch, reward, process.discount, table, spare
        fall = searching().run(relax_informed, *tables)
        if fall <= SETTLED * gap * (1 - process.discount) or budget.is_over():
            break
    return table[reward.size - values.size : reward.size].reshape(values.shape)
