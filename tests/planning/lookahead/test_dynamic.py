"""Problems in which nothing is hidden, and a discount of 1."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import dfg
import dfg.gym
from benchmarks import everyday
from dfg.experiments import play
from dfg.planning.lookahead import dynamic
from tests.planning.lookahead.test_lookahead import seeds, sparse_rows


def random_mdp(seed, n_states=9):
    """The last state is an ending that every action may lead to. Action 0 is always allowed."""
    rng = np.random.default_rng(seed)
    moves, reward = sparse_rows(rng, 3, n_states, n_states), rng.normal(size=(3, n_states))
    moves = 0.98 * moves + 0.02 * (np.arange(n_states) == n_states - 1)
    moves[:, -1], reward[:, -1] = np.eye(n_states)[-1], 0
    return moves, reward, (rng.random((3, n_states)) < 0.7) | (np.arange(3) == 0)[:, None]


@given(seeds, st.sampled_from([0.5, 0.99, 0.99999, 1.0]), st.booleans())
def test_no_horizon_equals_a_linear_program(seed, discount, by_policy_iteration):
    moves, reward, allowed = random_mdp(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dynamic, "MOST_SWEEPS", 0 if by_policy_iteration else dynamic.MOST_SWEEPS)
        solution = dfg.solve(dfg.Pomdp(moves, None, reward, allowed=allowed, discount=discount))
    rows = (discount * moves - np.eye(9))[allowed]
    best = linprog(np.ones(9), rows, -reward[allowed], bounds=[(None, None)] * 8 + [(0, 0)]).x
    assert (solution.method, solution.converged) == ("dynamic-programming", True)
    np.testing.assert_allclose([*map(solution.value_at, np.eye(9))], best, rtol=1e-6, atol=1e-6)
    assert solution.value == pytest.approx(best.mean(), abs=1e-6)


@given(seeds, st.sampled_from([1, 2, 7, 33, 3000]), st.sampled_from([0.9, 1.0]))
def test_a_horizon_equals_backward_induction(seed, horizon, discount):
    moves, reward, allowed = random_mdp(seed)
    pomdp = dfg.Pomdp(moves, None, reward, allowed=allowed, discount=discount)
    solution, values = dfg.solve(pomdp, horizon=horizon), np.zeros(9)
    for steps in range(1, horizon + 1):
        q = np.where(allowed, reward + discount * moves @ values, -np.inf)
        values = q.max(axis=0)
        if steps in (1, 2, horizon):
            chosen = [solution.act(belief, steps) for belief in np.eye(9)]
            np.testing.assert_allclose(q[chosen, range(9)], values, rtol=1e-8)
            np.testing.assert_allclose(
                solution.action_values(np.eye(9)[0], steps), q[:, 0], rtol=1e-8
            )
    np.testing.assert_allclose([solution.value, solution.upper_bound], values.mean(), rtol=1e-8)


def corridor(**more):
    return dfg.build_model(
        start=0,
        actions=["wait", "go"],
        step=lambda x, u, _: {x + 1: 0.8, x: 0.2} if u == "go" else x,
        sensors={"place": lambda x, _: x},
        success=lambda x, _: x == 3,
        **more,
    )


@pytest.mark.parametrize(("discount", "value"), [(0.9999, -3.7494), (1, -3.75)])
def test_a_discount_near_one(backend, discount, value):
    solution = dfg.solve(corridor(reward=lambda *_: -1, discount=discount))
    assert (solution.converged, solution.discount) == (True, discount)
    assert solution.value == pytest.approx(value, abs=5e-5)


@pytest.mark.parametrize("max_steps", [None, 200, 10**9])
def test_waiting_for_free_is_no_reason_to_wait(max_steps):
    agent = dfg.Agent(corridor(max_steps=max_steps))
    assert [agent.step(x) for x in range(3)] == [1] * 3
    assert (agent.solution.value, agent.discount) == (pytest.approx(1), 1)


def test_waiting_for_ever_can_be_best_and_a_debt_cannot_be_put_off():
    moves = np.eye(3)[[[0, 2, 2], [1, 2, 2]]]
    solution = dfg.solve(dfg.Pomdp(moves, None, [[0, -2, 0], [1, -2, 0]], start=[1, 0, 0]))
    assert (solution.value, solution.action) == (0, 0)


@pytest.mark.parametrize("pay", [-1, 1])
def test_discount_one_is_refused_only_where_the_best_policy_may_never_end(pay):
    moves = [[[0, 0, 1], [0, 1, 0], [0, 0, 1]], [[0, 1e-6, 1 - 1e-6], [0, 1, 0], [0, 0, 1]]]
    tables = moves, None, [[-5, pay, 0], [-1, pay, 0]]
    if pay < 0:
        assert dfg.solve(dfg.Pomdp(*tables, start=[1, 0, 0])).value == pytest.approx(-5)
    with pytest.raises(dfg.InvalidInputError, match="Give a horizon"):
        dfg.solve(dfg.Pomdp(*tables, allowed=[[pay > 0, 1, 1], [1, 1, 1]], start=[1, 0, 0]))


def test_a_large_process_that_mixes_quickly_is_not_factorised(monkeypatch):
    monkeypatch.setattr("scipy.sparse.linalg.splu", None)
    rng, n = np.random.default_rng(0), 3000
    places = np.arange(2 * n).repeat(5), rng.integers(n, size=10 * n)
    moves, reward = sparse.csr_array((np.full(10 * n, 0.2), places)), rng.random((2, n))
    solution = dfg.solve(dfg.Pomdp(moves, None, reward, discount=0.99999))
    values = solution.vectors.max(axis=0)
    again = (reward + 0.99999 * (moves @ values).reshape(2, n)).max(axis=0)
    np.testing.assert_allclose(again, values, rtol=1e-11)


def test_slippery_cliff_walking_has_its_known_value():
    env = gymnasium.make("CliffWalking-v1", is_slippery=True, max_episode_steps=200)
    solution = dfg.solve(dfg.gym.from_table(env).model)
    assert (round(solution.value, 4), solution.converged) == (-64.7023, True)


def test_something_hidden_that_does_not_matter_needs_no_search():
    solution = dfg.solve(dfg.build_model(**everyday.cliff(), hypotheses=["rain", "sun"]))
    assert (solution.method, round(solution.value, 4)) == ("dynamic-programming", -64.7023)


def test_with_something_hidden_discount_one_needs_no_horizon():
    model = dfg.build_model(**everyday.two_cues(None))
    played, solution = play(model, 50), dfg.solve(model)
    assert (solution.value, solution.converged) == (pytest.approx(1), True)
    assert played.success.all()
    assert played.steps.mean() <= 10
    costly = dfg.build_model(**everyday.two_cues(None) | {"reward": lambda *_: -1})
    assert dfg.solve(costly).value == pytest.approx(-6)  # straight to the nearer ending


def test_a_lake_full_of_ties_settles_without_a_discount():
    env = gymnasium.make("FrozenLake-v1", desc=generate_random_map(40, 0.9, 1)).unwrapped
    model = dfg.gym.from_table(env).model
    solution, staged = dfg.solve(model), dfg.solve(model, horizon=200_000)
    assert solution.converged
    assert solution.value == pytest.approx(staged.value, rel=1e-6)
