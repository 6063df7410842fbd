"""What a solution does from its start, as a small graph."""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index, entries_of
from dfg.planning.lookahead.solution import Solution
from dfg.planning.lookahead.vectors import Held

SAME_BELIEF = 0.02  # beliefs that agree to this, and have one action, are one node
START, END = -1, -2


class Situation(NamedTuple):
    action: int
    depth: int
    place: int  # of the likeliest state, in a flattened belief
    certainty: float  # its probability


class Link(NamedTuple):
    source: int  # a situation's position, or START
    target: int  # likewise, or END
    readings: Array | None  # what each sensor shows, or -1
    chance: float


def unfold(solution: Solution, most: int) -> tuple[list[Situation], list[Link], bool]:
    """The likeliest situations, the links between them, and whether there are no others."""
    problem, horizon = solution.solved.problem, solution.horizon
    openings, readings = problem.sensing.openings, problem.sensing.readings
    order, is_whole = count(), True
    waiting: list[tuple[float, int, int, Link, Array, Array]] = []

    def expect(
        reach: float, depth: int, source: int, outcome: int, states: Array, weights: Array
    ) -> None:
        link = Link(source, END, readings[outcome], float(weights.sum()))
        heapq.heappush(waiting, (-reach * link.chance, next(order), depth, link, states, weights))

    n_openings = len(openings.start) - 1
    for i in range(n_openings):
        entries = slice(openings.start[i], openings.start[i + 1])
        expect(1, 0, START, i - n_openings, openings.column[entries], openings.value[entries])

    situations: list[Situation] = []
    links: list[Link] = []
    known: dict[tuple[int, bytes, bytes], int] = {}
    while waiting:
        unlikelihood, _, depth, link, states, weights = heapq.heappop(waiting)
        if depth == horizon or link.chance == 0:
            links.append(link._replace(readings=None))
            continue
        order_of = states.argsort()
        held = Held(
            np.zeros(len(states), int),
            as_index(states[order_of]),
            weights[order_of] / link.chance,
            1,
        )
        action = int(solution.choose(held, horizon and horizon - depth)[0])
        levels = np.rint(held.weight / held.weight.max() / SAME_BELIEF)
        key = action, held.state[levels > 0].tobytes(), levels[levels > 0].tobytes()
        if key not in known and (len(situations) == most or action < 0):
            is_whole = False
            continue
        links.append(link._replace(target=known.setdefault(key, len(situations))))
        if known[key] == len(situations):
            likeliest, ends = held.weight.argmax(), 1.0
            place = int(problem.places[held.state[likeliest]])
            situations.append(Situation(action, depth, place, float(held.weight[likeliest])))
            for outcome, *belief in _branches(solution, held, action):
                expect(-unlikelihood, depth + 1, known[key], outcome, *belief)
                ends -= belief[1].sum()
            if ends > 1e-9:
                links.append(Link(known[key], END, None, ends))
    return situations, links, is_whole


def _branches(solution: Solution, held: Held, action: int) -> Iterator[tuple[int, Array, Array]]:
    """Each outcome, with its states and their joint chances."""
    problem = solution.solved.problem
    moves, (sights, sensor, *_) = problem.mdp.moves, problem.sensing
    entry, owner = entries_of(moves.start, held.state * np.int64(len(sensor)) + action)
    reached, position = np.unique(moves.column[entry], return_inverse=True)
    predicted = np.bincount(position, moves.value[entry] * held.weight[owner])
    entry, owner = entries_of(sights.start, sensor[action] + reached)
    outcomes, joint = sights.column[entry], sights.value[entry] * predicted[owner]
    for outcome in np.unique(outcomes):
        yield int(outcome), reached[owner[outcomes == outcome]], joint[outcomes == outcome]
