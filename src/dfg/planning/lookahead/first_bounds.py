"""A problem laid out for the search, with its bounds before any backup."""

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import as_index
from dfg.errors import TooLargeError
from dfg.planning.lookahead import dynamic, memory, rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.dynamic import BestActions
from dfg.planning.lookahead.problem import FlatProblem, Mdp
from dfg.planning.lookahead.progress import patience
from dfg.protocol.lookahead import Process, Rows
from dfg.schemes.lookahead.lower import FRESH
from dfg.schemes.lookahead.trials import Bounds

RARE, FAINT = 1e-3, 1e-4  # as in `Process`, where the sensors are cut short anyway
SEARCHED_ONE = 1 - 2.0**-33  # stands for a discount of 1, and is enough for haste
HASTE = 1e-10  # of a usual value: all that progress may add to a policy's


class TooManyStagesError(TooLargeError):
    """The problem might fit without its horizon."""


def check_size(problem: FlatProblem, horizon: int | None) -> None:
    n_values = _n_values(problem, horizon or 0)
    for limit, count in (limits.SEARCH_HORIZON, horizon or 0), (limits.SEARCH_VALUES, n_values):
        if count > limit.most:
            raise TooManyStagesError(*limit.passed(count, "Look-ahead").args)


def _n_values(problem: FlatProblem, horizon: int) -> int:
    n_states, n_actions = problem.mdp.reward.shape
    return n_states * (horizon + 1) * 2 * (n_actions + 2)


def seconds_needed(problem: FlatProblem, horizon: int) -> float:
    """Roughly, to lay the stages out, and before any search."""
    return FRESH * 1e-9 * _n_values(problem, horizon)


def usual_value(problem: FlatProblem, informed: BestActions) -> float:
    """One that neither a huge prize nor a huge cost can blur, if they are exceptions."""
    sizes = np.abs(np.concatenate([problem.mdp.reward[problem.is_open], problem.final[0]]))
    usual = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    return min(usual, abs(problem.start @ informed.values.max(axis=1)) or usual)


def haste_of(problem: FlatProblem, horizon: int | None, informed: BestActions) -> Array:
    """The weight of progress, by the steps left. With no horizon, the discount does its job."""
    if horizon is None:
        return np.zeros(1)
    first = HASTE * usual_value(problem, informed) / max(informed.progress, 1)
    return first * patience(horizon) ** np.arange(horizon, -1, -1)


def as_process(problem: FlatProblem, block_of: Array, haste: Array) -> Process:
    """`block_of` ascends from 0."""
    (moves, reward, progress, discount), (sights, sensor, _, _, complete) = (
        problem[0],
        problem.sensing,
    )
    first = block_of.searchsorted(np.arange(block_of[-1] + 2))
    row, n_states = rows.owners(sights), len(block_of)
    kind = row // n_states * len(first) + block_of[row % n_states]
    _, outcome = np.unique(
        sights.column + kind * (int(sights.column.max(initial=0)) + 1), return_inverse=True
    )
    n_outcomes, rough = int(outcome.max(initial=0)) + 1, (0.0, 0.0) if complete else (RARE, FAINT)
    sources = rows.from_entries(outcome, row % n_states, sights.value, n_outcomes)
    order = slice(None) if complete else np.lexsort((-sights.value, row))
    sights = Rows(sights.start, as_index(outcome[order]), sights.value[order])
    tables = moves, sights, sources, sensor, first, block_of, reward, progress, haste
    return Process(*tables, discount, n_outcomes, len(moves.value) / reward.size, *rough)


def first_bounds(
    problem: FlatProblem, process: Process, informed: BestActions, budget: Budget
) -> Bounds:
    """From above, an agent that sees the state; from below, some that heed only their block."""
    chains, n_stages = _simple_policies(problem, process, informed), len(process.haste)
    shape = n_stages, *informed.values.shape
    bounds = memory.new_bounds(shape, len(chains), len(process.first) - 1)
    lower, (upper, _, corners, _) = memory.fixed_of(bounds.vectors, shape[1]), bounds.ceiling
    if n_stages == 1:
        upper[0] = informed.values + informed.slack[1]
    else:
        _fill(problem.mdp, problem.final, process.haste, budget.part(0.5), upper, is_upper=True)
    column = corners  # as room to work in, until they are written
    for k, chain in enumerate(chains):
        part = budget.part(1 / (len(chains) - k))
        if n_stages == 1:
            table = dynamic.settled(chain, part)
            column[0] = table.values + table.slack[0]
        else:
            _fill(chain, problem.final, process.haste, part, column, is_upper=False)
        lower[:, :, k] = column[:, :, 0]
    np.copyto(corners, upper[:, :, :1])
    for a in range(1, shape[2]):  # NumPy's maximum along a short axis is many times slower
        np.maximum(corners, upper[:, :, a : a + 1], out=corners)
    return bounds


def simple_value(
    problem: FlatProblem, process: Process, informed: BestActions, budget: Budget
) -> float:
    """What the best simple policy earns at least, of those that there is time to try."""
    best, start = -np.inf, problem.start
    for chain in reversed(_simple_policies(problem, process, informed)):
        found = dynamic.by_stage(chain, problem.final, len(process.haste) - 1, budget)
        best = max(best, float(start @ (found.values[:, 0] + found.slack[0])))
        if budget.is_over():
            break
    return best


def _simple_policies(problem: FlatProblem, process: Process, informed: BestActions) -> list[Mdp]:
    """Each action for ever, and then the one that seems best for each block; as chains."""
    mdp, firsts, block_of = problem.mdp, process.first[:-1], process.block_of
    is_open: Array = np.logical_and.reduceat(problem.is_open, firsts)
    seems_best = np.where(is_open, np.add.reduceat(informed.values, firsts), -np.inf).argmax(axis=1)
    policies = [np.where(allowed, a, seems_best) for a, allowed in enumerate(is_open.T)]
    chains = [dynamic.following(mdp, policy[block_of]) for policy in (*policies, seems_best)]
    if (
        mdp.discount == SEARCHED_ONE
    ):  # acting at random may be the only one of these that surely ends
        chains.append(_at_random(mdp, is_open[block_of]))
    if (is_stuck := ~is_open.any(axis=1)[block_of]).any():
        n_steps = len(process.haste) - 1 or 1 / (1 - mdp.discount)
        worst = n_steps * mdp.reward.min(initial=0, where=problem.is_open)
        chains = [_stopped(chain, is_stuck, worst + problem.final[0].min()) for chain in chains]
    return chains


def _at_random(mdp: Mdp, is_open: Array) -> Mdp:
    shares, row = is_open / is_open.sum(axis=1, keepdims=True).clip(1), rows.owners(mdp.moves)
    moves = mdp.moves._replace(start=mdp.moves.start[:: shares.shape[1]].copy())
    reward, progress = ((shares * table).sum(axis=1, keepdims=True) for table in mdp[1:3])
    moves = moves._replace(value=moves.value * shares.ravel()[row])
    return Mdp(moves, reward, progress, mdp.discount)


def _stopped(chain: Mdp, is_stuck: Array, worst: float) -> Mdp:
    """Where no one action is open to a whole block, all that is known is the worst value."""
    moves = chain.moves._replace(value=chain.moves.value * ~is_stuck[rows.owners(chain.moves)])
    return chain._replace(moves=moves, reward=np.where(is_stuck[:, None], worst, chain.reward))


def _fill(mdp: Mdp, final: Array, haste: Array, budget: Budget, out: Array, is_upper: bool) -> None:
    """Write the action values by the steps left. Once time has run out, they are only bounded."""
    sweeps = dynamic.Sweeps(mdp, mdp.discount * patience(len(out) - 1), final)
    values, out[0] = sweeps.values, (final[0] + haste[0] * final[1])[:, None]
    for first in range(1, len(out), sweeps.in_a_slice):
        done = first + sweeps.in_a_slice
        sweeps.run(haste[first:done], out[first:done])
        if done < len(out) and budget.is_over():
            change, more = (values[0] - values[1])[:, 0], np.arange(1, len(out) - done + 1)
            out[done:] = out[done - 1] + dynamic.tail(mdp, change, more)[is_upper][:, None, None]
            return
