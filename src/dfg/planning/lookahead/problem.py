"""A `Pomdp`, or a model with its rules, as the flat tables that the search takes."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.model.objective import Objective
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.outcomes import combine

# A search that is still going after this many layers takes the rest at once, if the model is small.
DEEP, ALL_MOVES = 100, 10_000_000


class FlatProblem(NamedTuple):
    transition: Any  # sparse (A · Z, Z); what a row lacks ends the episode
    observation: Any  # sparse (A · Z, O)
    reward: Array  # (A, Z)
    final_reward: Array  # (Z,) for where a finite horizon ends
    discount: float
    openings: Any  # sparse (openings, Z): P(z, what is seen before the first action)
    complete: bool  # whether `observation` tells all that the agent will see
    states: Array  # (Z,) ascending: each one's place in a flattened belief
    actions: Array  # (A,) each one's number, since forbidden ones are left out
    head_start: float = 0.0  # what the starts that have already ended add to the value


def from_pomdp(pomdp: Pomdp, start: Array) -> FlatProblem:
    from scipy.sparse import csr_array, diags_array

    n_actions, n_states = pomdp.reward.shape
    seen = csr_array(diags_array(start) if pomdp.fully_observed else start[None])
    tables = pomdp.transition, pomdp.observation, pomdp.reward, np.zeros(n_states)
    states, actions = np.arange(n_states), np.arange(n_actions)
    return FlatProblem(*tables, pomdp.discount, seen, True, states, actions)


def from_model(
    model: Model, objective: Objective, start: Array, observe_first: bool, budget: Budget
) -> FlatProblem:
    """The pairs (x, θ) that can follow the belief `start`, which is flattened."""
    from scipy.sparse import csr_array

    actions, pairs = np.flatnonzero(model.action_prior), _reachable(model, objective, start)
    (x, theta), n = np.divmod(pairs, model.n_hypotheses), len(pairs)
    row, source, action, target, chance = _moves(model, pairs, actions)
    paid = objective.for_move(x[source], action, target // model.n_hypotheses, theta[source])
    reward = np.bincount(row, chance * paid, len(actions) * n).reshape(len(actions), n)
    column = np.searchsorted(pairs, target).clip(max=n - 1)
    lasts = pairs[column] == target
    row, column = row[lasts], column[lasts]
    transition = csr_array((chance[lasts], (row, column)), shape=(reward.size, n))

    # Each action gets a sensor of its own, fitted to the states that it can lead to.
    arrives = np.zeros(reward.shape, bool)
    arrives[row // n, column] = True
    reached = [*map(np.flatnonzero, arrives)]
    first = np.flatnonzero(start[pairs])
    distinct_sets = {z.tobytes(): z for z in reached}
    fitted = {
        key: combine(model.channels, x[z], theta[z], budget) for key, z in distinct_sets.items()
    }
    sensors = [fitted[z.tobytes()] for z in reached]
    opening = combine(model.channels if observe_first else [], x[first], theta[first], budget)
    row = np.concatenate([a * n + reached[a][s.state] for a, s in enumerate(sensors)])
    outcome = np.concatenate([sensor.outcome for sensor in sensors])
    chance = np.concatenate([sensor.chance for sensor in sensors])
    observation = csr_array((chance, (row, outcome)), (reward.size, outcome.max(initial=0) + 1))
    z = first[opening.state]
    shape = opening.outcome.max(initial=0) + 1, n
    openings = csr_array((opening.chance * start[pairs[z]], (opening.outcome, z)), shape)
    complete = all(sensor.complete for sensor in (*sensors, opening))
    tables = transition, observation, reward, objective.at_horizon(x, theta)
    starts = np.flatnonzero(start)
    head_start = float(start[starts] @ objective.at_start(*np.divmod(starts, model.n_hypotheses)))
    return FlatProblem(*tables, objective.discount, openings, complete, pairs, actions, head_start)


def _moves(model: Model, pairs: Array, actions: Array) -> tuple[Array, ...]:
    """Every move from the pairs: its row, its place in `pairs`, action, next pair and chance."""
    (x, theta), dynamics = np.divmod(pairs, model.n_hypotheses), model.dynamics
    edge, row = dynamics.edges_of((actions[:, None] * model.n_states + x).ravel())
    chance = dynamics.chances(edge, theta[row % len(pairs)])
    edge, row, chance = edge[chance > 0], row[chance > 0], chance[chance > 0]
    action, source = np.divmod(row, len(pairs))
    target = dynamics.target[edge].astype(np.int64) * model.n_hypotheses + theta[source]
    target = np.where(model.rules.ends(x, theta)[source], pairs[source], target)
    return row, source, actions[action], target, chance


def _reachable(model: Model, objective: Objective, start: Array) -> Array:
    """A goal goes on counting where an episode has ended; with a reward, such pairs drop out."""
    found, n_found = [], 0
    for pairs in _layers(model, start):
        if objective.utility is None:
            pairs = pairs[~model.rules.ends(*np.divmod(pairs, model.n_hypotheses))]
        found.append(pairs)
        n_found += len(pairs)
        limits.SEARCH_PAIRS.check(n_found, "Look-ahead")
    if n_found == 0:
        raise InvalidInputError("The episode has already ended in every state of the belief.")
    return np.sort(np.concatenate(found))


def _layers(model: Model, start: Array) -> Iterator[Array]:
    """The pairs that can follow the start, a few at a time."""
    seen, fresh, actions = start > 0, np.flatnonzero(start), np.arange(model.n_actions)
    is_small = model.dynamics.n_edges * model.n_hypotheses <= ALL_MOVES
    for depth in count():
        if len(fresh) == 0:
            return
        yield fresh
        if depth == DEEP and is_small:
            yield _beyond(model, fresh, seen)
            return
        target = _moves(model, fresh, actions)[3]
        fresh = np.unique(target[~seen[target]])
        seen[fresh] = True


def _beyond(model: Model, front: Array, seen: Array) -> Array:
    """All the pairs not yet seen that follow `front`."""
    from scipy.sparse import csgraph, csr_array

    n = len(seen)
    _, source, _, target, _ = _moves(model, np.arange(n), np.arange(model.n_actions))
    # One more node leads to the whole front.
    ends = np.r_[source, np.full(len(front), n)], np.r_[target, front]
    graph = csr_array((np.ones(len(ends[0])), np.array(ends, np.int32)), (n + 1, n + 1))
    reached = csgraph.breadth_first_order(graph, n, return_predecessors=False)[1:]
    return reached[~seen[reached]].astype(np.int64)
