"""Stating a model, and the errors for bad input."""

import copy
import tracemalloc

import numpy as np
import pytest

import dfg
from tests import problems
from tests.problems import CASES, Problem

GOOD = Problem.from_case(CASES[1])  # 4 states, 3 hypotheses, 2 actions


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def sparse(**changes):
    lists = {
        "source": [0, 0, 1],
        "action": [0, 0, 0],
        "target": [0, 1, 1],
        "probability": [0.5, 0.5, 1],
    }
    return {"transition": dfg.SparseTransition(**lists | changes)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": GOOD.transition[:, :, 0]}, r"transition has shape \(4, 4, 2\).*x_new"),
        ({"transition": GOOD.transition.swapaxes(0, 1)}, r"transition\[:, 0, 0, 0\].*transpose"),
        ({"transition": GOOD.transition.T}, "transition has shape.*Transpose"),
        ({"transition": GOOD.transition.swapaxes(2, 3)}, "action_prior has shape.*3 actions"),
        ({"transition": 2 * GOOD.transition}, "sums to 2, .*Divide"),
        ({"transition": changed(GOOD.transition, (1, 2, 0, 1), np.nan)}, r"\[1, 2, 0, 1\] is NaN"),
        ({"transition": None}, "exactly one of transition and next_state"),
        ({"transition": [[1], [1, 2]]}, "transition must be an array.*differ in length"),
        ({"transition": None, "next_state": np.full((4, 2, 3), 4)}, "next_state.*from 0 to 3"),
        ({"transition": None, "next_state": np.full((4, 2, 3), -1)}, "next_state.*from 0 to 3"),
        ({"transition": None, "next_state": np.full((4, 2, 3), 0.5)}, "whole number"),
        ({"observation": GOOD.observation.swapaxes(2, 3)}, "observation has shape.*4 states"),
        ({"observation": GOOD.observation[..., :2]}, r"observation\[0\] has 2 hypotheses"),
        ({"observation": -GOOD.observation}, "observation.*negative"),
        ({"observation": [dfg.Shared(np.ones((1, 2, 1)), [0, 1, 2, 0])]}, r"index\[2\] is 2"),
        ({"goal": GOOD.goal.T}, r"goal has shape \(3, 4\)"),
        ({"goal": np.zeros(4)}, "goal is zero everywhere"),
        ({"goal": [1, np.inf, 0, 0]}, r"goal\[1\] is inf"),
        ({"terminal_goal": GOOD.goal}, "not both goal and terminal_goal"),
        ({"action_prior": [3, 1]}, "action_prior.*sums to 4"),
        ({"action_prior": [1.2, -0.2]}, r"action_prior\[1\] is -0.2"),
        ({"filter_only": [2]}, "filter_only.*from 0 to 1"),
        (sparse(probability=[0.5, 0.4, 1]), "from state 0 under action 0.*sums to 0.9"),
        (sparse(target=[0, 2, 1]), r"transition.target\[1\] is 2"),
        (sparse(source=[0, 0, 10**9]), "1,000,000,001 states"),
        (sparse(action=[0, 0]), "lists of one length"),
    ],
)
def test_a_bad_table_is_named(changes, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        GOOD.model(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state_belief": [3, 1, 0, 0]}, "state_belief sums to 4"),
        ({"state_belief": [1.2, -0.2, 0, 0]}, r"state_belief\[1\] is -0.2"),
        ({"theta_belief": [np.nan, 1, 0]}, r"theta_belief\[0\] is NaN"),
        ({"theta_belief": None}, "theta_belief"),
        ({"state_belief": GOOD.theta_belief}, r"state_belief has shape \(3,\).*4 states"),
        ({"state_belief": np.eye(4), "theta_belief": np.eye(3)}, "state_belief has 4 and theta"),
        ({"method": "aif"}, "Unknown method 'aif'.*'aif-mp'"),
        ({"method": ["aif-mp"]}, "Unknown method"),
        ({"horizon": 0}, "horizon must be an integer from 1"),
        ({"horizon": 2.5}, "horizon must be an integer"),
        ({"horizon": 10**9}, "horizon: .* pass the limit of 100,000"),
        ({"iterations": 0}, "iterations must be"),
        ({"damping": 0}, "damping must be"),
        ({"damping": np.nan}, "damping must be"),
        ({"sharpness": -1}, "sharpness must be"),
        ({"goal": np.ones((4, 2))}, "goal has 2 hypotheses"),
        ({"warm_start": "yes"}, "warm_start must be"),
        ({"model": GOOD.transition}, "model must be a dfg.Model"),
    ],
)
def test_a_bad_request_is_named(backend, changes, message):
    request = {"model": GOOD.model(), "state_belief": GOOD.state_belief, "horizon": 2}
    with pytest.raises(dfg.InvalidInputError, match=message):
        dfg.plan(**request | {"theta_belief": GOOD.theta_belief} | changes)


def test_an_unknown_backend_is_refused():
    with pytest.raises(ValueError, match=r"Unknown backend 'torch'.*numba, jax, reference"):
        dfg.set_backend("torch")
    assert dfg.get_backend() == "numba"


@problems.on_each_backend("method", dfg.METHODS)
def test_an_unreachable_goal_says_how_far_it_is(backend, method):
    model, start = problems.grid()
    with pytest.raises(dfg.UnreachableGoalError, match="horizon of at least 10"):
        dfg.plan(model, start, horizon=8, method=method)


def test_other_causes_of_an_unreachable_goal():
    model, start = problems.grid(action_prior=[0.5, 0, 0.5, 0, 0])
    with pytest.raises(dfg.UnreachableGoalError, match="no allowed actions"):
        dfg.plan(model, start, horizon=20)
    with pytest.raises(dfg.UnreachableGoalError, match="terminal_goal"):
        dfg.plan(model, start, horizon=20, goal=start[::-1, None])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.longdouble])
def test_any_float_type_and_memory_layout_is_accepted(dtype):
    arrays = [np.asfortranarray(array, dtype) for array in GOOD]
    for array in arrays:
        array.flags.writeable = False
    plan = Problem(*arrays).plan(horizon=3, sharpness=2)
    np.testing.assert_allclose(
        plan.action_probs, GOOD.plan(horizon=3, sharpness=2).action_probs, atol=1e-3
    )


def test_later_changes_to_the_inputs_change_nothing():
    problem = copy.deepcopy(GOOD)
    model = problem.model()
    plan = problem.plan(model, horizon=3)
    for array in problem:
        array[...] = 0
    expected = GOOD.plan(horizon=3)
    np.testing.assert_array_equal(plan.state_marginals, expected.state_marginals)
    np.testing.assert_array_equal(
        GOOD.plan(copy.deepcopy(model), horizon=3).action_probs, expected.action_probs
    )


@pytest.mark.parametrize("method", dfg.METHODS)
def test_compact_tables_equal_their_dense_forms(method):
    rng, index = np.random.default_rng(1), np.array([1, 0, 1, 1])
    moves = problems.distribution(rng, (4, 4, 1, 2))
    target, source, _, action = np.nonzero(moves)
    wide, narrow = problems.distribution(rng, (3, 2, 3)), problems.distribution(rng, (2, 4, 1))
    goal = rng.uniform(0.1, 1, (2, 3))
    compact = dfg.Model(
        transition=dfg.SparseTransition(
            source=source, action=action, target=target, probability=moves[moves > 0]
        ),
        observation=[dfg.Shared(wide, index), narrow],
        goal=dfg.Shared(goal, index),
    )
    observation = np.zeros((2, 3, 4, 3))
    observation[0], observation[1, :2] = wide[:, index], narrow
    dense = dfg.Model(transition=moves.repeat(3, axis=2), observation=observation, goal=goal[index])
    assert compact.n_outcomes == (3, 2)
    np.testing.assert_allclose(compact.dense_observation(), observation)
    for iterations in (None, 5):
        options = {"horizon": 3, "method": method, "iterations": iterations}
        ours, theirs = GOOD.plan(compact, **options), GOOD.plan(dense, **options)
        np.testing.assert_allclose(ours.action_probs, theirs.action_probs, atol=1e-12)


def test_filter_only_channels_are_hidden_from_the_planner():
    hidden = GOOD.plan(GOOD.model(filter_only=[0]), horizon=3)
    absent = GOOD.plan(GOOD.model(observation=GOOD.observation[1:]), horizon=3)
    assert hidden.free_energy == absent.free_energy != GOOD.plan(horizon=3).free_energy


def test_a_large_sparse_model_is_never_made_dense(backend):
    dfg.Agent(*problems.grid(2, 2), horizon=4, joint=True).step()  # compiling allocates too
    tracemalloc.start()
    model, start = problems.grid(100, 200)
    agent = dfg.Agent(model, np.roll(start, -3), horizon=4, joint=True)
    actions = [agent.step(), agent.step()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert actions == [4, 4]
    assert peak < 200e6


@problems.on_each_backend("method", ["aif-mp", "nuijten-mp"], others=["numba"])
def test_one_row_with_many_edges(backend, method):
    """Too uneven for JAX to pad every row to the longest."""
    n = 300
    states = np.arange(n)
    transition = dfg.SparseTransition(
        source=np.r_[states, states[1:], 0 * states],
        action=np.r_[0 * states, [1] * (2 * n - 1)],
        target=np.r_[(states + 1) % n, states[1:], states],
        probability=np.r_[[1] * (2 * n - 1), [1 / n] * n],
    )
    model = dfg.Model(transition=transition, goal=1.0 + states % 7)
    options = {"horizon": 3, "method": method, "iterations": 3}
    with dfg.use_backend("reference"):
        expected = dfg.plan(model, states == 0, **options).action_probs
    backend.close(dfg.plan(model, states == 0, **options).action_probs, expected)
