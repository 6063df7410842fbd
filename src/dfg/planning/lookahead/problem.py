"""A `Pomdp`, or a model with its rules, as the flat tables that are solved."""

from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import distinct
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.model.channels import NoiselessChannel
from dfg.model.objective import Objective
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead import rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.listing import Listing, list_pairs
from dfg.planning.lookahead.outcomes import Outcomes, combine
from dfg.planning.lookahead.progress import progress_of
from dfg.protocol.lookahead import FORBIDDEN, Rows


class Mdp(NamedTuple):
    """The problem of an agent that sees the state."""

    moves: Rows  # as in `Process`
    reward: Array
    progress: Array
    discount: float


class Sensing(NamedTuple):
    sights: Rows  # as in `Process`
    sensor: Array
    openings: Rows  # P(z, what is seen before the first action)
    readings: Array  # as in `Outcomes`: for each outcome, and then for each opening
    is_complete: bool  # whether they tell all that the agent will see


class FlatProblem(NamedTuple):
    mdp: Mdp
    final: Array  # (2, Z) the reward and the progress of where a finite horizon ends
    sensing: Sensing
    places: Array  # (Z,) each state's, in a flattened belief
    signature: Array  # numbers that tell the real sensors from others
    head_start: float  # what the starts that have already ended add to the value

    @property
    def start(self) -> Array:
        openings = self.sensing.openings
        return np.bincount(openings.column, openings.value, len(self.places))

    @property
    def is_open(self) -> Array:
        return self.mdp.reward > FORBIDDEN


def from_pomdp(pomdp: Pomdp, start: Array, horizon: int | None, discount: float) -> FlatProblem:
    (n_actions, n_states), first = pomdp.reward.shape, np.flatnonzero(start)
    states = np.arange(n_states)
    is_open = np.ones((n_states, n_actions), bool) if pomdp.allowed is None else pomdp.allowed.T
    if not is_open.any(axis=1).all():
        state = pomdp.states[is_open.any(axis=1).argmin()]
        raise InvalidInputError(f"allowed leaves no action in state {state}.")
    by_state = (states[:, None] + n_states * np.arange(n_actions)).ravel()
    moves = rows.picked(rows.from_scipy(pomdp.transition), by_state)
    mdp, outlook = with_progress(moves, pomdp.reward.T, is_open, None, horizon, discount)
    opening = np.arange(len(first)) if pomdp.fully_observed else np.zeros(len(first), int)
    openings = rows.from_entries(opening, first, start[first], opening[-1] + 1)
    sights, sensor = rows.from_scipy(pomdp.observation), n_states * np.arange(n_actions)
    signature = pomdp.observation @ _codes(len(pomdp.outcomes))
    final = np.array([np.zeros(n_states), outlook])
    readings = np.r_[np.arange(len(pomdp.outcomes)), first if pomdp.fully_observed else -1]
    sensing = Sensing(sights, sensor, openings, readings[:, None], True)
    return FlatProblem(mdp, final, sensing, states, signature, 0.0)


def from_model(
    model: Model, objective: Objective, start: Array, observes_first: bool, budget: Budget
) -> FlatProblem:
    """The pairs (x, θ) that can follow the belief `start`, which is flattened."""
    listing = list_pairs(model, np.flatnonzero(start), keeps_ended=objective.utility is not None)
    (x, theta), (pairs, is_open, row, target, column, chance) = listing.halves(model), listing
    source, action = np.divmod(row, model.n_actions)
    x_new, lasts = target // model.n_hypotheses, column >= 0

    def expected(by_move: Array) -> Array:
        return np.bincount(row, chance * by_move, is_open.size).reshape(is_open.shape)

    reward = expected(objective.for_move(x[source], action, x_new, theta[source]))
    arrival = objective.arrival(x_new, theta[source])
    arrivals = None if arrival is None else expected(arrival)
    moves = rows.from_entries(row[lasts], column[lasts], chance[lasts], is_open.size)
    span = objective.horizon, objective.discount
    mdp, outlook = with_progress(moves, reward, is_open, arrivals, *span)
    final = np.array([objective.at_horizon(x, theta), outlook])
    starts = np.flatnonzero(start)
    head_start = float(start[starts] @ objective.at_start(*np.divmod(starts, model.n_hypotheses)))
    sensing = _sensing(model, listing, start[pairs], observes_first, budget)
    return FlatProblem(mdp, final, sensing, pairs, _signature(model, x, theta), head_start)


def with_progress(
    moves: Rows,
    reward: Array,
    is_open: Array,
    arrivals: Array | None,
    horizon: int | None,
    discount: float,
) -> tuple[Mdp, Array]:
    reward = np.ascontiguousarray(reward * is_open)
    progress, outlook = progress_of(moves, reward, is_open, arrivals, horizon is not None)
    reward[~is_open] = FORBIDDEN
    return Mdp(moves, reward, progress, float(discount)), outlook


def _sensing(
    model: Model, listing: Listing, start: Array, observes_first: bool, budget: Budget
) -> Sensing:
    """With noise, each action gets a sensor fitted to the states that it can lead to."""
    (x, theta), n, first = listing.halves(model), len(start), np.flatnonzero(start)

    sets, set_of = model.sensor_sets()

    def fitted(states: Array, kind: int) -> Outcomes:
        outcomes = combine(sets[kind], x[states], theta[states], budget)
        return outcomes._replace(state=states[outcomes.state])

    if all(channel.certain_outcomes(x, theta) is not None for own in sets for channel in own):
        sensors, sensor = [fitted(np.arange(n), kind) for kind in range(len(sets))], set_of
    else:
        arrives, lasts = np.zeros((model.n_actions, n), bool), listing.column >= 0
        arrives[listing.row[lasts] % model.n_actions, listing.column[lasts]] = True
        keys = distinct(arrives)[1] * len(sets) + set_of
        _, examples, sensor = np.unique(keys, return_index=True, return_inverse=True)
        sensors = []
        for action in examples:
            sensors.append(fitted(np.flatnonzero(arrives[action]), set_of[action]))
            limits.SEARCH_SIGHTS.check(sum(len(own.state) for own in sensors), "Look-ahead")
    row = np.concatenate([k * n + outcomes.state for k, outcomes in enumerate(sensors)])
    offsets = np.cumsum([0, *(len(outcomes.readings) for outcomes in sensors)])
    outcome = np.concatenate([s.outcome + k for s, k in zip(sensors, offsets, strict=False)])
    chance = np.concatenate([outcomes.chance for outcomes in sensors])
    sights = rows.from_entries(row, outcome, chance, len(sensors) * n)

    seen = combine(model.channels if observes_first else [], x[first], theta[first], budget)
    states, n_openings = first[seen.state], len(seen.readings)
    openings = rows.from_entries(seen.outcome, states, seen.chance * start[states], n_openings)
    shown_first = seen.readings if observes_first else np.full((1, len(model.channels)), -1)
    readings = np.concatenate([*(outcomes.readings for outcomes in sensors), shown_first])
    is_complete = all(outcomes.complete for outcomes in (*sensors, seen))
    return Sensing(sights, n * sensor.astype(np.int64), openings, readings, is_complete)


def _codes(n_outcomes: int) -> Array:
    """A number for each outcome, such that two distributions hardly ever have the same mean."""
    return 2 + np.sin(np.arange(n_outcomes) ** 2 + 1.0)


def _signature(model: Model, x: Array, theta: Array) -> Array:
    signature = np.zeros(len(x))
    channels = [channel for own in model.sensor_sets()[0] for channel in own]
    for channel, weight in zip(channels, _codes(len(channels)), strict=True):
        codes = weight * _codes(channel.n_outcomes)
        if isinstance(channel, NoiselessChannel):
            signature += codes[channel.outcome[x]]
        else:
            signature += (codes @ channel.tables)[channel.index[x], theta % channel.n_hypotheses]
    return signature
