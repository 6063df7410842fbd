import numpy as np
import pytest

import dfg
from tests import problems
from tests.problems import CASES, Problem, in_float64


@problems.on_each_backend("options", [{"method": "dyn-channel", "iterations": 4}, {"sharpness": 3}])
def test_a_batch_equals_its_items(backend, options):
    model, rng = Problem.from_case(CASES[1]).model(), np.random.default_rng(0)
    states, thetas = rng.dirichlet(np.ones(4), 11), rng.dirichlet(np.ones(3), 11)
    batch = dfg.plan(model, states, thetas, horizon=4, **options)
    singles = [
        dfg.plan(model, *pair, horizon=4, **options) for pair in zip(states, thetas, strict=True)
    ]
    for field in ("action_probs", "action", "free_energy", "state_marginals"):
        backend.close(getattr(batch, field), [getattr(single, field) for single in singles])
    shared = dfg.plan(model, states, thetas[0], horizon=4, **options)
    backend.close(shared.action_probs[0], singles[0].action_probs)


@problems.on_each_backend("options", [{"method": "loopy-bp"}, {}])
def test_one_bad_item_does_not_spoil_the_rest(backend, options):
    model, start = problems.grid(1, 4)
    good = np.roll(start, 2)
    beliefs = np.array([good, start, good * 2, good * np.nan, good * 2 - start, good])
    plan = dfg.plan(model, beliefs, horizon=1, **options)
    expected = ["OK", "UNREACHABLE_GOAL", *["INVALID_INPUT"] * 3, "OK"]
    assert [dfg.Status(code).name for code in plan.status.tolist()] == expected
    assert plan.action.tolist() == [4, -1, -1, -1, -1, 4]
    backend.close(plan.action_probs[:, 4], [1, 0, 0, 0, 0, 1])
    assert not np.asarray(plan.action_probs)[1:5].any()
    assert plan.free_energy[1:5].tolist() == [np.inf] * 4
    assert "3 INVALID_INPUT" in repr(plan)


@in_float64
def test_a_goal_is_never_read_as_a_batch(backend):
    model = dfg.Model(next_state=[[[0], [1]]] * 2, action_prior=[0.5, 0.5])
    beliefs, goals = np.eye(2), [[0, 1], [1, 0]]
    plan = dfg.plan(model, beliefs, horizon=2, goal_per_item=goals)
    for item, goal in enumerate(goals):
        alone = dfg.plan(model, beliefs[item], horizon=2, goal=goal)
        backend.close(plan.action_probs[item], alone.action_probs)
        backend.close(plan.state_marginals[item, -1], goal)
    with pytest.raises(ValueError, match="goal has 2 hypotheses"):
        dfg.plan(model, beliefs, horizon=2, goal=goals)


def test_a_batch_takes_a_warm_start():
    problem = Problem.from_case(CASES[1])
    given = problem.model(), np.eye(4), problem.theta_belief
    options = {"horizon": 3, "method": "vbp-channel"}
    resumed = dfg.plan(
        *given, iterations=2, warm_start=dfg.plan(*given, iterations=2, **options), **options
    )
    np.testing.assert_allclose(
        resumed.action_probs, dfg.plan(*given, iterations=4, **options).action_probs
    )


def test_results_do_not_depend_on_batch_size_or_threads(monkeypatch):
    for world, method in ((dfg.envs.Wumpus(), "dyn-channel"), (dfg.envs.RockSample(), "aif-mp")):
        options = {"method": method, "iterations": 30 if method == "dyn-channel" else None}
        monkeypatch.setenv("DFG_NUM_THREADS", "3")
        together = dfg.experiments.play(world, 20, **options)
        monkeypatch.setenv("DFG_NUM_THREADS", "1")
        for size in (1, 7):
            apart = dfg.experiments.play(world, 20, batch_size=size, **options)
            np.testing.assert_array_equal(apart, together)


@in_float64
def test_items_with_one_theta_belief_share_a_sweep(backend, monkeypatch):
    world, rng = dfg.envs.FrozenLake(), np.random.default_rng(0)
    states = rng.dirichlet(np.ones(32), 6)
    thetas = rng.dirichlet(np.ones(15), 2)[[0, 1, 1, 0, 1, 1]]
    states[0] *= 2
    apart = dfg.plan(world.model, states, thetas)
    monkeypatch.setattr(dfg.planning.messages.request, "WORTH_SHARING", 0)
    monkeypatch.setattr(dfg.planning.messages.request, "GROUP_OVERHEAD", 0)
    monkeypatch.setattr(apart._request, "schemes", apart._request.schemes._replace(solve=None))
    shared = dfg.plan(world.model, states, thetas)
    for field in ("action_probs", "free_energy", "status"):
        backend.close(getattr(shared, field), np.asarray(getattr(apart, field)))
