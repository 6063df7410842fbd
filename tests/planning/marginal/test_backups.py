"""The primitives against the oracle, and a backup against enumeration and finite differences."""

import math

import numpy as np
import pytest

from dfg import numba, reference
from dfg.planning.marginal import desks
from dfg.planning.marginal.learners import KINDS, Walker
from dfg.planning.marginal.task import Point
from dfg.protocol.marginal import NONE
from dfg.schemes.marginal import values as backups
from tests.factored_models import Enumerated, random_world
from tests.planning.marginal.worlds import (
    random_marginals,
    random_tangents,
    separate_world,
    task_of,
)

WIDTH = KINDS[0].width


@pytest.mark.parametrize("seed", range(20))
def test_diagrams_agree_with_the_oracle(seed):
    task, rng = task_of(random_world(seed, 5)), np.random.default_rng(seed)
    functions, first = task.process.functions, task.process.first
    store = np.r_[random_marginals(task, rng), random_marginals(task, rng)]
    store[rng.random(len(store)) < 0.2] = 0
    at, flow = np.r_[first[:-1], first[-1] + first[:-1]], np.zeros((len(functions.slot), 2))
    for f, size in enumerate(functions.index["n_outcomes"]):
        worth, found = rng.normal(size=size), []
        for backend in numba, reference:
            chances, slopes = np.full(size, np.nan), np.ones(len(store))
            backend.outcome_chances(functions, f, at, store, flow, chances)
            backend.add_slopes(functions, f, at, store, flow, worth, slopes, at)
            found.append(np.r_[chances, slopes])
        np.testing.assert_allclose(*found, atol=1e-12)


@pytest.mark.parametrize("count", [1, 7, 8, 61])
def test_the_best_tangent_agrees_with_the_oracle_whatever_was_scored_before(count):
    rng = np.random.default_rng(count)
    world = separate_world(count, 3)
    world["variables"]["wide"] = {"values": range(count % 5 + 7)}
    task = task_of(world)
    first, tangents = task.process.first, random_tangents(task, rng, count, 0.1).tangents
    store = np.concatenate([random_marginals(task, rng) for _ in range(30)] + [[0]])
    board = desks.new_desk(task.process, WIDTH).board._replace(
        row_of=np.zeros(len(store), np.int32)
    )
    board.state.context, at, context = NONE, first[:-1].copy(), 0
    for _ in range(300):
        i, context = rng.integers(len(at)), context if rng.random() < 0.99 else 1 - context
        at[i] = first[i] + first[-1] * rng.integers(30)
        ours, theirs = (
            b.best_tangent(tangents, context, first, at, store, board) for b in (numba, reference)
        )
        assert ours == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_action_values_equal_enumeration(seed):
    world, rng = separate_world(seed), np.random.default_rng(seed)
    task, listed = task_of(world), Enumerated(world)
    values, marginals = random_tangents(task, rng, 4), random_marginals(task, rng)
    first, contexts = task.process.first, task.contexts
    cells = np.array([[first[0] + s["h0"], first[1] + s["h1"], -1] for s in listed.states])
    place = np.array([state["place"] for state in listed.states])
    belief = marginals[cells[:, :2]].prod(axis=1) * (place == 0)
    expected = []
    for action in world["actions"]:
        value = belief @ [sum(pay(s, action) for pay in world["rewards"]) for s in listed.states]
        ahead = belief @ listed.moves(action) * listed.goes_on()
        for there, x, y in ((p, x, y) for p in range(2) for x in "xy" for y in "xy"):
            weights = ahead * listed.fits({"place": there, "on h0": x, "on h1": y}, action)
            if weights.any():
                planes = values.tangents.slopes[contexts[there,]][cells, :4].sum(axis=1)
                value += 0.8 * (weights @ planes).max()
        expected.append(value)
    walker = Walker(task, 1)
    walker._desk.tree.state.forking = 0
    found = walker.decide(values, Point(contexts[0,], marginals), [])[1]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(25))
def test_slopes_equal_finite_differences_where_functions_read_several_factors(seed):
    task, rng = task_of(random_world(seed, restricts=False)), np.random.default_rng(seed)
    process, values = task.process, random_tangents(task, rng, 1)
    desk, marginals = desks.new_desk(process, WIDTH), random_marginals(task, rng)

    def value(belief):
        return backups.differentiate(reference, process, values, desk, 0, belief, seed % 2)

    direction = random_marginals(task, rng) - marginals
    rise = value(marginals + 1e-5 * direction) - value(marginals - 1e-5 * direction)
    assert math.isfinite(value(marginals))
    assert desk.tape.slopes[: len(marginals)] @ direction == pytest.approx(rise / 2e-5, abs=2e-4)
