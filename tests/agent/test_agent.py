"""The filter and the agent."""

import numpy as np
import pytest
from hypothesis import given

import dfg
from tests import problems
from tests.problems import in_float64, random_problem, seeds

STAY = [[[0]], [[1]]]
EXACT = np.eye(2).reshape(1, 2, 2, 1)


def dense_filter(problem, belief, observation, action):
    if action is not None:
        belief = np.einsum("yxh,xh->yh", problem.transition[..., action], belief)
    belief = belief * problem.observation[range(len(observation)), observation].prod(axis=0)
    return belief / (belief.sum() or 1), belief.sum()


@given(seed=seeds)
def test_the_filter_follows_bayes_rule(backend, seed):
    problem, rng = random_problem(seed), np.random.default_rng(seed)
    model, belief = problem.model(), np.outer(problem.state_belief, problem.theta_belief)
    for action in (None, 0, 2, 1):
        observation = rng.integers(3, size=2)
        expected, evidence = dense_filter(problem, belief, observation, action)
        if evidence == 0:
            with pytest.raises(dfg.ImpossibleObservationError):
                dfg.update_belief(model, belief, observation, action)
            continue
        update = dfg.update_belief(model, belief, observation, action)
        backend.close(update.belief, expected)
        backend.close(update.log_evidence, np.log(evidence))
        assert np.array_equal(np.asarray(update.belief) == 0, expected == 0)
        belief = expected


def test_an_agent_that_lists_only_possible_states_keeps_the_same_belief(backend):
    problem = random_problem(3, (60, 2, 40), zeros=0.999)
    problem = problem._replace(
        observation=problems.distribution(np.random.default_rng(0), (2, 3, 60, 40), 1, 0),
        theta_belief=np.r_[0.2, 0.3, 0.5, np.zeros(37)],
        goal=np.ones(60),
    )
    agent = dfg.Agent(problem.model(), problem.state_belief, problem.theta_belief, horizon=2)
    belief, action = np.outer(problem.state_belief, problem.theta_belief), None
    for observation in ([0, 1], [2, 2], [1, 0], [0, 0]):
        belief, _ = dense_filter(problem, belief, observation, action)
        action = agent.step(observation)
        backend.close(agent.belief, belief)
        backend.close(agent.state_belief, belief.sum(axis=1))
        backend.close(agent.theta_belief, belief.sum(axis=0))


def test_an_impossible_observation_leaves_the_belief_intact(backend):
    agent = dfg.Agent(dfg.Model(next_state=STAY, observation=EXACT, goal=[1, 1]), [1, 0], horizon=1)
    agent.step([0])
    with pytest.raises(dfg.ImpossibleObservationError, match=r"step 1.*Outcome 1 of channel 0"):
        agent.step([1])
    assert (agent.state_belief.tolist(), agent.steps) == ([1, 0], 1)
    assert agent.step(0) == 0


def test_in_a_batch_each_update_has_its_own_status(backend):
    model = dfg.Model(next_state=STAY, observation=EXACT)
    beliefs = np.array([[1, 0], [0.5, 0.5], [np.nan, 1]])[:, :, None]
    update = dfg.update_belief(model, beliefs, [[1], [1], [1]], 0)
    assert update.status.tolist() == [
        dfg.Status.IMPOSSIBLE_OBSERVATION,
        0,
        dfg.Status.INVALID_INPUT,
    ]
    backend.close(update.state_belief, [[1, 0], [0, 1], [0, 0]])
    backend.close(update.log_evidence, [-np.inf, np.log(0.5), -np.inf])


@pytest.mark.parametrize("outcome", [7, -1, 0.5, np.nan])
def test_an_outcome_out_of_range_is_refused(backend, outcome):
    model = dfg.Model(next_state=STAY, observation=EXACT, goal=[1, 1])
    with pytest.raises(dfg.InvalidInputError, match="from 0 to 1"):
        dfg.Agent(model, [1, 0], horizon=1).step([outcome])
    with pytest.raises(dfg.InvalidInputError, match="from 0 to 1"):
        dfg.update_belief(model, [[1], [0]], [outcome])


def test_evidence_that_reverses_after_a_long_run_is_not_lost(backend):
    noisy = np.array([[0.9, 0.1], [0.1, 0.9]]).reshape(1, 2, 2, 1)
    agent = dfg.Agent(
        dfg.Model(next_state=STAY, observation=noisy, goal=[1, 1]), [0.5, 0.5], horizon=1
    )
    for outcome in [0] * 400 + [1] * 401:
        agent.observe(outcome, last_action=0)
    backend.close(agent.state_belief, [0.1, 0.9])


@in_float64
def test_the_horizon_doubles_until_the_goal_is_in_reach(backend):
    model, start = problems.grid()
    agent = dfg.Agent(model, start, horizon=2, max_steps=10, joint=True)
    for _ in range(10):
        agent.step()
    agent.observe()
    assert agent.state_belief[-1] == 1
    with pytest.raises(dfg.InvalidInputError, match="max_steps=10"):
        agent.step()


def test_the_horizon_never_passes_the_step_limit():
    agent = dfg.Agent(*problems.grid(), horizon=2, max_steps=9, joint=True)
    with pytest.raises(dfg.UnreachableGoalError, match="10 steps away"):
        agent.step()


@in_float64
def test_an_agent_plans_from_the_correlation_of_state_and_hypothesis(backend):
    """In state θ, action 0 wins. In the other, which cannot be, action 1 would be far better."""
    transition = np.zeros((4, 4, 2, 2))
    transition[2, 2], transition[3, 3] = 1, 1
    for state, theta in np.ndindex(2, 2):
        wins = np.array([0.5, 0.1] if state == theta else [0.1, 1.0])
        transition[2:, state, theta] = wins, 1 - wins
    matches = np.vstack([np.eye(2), np.ones((2, 2))])
    model = dfg.Model(
        transition=transition,
        observation=[[1 - matches, matches]],
        filter_only=[0],
        goal=[0, 0, 1, 0],
    )
    beliefs = [0.5, 0.5, 0, 0], [0.5, 0.5]
    assert dfg.Agent(model, *beliefs, horizon=1, joint=True).step([1]) == 0
    assert dfg.Agent(model, *beliefs, horizon=1, joint=False).step([1]) == 1


def test_an_agent_can_be_told_the_action_really_taken_and_be_reset():
    agent = dfg.Agent(*problems.grid(), horizon=12)
    first = agent.step()
    agent.step(last_action=0)
    assert agent.state_belief[0] == 1
    agent.reset()
    assert (agent.step(), agent.steps) == (first, 1)
