"""From joint beliefs to actions."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dfg.backend import active
from dfg.core import Array
from dfg.core.arrays import distinct, logs
from dfg.filtering.flat import Beliefs
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.planning.messages.diagnosis import goal_distance
from dfg.planning.messages.request import prepare
from dfg.planning.messages.settings import MOST_STEPS, Settings
from dfg.protocol.messages import Query

LIKELY = math.log(1e-4)  # relative to the likeliest state; the others share one plan
MOST_GROUPS = 256
TINY = 1.2e-38  # the least normal float32


class Choice(NamedTuple):
    action: Array  # (N,) -1 where the goal is out of reach
    action_probs: Array  # (N, A)
    horizon: Array  # (N,) the last one tried


class Starts(NamedTuple):
    """What to plan from: for each item, one or more parts of its belief."""

    item: Array  # (G,) ascending
    log_mass: Array  # (G,)
    state: Array  # (G, S) probabilities
    theta: Array  # (G, H)


def _probabilities(log_values: Array) -> Array:
    """exp, without ruling out what is merely very unlikely."""
    values = np.exp(log_values, dtype=np.float64)
    return np.maximum(values, TINY, out=values, where=log_values > -np.inf)


def _parts(joint: Array, state: Array) -> tuple[Array, Array, Array]:
    """Split one belief by q(θ | x): each part's log mass, log q(x) and log q(θ)."""
    possible = np.flatnonzero(state > -np.inf)
    conditional = joint[possible] - state[possible, None]
    rounding = math.sqrt(np.finfo(joint.dtype).eps)
    _, label = distinct(np.round(conditional / rounding) + 0.0)
    mass = np.full(label.max() + 1, -np.inf)
    np.logaddexp.at(mass, label, state[possible])
    rank = np.argsort(np.argsort(-mass, kind="stable"))
    n_likely = min(int((mass >= mass.max() + LIKELY).sum()), MOST_GROUPS - 1)
    part = np.minimum(rank, n_likely)[label]

    theta = np.full((part.max() + 1, joint.shape[1]), -np.inf)
    np.logaddexp.at(theta, part, joint[possible])
    mass = np.logaddexp.reduce(theta, axis=1)
    states = np.full((len(mass), len(state)), -np.inf)
    states[part, possible] = state[possible] - mass[part]
    return mass, states, theta - mass[:, None]


def _starts(model: Model, beliefs: Beliefs, joint: bool) -> Starts:
    item, log_mass = np.arange(len(beliefs.joint)), np.zeros(len(beliefs.joint))
    state, theta = beliefs.state, beliefs.theta
    if joint and model.n_hypotheses > 1 and len(beliefs.states) > 1:
        parts = list(map(_parts, beliefs.joint, beliefs.state))
        item = np.repeat(item, [len(part[0]) for part in parts])
        log_mass, state, theta = map(np.concatenate, zip(*parts, strict=True))
    everywhere = np.zeros((len(item), model.n_states))
    everywhere[:, beliefs.states] = _probabilities(state)
    return Starts(item, log_mass, everywhere, _probabilities(theta))


def _plan(model: Model, settings: Settings, goal: Goal | None, starts: Starts) -> Choice:
    """Plan from every part, and add each item's unnormalised results."""
    backend = active()
    request, precision = prepare(backend, model, settings, goal), backend.precision()
    state = starts.state.astype(precision, copy=False)
    theta = starts.theta.astype(precision, copy=False)
    made = request.solve_batch(Query(state, theta, request.log_goal))
    action, probs = np.array(made.action), np.array(made.action_probs)
    if len(starts.item) > starts.item[-1] + 1:
        scores = logs(probs) + (starts.log_mass - np.asarray(made.free_energy))[:, None]
        scores = np.logaddexp.reduceat(scores, np.flatnonzero(np.diff(starts.item, prepend=-1)))
        chosen = [backend.choose(row[None], request.task.options.tie) for row in scores]
        probs, action, _ = map(np.array, zip(*chosen, strict=True))
    return Choice(action, probs, np.full(len(action), settings.horizon))


def choose(
    model: Model,
    settings: Settings,
    goal: Goal | None,
    joint: bool,
    beliefs: Beliefs,
    steps_left: int | None,
) -> Choice:
    """Each item's action. Where a terminal goal is out of reach, the horizon doubles."""
    if steps_left is not None and steps_left < settings.horizon:
        settings = settings._replace(horizon=steps_left)
    starts = _starts(model, beliefs, joint)
    choice = _plan(model, settings, goal, starts)
    stuck = np.flatnonzero(choice.action < 0)
    aim = goal or model.goal
    if len(stuck) == 0 or aim is None or aim.use.every_step:
        return choice

    longest = min(steps_left or 2 * model.n_states, MOST_STEPS)
    hoped = np.isin(starts.item, stuck)
    nearest = goal_distance(model, aim, starts.state[hoped].max(0), starts.theta[hoped].max(0))
    if settings.horizon < longest and nearest <= longest:
        longer = settings._replace(horizon=min(2 * settings.horizon, longest))
        again = choose(model, longer, goal, joint, beliefs.select(stuck), steps_left)
        for field, better in zip(choice, again, strict=True):
            field[stuck] = better
    return choice


def once_each(
    choose: Callable[[Beliefs, int], Choice], joint: bool, beliefs: Beliefs, steps_left: int
) -> Choice:
    """Choose only once for items with the very same belief."""
    seen = beliefs.joint if joint else np.concatenate([beliefs.state, beliefs.theta], axis=1)
    _, label = distinct(seen)
    choice = choose(beliefs.select(np.unique(label, return_index=True)[1]), steps_left)
    return Choice(*(field[label] for field in choice))
