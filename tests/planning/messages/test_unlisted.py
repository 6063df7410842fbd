"""The θ-prior planners on a factored model equal those on its flat form."""

import numpy as np
import pytest

import dfg
from dfg.planning.messages import unlisted
from tests.factored_models import Enumerated, built, random_world

THETA_PRIOR = ("aif-mp", "precise-info-seeking", "region-extended")
GOALS = ("goal", "terminal_goal", "cautious_goal")


@pytest.fixture(autouse=True)
def never_listed(monkeypatch):
    monkeypatch.setattr(unlisted, "FEW_HYPOTHESES", 0)


def check_plans(seed, close, **options):
    model = built(random_world(seed, n_static=2, restricts=seed % 2, goal=GOALS[seed % 3]))
    ours, theirs = (dfg.plan(m, horizon=4, **options) for m in (model, model.flatten()))
    assert not ours._request.lists_theta
    close(ours.action_probs, theirs.action_probs, 1e-7)
    close(ours.free_energy, theirs.free_energy, 1e-7)
    return ours, theirs


@pytest.mark.parametrize("method", [*THETA_PRIOR, None])
@pytest.mark.parametrize("seed", range(6))
def test_plans(seed, method):
    def close(ours, theirs, tolerance):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance)

    ours, theirs = check_plans(seed, close, method=method)
    expected = theirs.state_marginals.reshape(5, -1, ours.state_marginals.shape[1]).sum(axis=1)
    close(ours.state_marginals, expected, 1e-7)
    if method:
        check_plans(seed, close, method=method, iterations=5)


def test_on_every_backend(backend):
    check_plans(0, backend.close, method="aif-mp")


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("seed", range(16))
def test_agents_whose_beliefs_tie_the_variables(seed, joint):
    world = random_world(seed, 5, n_static=3, restricts=seed % 2, goal=GOALS[seed % 3])
    model, options = (
        built(world),
        {"method": THETA_PRIOR[seed // 3 % 3], "horizon": 3, "joint": joint},
    )
    ours, theirs = dfg.Agent(model, **options), dfg.Agent(model.flatten(), **options)
    for action, shown, _, _ in Enumerated(world).episode(seed, 4):
        for agent in (ours, theirs):
            agent.step(shown, last_action=action)
        np.testing.assert_allclose(ours.action_probs, theirs.action_probs, atol=1e-6)


def test_a_plan_from_an_agents_marginals_and_with_another_goal():
    model = built(random_world(1, n_static=2, goal="goal"))
    agent = dfg.Agent(model, {"v0": 1, "v3": 0})
    goal = np.random.default_rng(0).random(model.n_states)
    ours = dfg.plan(model, agent.marginals, horizon=3, terminal_goal=goal)
    theirs = dfg.plan(model, agent.state_belief, agent.theta_belief, horizon=3, terminal_goal=goal)
    assert (ours._request.lists_theta, theirs._request.lists_theta) == (False, True)
    np.testing.assert_allclose(ours.action_probs, theirs.action_probs, atol=1e-9)
    with pytest.raises(dfg.InvalidInputError, match="never listed θ"):
        _ = ours.channels.observation


@pytest.mark.parametrize("method", ["loopy-bp", "vbp-channel"])
def test_the_other_planners_run_on_the_flat_form(method):
    world = random_world(2, restricts=False, goal="goal")
    model, options = built(world), {"method": method, "horizon": 3, "iterations": 4}
    ours, theirs = dfg.Agent(model, **options), dfg.Agent(model.flatten(), **options)
    for action, shown, _, _ in Enumerated(world).episode(0, 3):
        assert ours.step(shown, last_action=action) == theirs.step(shown, last_action=action)
        np.testing.assert_allclose(ours.action_probs, theirs.action_probs, atol=1e-9)
