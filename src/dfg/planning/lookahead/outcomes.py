"""Many sensors as one, whose outcomes are the leaves of a decision tree.

Together the sensors can have far too many outcomes to branch on. The tree asks the most
informative ones first. An agent can always ignore what the tree leaves out, so a lower bound found
with it still holds.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.model.channels import Channel, TableChannel
from dfg.planning.lookahead.budget import Budget

LEAVES_PER_STATE = 256
# If that many will not hold every outcome anyway, a split has to gain this many nats on average.
WORTHWHILE = 1e-3
LEAST_LEAVES_PER_STATE, USUAL_ROOM = 4, 1_000_000  # entries: a large problem gets fewer leaves
NOTHING = 1e-12  # nats


class Outcomes(NamedTuple):
    """The non-zero P(outcome | state)."""

    state: Array
    outcome: Array
    chance: Array
    readings: Array  # (outcomes, sensors) what each sensor shows in each, or -1 if it is not asked
    complete: bool  # whether they tell as much as the sensors do


class _Leaf(NamedTuple):
    states: Array
    chances: Array
    answers: Array  # of each noisy sensor, or -1


def _entropy_terms(chances: Array) -> Array:
    return -chances * np.log(chances + (chances == 0))


def combine(channels: Sequence[Channel], states: Array, thetas: Array, budget: Budget) -> Outcomes:
    """One sensor for the given pairs (x, θ), which count as equally likely."""
    group, noisy, width = np.zeros(len(states), np.int64), [], 0
    readings = np.full((1, len(channels)), -1, np.int32)
    for k, channel in enumerate(channels):
        if (shown := channel.certain_outcomes(states, thetas)) is not None:
            keys, group = np.unique(group * channel.n_outcomes + shown, return_inverse=True)
            readings = readings[keys // channel.n_outcomes]
            readings[:, k] = keys % channel.n_outcomes
            continue
        assert isinstance(channel, TableChannel)
        width += channel.n_outcomes
        limits.SEARCH_READINGS.check(width * len(states), "Look-ahead")
        noisy.append(channel.rows(states, thetas))
    if not noisy or len(states) == 0:
        return Outcomes(np.arange(len(states)), group, np.ones(len(states)), readings, True)

    groups = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    roots = [_Leaf(members, np.ones(len(members)), np.full(len(noisy), -1)) for members in groups]
    n_shown = math.prod(float((table > 0).sum(axis=1).mean()) for table in noisy)
    least = 0.0 if n_shown <= LEAVES_PER_STATE else WORTHWHILE
    room = min(LEAVES_PER_STATE * len(states), USUAL_ROOM)
    room = max(room, LEAST_LEAVES_PER_STATE * len(states))
    leaves, complete = _grow(roots, noisy, room - len(states), least, budget.part(1))
    outcome = np.repeat(np.arange(len(leaves)), [len(leaf.states) for leaf in leaves])
    members, chances, answers = zip(*leaves, strict=True)
    readings = readings[group[[own[0] for own in members]]]
    readings[:, readings[0] < 0] = answers
    return Outcomes(np.concatenate(members), outcome, np.concatenate(chances), readings, complete)


def _grow(
    fresh: list[_Leaf], noisy: list[Array], room: int, least: float, budget: Budget
) -> tuple[list[_Leaf], bool]:
    """Split the leaf that gains most for its size, while there is gain, room and time."""
    starts = np.cumsum([0, *(table.shape[1] for table in noisy[:-1])])
    readings = np.concatenate(noisy, axis=1)
    noise = np.add.reduceat(_entropy_terms(readings), starts, axis=1)
    done: list[_Leaf] = []
    waiting: list[tuple[float, int, int, _Leaf]] = []
    order = count()
    while True:
        for i, leaf in enumerate(fresh):
            if budget.is_over():
                return done + fresh[i:] + [entry[-1] for entry in waiting], False
            rows = slice(None) if len(leaf.states) == len(readings) else leaf.states
            weights = leaf.chances / leaf.chances.sum()
            spread = np.add.reduceat(_entropy_terms(weights @ readings[rows]), starts)
            gains = (spread - weights @ noise[rows]) * (leaf.answers < 0)
            best = int(gains.argmax())
            if gains[best] > NOTHING:
                worth = gains[best] * leaf.chances.mean()
                heapq.heappush(waiting, (-worth, next(order), best, leaf))
            else:
                done.append(leaf)
        if not waiting or room <= 0 or -waiting[0][0] < least:
            return done + [entry[-1] for entry in waiting], not waiting
        _, _, sensor, leaf = heapq.heappop(waiting)
        is_asked = np.arange(len(noisy)) == sensor
        joint = noisy[sensor][leaf.states].T * leaf.chances
        limits.SEARCH_SIGHTS.check(n_entries := int(np.count_nonzero(joint)), "Look-ahead")
        fresh = [
            _Leaf(leaf.states[p > 0], p[p > 0], np.where(is_asked, shown, leaf.answers))
            for shown, p in enumerate(joint)
            if p.any()
        ]
        room -= n_entries - len(leaf.states)
