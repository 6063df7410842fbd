"""With no method, a cautious goal is an expected log weight over the moves too."""

import math

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import dfg
from tests.jax.test_jax import check_gradient
from tests.problems import in_float64, random_problem, seeds

CAUTIOUS, PLAIN = "cautious-info-seeking", "precise-info-seeking"


def lottery(win, loss=-5, **more):
    worth = {"safe": 0, "win": 5, "loss": loss}
    return dfg.build_model(
        start="safe",
        actions=["gamble", "pass"],
        step=lambda x, action, _: "safe" if action == "pass" else {"win": win, "loss": 1 - win},
        cautious_goal=lambda x, _: math.exp(worth[x]),
        max_steps=10,
        **more,
    )


@pytest.mark.parametrize(("win", "action"), [(0.1, "pass"), (0.6, "gamble"), (0.9, "gamble")])
def test_only_a_winning_bet_is_taken(backend, win, action):
    plan = dfg.plan(lottery(win))
    assert (plan.action_name, plan.method, bool(plan.converged)) == (action, CAUTIOUS, True)
    assert dfg.plan(plan.model, method=plan.method).action_name == action


@pytest.mark.parametrize(
    "options", [{"method": PLAIN}, {"sharpness": 100}, {"damping": 0.5}, {"iterations": 50}]
)
def test_a_method_or_one_of_its_settings_means_the_published_planner(options):
    plan = dfg.plan(lottery(0.1), **options)
    assert (plan.action_name, plan.method) == ("gamble", PLAIN)


def test_the_goal_of_the_call_decides():
    model = lottery(0.1)
    assert dfg.plan(model, goal=model.dense_goal()).method == PLAIN
    plain = dfg.Model(transition=model.dense_transition(), goal=model.dense_goal())
    plan = dfg.plan(plain, [1, 0, 0], horizon=3, cautious_goal=model.dense_goal())
    assert (plan.action, plan.method) == (1, CAUTIOUS)
    with pytest.raises(dfg.InvalidInputError, match="has no iterations"):
        dfg.plan(model, method=CAUTIOUS, iterations=3)


def test_the_faintest_risk_of_a_zero_rules_an_action_out(backend):
    moves = np.zeros((3, 3, 1, 2))
    moves[0, :, 0, 1], moves[1, :, 0, 0], moves[2, :, 0, 0] = 1, 1, 1e-300
    model = dfg.Model(transition=moves, cautious_goal=[1, 100, 0])
    plan = dfg.plan(model, [1, 0, 0], horizon=3)
    assert plan.action_probs.tolist() == [0, 1]
    backend.close(plan.state_marginals, [[1, 0, 0]] * 4)
    with pytest.raises(dfg.UnreachableGoalError, match="every way of acting risks"):
        dfg.plan(model, [0, 1, 0], horizon=3, cautious_goal=[0, 1, 0])


@in_float64
def test_a_forbidden_bet_is_not_taken(backend):
    plan = dfg.plan(lottery(0.9, allowed=lambda x, action: x != "win" or action == "pass"))
    assert plan.action_name == "gamble"
    assert not np.asarray(plan.channels.action)[:, 1, 0].any()
    backend.close(plan.state_marginals[2], [0.9, 0.09, 0.01])
    assert dfg.plan(plan.model, "win").action_probs.tolist() == [0, 1]


@in_float64
def test_it_is_as_curious_as_the_published_planner(backend):
    """A move that is random between two states that are alike changes nothing."""
    moves = np.zeros((4, 4, 1, 2))
    moves[0, :, 0, 0], moves[1:3, :, 0, 1] = 1, 0.5
    sign = np.full((2, 4, 2), 0.5)
    sign[:, 1:3] = np.array([[0.6, 0.4], [0.4, 0.6]])[:, None]
    model = dfg.Model(transition=moves, observation=[sign], cautious_goal=np.ones(4))
    plans = [dfg.plan(model, np.eye(4)[0], [0.5, 0.5], horizon=3, method=m) for m in (None, PLAIN)]
    backend.close(plans[0].free_energy, np.asarray(plans[1].free_energy))
    backend.close(plans[0].channels.observation, np.asarray(plans[1].channels.observation))
    assert plans[0].action == plans[1].action == 1


@settings(max_examples=15)
@given(seed=seeds, horizon=st.integers(1, 5))
def test_it_is_expected_utility_dynamic_programming(backend, seed, horizon):
    problem, sharpness = random_problem(seed, every_step=True), 100
    utility = np.random.default_rng(seed).normal(size=(4, 3))
    model = dfg.Model(transition=problem.transition, cautious_goal=np.exp(utility))
    moves = np.einsum("yxhu,h->xuy", problem.transition, problem.theta_belief)
    reward, hard, soft, policies = utility @ problem.theta_belief, 0, 0, []
    for _ in range(horizon):
        best, values = moves @ (reward + hard), moves @ (reward + soft)
        hard, soft = best.max(axis=1), logsumexp(sharpness * values, axis=1) / sharpness
        policies.insert(0, softmax(sharpness * values, axis=1))

    plan = dfg.plan(model, np.eye(4), problem.theta_belief, horizon=horizon)
    worth = horizon * math.log(3) - np.asarray(plan.free_energy) - reward
    backend.close(worth, soft, float32_atol=1e-5)
    backend.close(plan.action_probs, policies[0])
    assert (hard - best[range(4), np.asarray(plan.action)] <= horizon * math.log(3) / 100).all()
    marginals = [np.eye(4)[0]]
    for policy in policies:
        marginals.append(np.einsum("x,xu,xuy->y", marginals[-1], policy, moves))
    backend.close(plan[0].state_marginals, marginals)
    backend.close(plan[0].channels.action, policies)


@settings(max_examples=15)
@given(seed=seeds, horizon=st.sampled_from([1, 4]), restricts=st.booleans())
def test_the_backends_agree_with_the_oracle(fast_backend, seed, horizon, restricts):
    problem, rng = random_problem(seed, zeros=0.7), np.random.default_rng(seed)
    goal = rng.uniform(0.1, 1, (4, 3)) * (rng.random((4, 3)) > 0.1)
    rules = dfg.Rules(allowed=rng.random((4, 3, 3)) > 0.1 if restricts else None)
    model = problem.model(goal=None, cautious_goal=goal, rules=rules)
    beliefs = np.r_[np.eye(4)[:2], [problem.state_belief]], problem.theta_belief
    plan = dfg.plan(model, *beliefs, horizon=horizon)
    with dfg.use_backend("reference"):
        expected = dfg.plan(model, *beliefs, horizon=horizon)
    for field in ("status", "action_probs", "free_energy", "state_marginals"):
        fast_backend.close(getattr(plan, field), getattr(expected, field), 1e-7)


def test_very_uneven_rows(backend):
    """JAX keeps these as a flat list of edges."""
    n, states = 200, np.arange(200)
    moves = np.zeros((n, n, 1, 2))
    moves[states, states], moves[:, 0, 0, 0] = 1, 1 / n
    model = dfg.Model(transition=moves, cautious_goal=np.exp(states / n))
    plan = dfg.plan(model, states == 0, horizon=1)
    backend.close(plan.free_energy, math.log(2) - states.mean() / n)


def test_gradients_with_zeros(jax64):
    problem = random_problem(4, zeros=0.6)
    model, goal = problem.model(), np.random.default_rng(0).uniform(0.97, 1, (4, 3))
    goal[2, 0] = goal[3, 1] = 0

    def loss(packed):
        state, theta, goal = packed[:4], packed[4:7], packed[7:].reshape(4, 3)
        plan = dfg.plan(model, state, theta, cautious_goal=goal, horizon=3)
        return plan.action_probs[0] + 0.1 * plan.free_energy + plan.state_marginals[2, 1]

    point = np.r_[0.5, 0.3, 0, 0.2, 0, 0.4, 0.6, goal.ravel()]
    assert np.isfinite(jax.jit(loss)(point))
    check_gradient(loss, point)
