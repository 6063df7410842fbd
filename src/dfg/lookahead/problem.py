"""A `Pomdp`, or a model with its rules, as the flat tables that the search takes."""

from typing import Any, NamedTuple

import numpy as np

from dfg.errors import InvalidInputError, TooLargeError
from dfg.lookahead.outcomes import combine
from dfg.lookahead.pomdp import Pomdp
from dfg.model import Model
from dfg.model.goals import Goal, by_state
from dfg.records import Array

MOST_STATES = 500_000


class Problem(NamedTuple):
    transition: Any  # sparse (A · Z, Z); what a row lacks ends the episode
    observation: Any  # sparse (A · Z, O)
    reward: Array  # (A, Z)
    final_reward: Array  # (Z,) for where a finite horizon ends
    discount: float
    openings: Any  # sparse (openings, Z): P(z, what is seen before the first action)
    complete: bool  # whether `observation` tells all that the agent will see
    states: Array  # (Z,) ascending: each one's place in a flattened belief
    actions: Array  # (A,) each one's number, since forbidden ones are left out


def from_pomdp(pomdp: Pomdp, start: Array) -> Problem:
    from scipy.sparse import csr_array, diags_array

    n_actions, n_states = pomdp.reward.shape
    seen = csr_array(diags_array(start) if pomdp.fully_observed else start[None])
    tables = pomdp.transition, pomdp.observation, pomdp.reward, np.zeros(n_states)
    return Problem(*tables, pomdp.discount, seen, True, np.arange(n_states), np.arange(n_actions))


def from_model(
    model: Model,
    goal: Goal | None,
    start: Array,
    observe_first: bool,
    horizon: int | None,
    discount: float,
) -> Problem:
    """The pairs (x, θ) that can follow the belief `start`, which is flattened.

    The rules' reward is maximised, unless `goal` is given.
    """
    from scipy.sparse import csr_array

    actions, pairs = np.flatnonzero(model.action_prior), _reachable(model, goal, start)
    (x, theta), n = np.divmod(pairs, model.n_hypotheses), len(pairs)
    row, source, action, target, chance = _moves(model, pairs, actions)
    final = np.zeros(n)
    if goal is None:
        paid = model.rules.pays(x[source], action, target // model.n_hypotheses, theta[source])
    elif goal.use.every_step or horizon is None:
        paid = _utility(goal, model, target, horizon or 1 / (1 - discount))
    else:
        paid, final = 0.0, _utility(goal, model, pairs, horizon)
    reward = np.bincount(row, chance * paid, len(actions) * n).reshape(len(actions), n)
    lasts = np.isin(target, pairs)
    row, column = row[lasts], np.searchsorted(pairs, target[lasts])
    transition = csr_array((chance[lasts], (row, column)), shape=(reward.size, n))

    # Each action gets a sensor of its own, fitted to the states that it can lead to.
    reached = [np.unique(column[row // n == a]) for a in range(len(actions))]
    first = np.flatnonzero(start[pairs])
    sensors = [combine(model.channels, x[z], theta[z]) for z in reached]
    opening = combine(model.channels if observe_first else [], x[first], theta[first])
    row = np.concatenate([a * n + reached[a][s.state] for a, s in enumerate(sensors)])
    outcome, chance = (np.concatenate([sensor[i] for sensor in sensors]) for i in (1, 2))
    observation = csr_array((chance, (row, outcome)), (reward.size, outcome.max(initial=0) + 1))
    z = first[opening.state]
    shape = opening.outcome.max(initial=0) + 1, n
    openings = csr_array((opening.chance * start[pairs[z]], (opening.outcome, z)), shape)
    complete = all(sensor.complete for sensor in (*sensors, opening))
    tables = transition, observation, reward, final
    return Problem(*tables, discount, openings, complete, pairs, actions)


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


def _reachable(model: Model, goal: Goal | None, start: Array) -> Array:
    """A goal goes on counting where an episode has ended; with a reward, such pairs drop out."""
    seen, fresh, found, n_found = start > 0, np.flatnonzero(start), [], 0
    while len(fresh):
        if goal is None:
            fresh = fresh[~model.rules.ends(*np.divmod(fresh, model.n_hypotheses))]
        found.append(fresh)
        if (n_found := n_found + len(fresh)) > MOST_STATES:
            raise TooLargeError(
                f"More than {MOST_STATES:,} pairs of a state and a hypothesis can be reached, "
                "which is look-ahead's limit. Use a message-passing planner."
            )
        target = _moves(model, fresh, np.arange(model.n_actions))[3]
        fresh = np.unique(target[~seen[target]])
        seen[fresh] = True
    if n_found == 0:
        raise InvalidInputError("The episode has already ended in every state of the belief.")
    return np.sort(np.concatenate(found))


def _utility(goal: Goal, model: Model, pairs: Array, n_steps: float) -> Array:
    """A terminal goal's weight, or the log of a per-step one's. The largest weight counts as 1."""
    table = by_state(goal).log_table[0]
    x, theta = np.divmod(pairs, model.n_hypotheses)
    logs = table[theta % len(table), x] - table.max()
    if not goal.use.every_step:
        return np.exp(logs)
    # A step on a zero costs more than all other steps together.
    worst = logs.min(initial=0, where=logs > -np.inf)
    return np.maximum(logs, (worst - 1) * (n_steps + 1))
