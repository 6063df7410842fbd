"""A Pomdp goes wherever a Model does, and is spoken of in its own states."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given

import dfg
from dfg.experiments import play, record
from tests.problems import DATA, in_float64, seeds


@pytest.fixture
def tiger():
    return dfg.io.read_pomdp(DATA / "tiger.pomdp")


def random_pomdp(seed, seen=False):
    rng = np.random.default_rng(seed)
    sights = None if seen else rng.dirichlet(np.ones(2), (3, 4))
    moves, start = rng.dirichlet(np.ones(4), (3, 4)), rng.dirichlet(np.ones(4))
    return dfg.Pomdp(moves, sights, rng.normal(size=(3, 4)), start=start, discount=0.5)


@given(seeds)
def test_every_route_follows_bayes_rule(seed):
    pomdp, action, outcome = random_pomdp(seed), seed % 3, seed % 2
    moves, sights = (t.toarray().reshape(3, 4, -1) for t in (pomdp.transition, pomdp.observation))
    expected = pomdp.start @ moves[action] * sights[action, :, outcome]
    agent = dfg.Agent(pomdp, method="lookahead")
    agent.observe(outcome, last_action=action)
    update = dfg.update_belief(pomdp, pomdp.start[:, None], outcome, action)
    for belief in (
        agent.state_belief,
        update.state_belief,
        pomdp.update(pomdp.start, action, outcome),
    ):
        np.testing.assert_allclose(belief, expected / expected.sum())
    assert update.log_evidence == pytest.approx(np.log(expected.sum()))


def test_an_agent_plays_the_tiger(tiger):
    agent, left = dfg.Agent(tiger, method="lookahead"), tiger.outcomes[0]
    names = [(agent.step(heard), agent.action_name)[1] for heard in (None, left, left)]
    assert names == ["listen", "listen", "open-right"]
    assert agent.belief.shape == (2, 1)
    assert agent.solution.value == pytest.approx(19.3714, abs=1e-3)
    assert dfg.Agent(tiger, tiger.states[0], method="lookahead").step() == 2
    assert pickle.loads(pickle.dumps(copy.deepcopy(tiger))).reward.shape == (3, 2)


@pytest.mark.parametrize("seen", [False, True])
def test_play_scores_what_solve_promises(seen):
    pomdp = random_pomdp(1, seen)
    played = play(dfg.envs.World(pomdp, max_steps=5), 2000)
    error = played.reward.std() / np.sqrt(2000)
    assert abs(played.reward.mean() - dfg.solve(pomdp, horizon=5).value) < 3 * error
    assert played.last_state.max() == 3
    assert record(dfg.envs.World(pomdp, max_steps=2))[-1].state_belief.shape == (4,)


@in_float64
def test_a_plan_equals_that_of_its_model(backend):
    pomdp, goal, beliefs = random_pomdp(2), np.arange(1.0, 5), np.eye(4)[:2]
    ours = dfg.plan(pomdp, beliefs, horizon=3, goal=goal)
    padded = np.pad(beliefs, ((0, 0), (0, 12)))
    theirs = dfg.plan(pomdp.to_model(), padded, horizon=3, goal=np.tile(goal, 4))
    backend.close(ours.action_probs, theirs.action_probs)
    backend.close(ours[0].state_marginals, theirs[0].state_marginals.reshape(4, 4, 4).sum(axis=1))
    assert dfg.plan(pomdp, horizon=3, goal=goal).ok
    with pytest.raises(dfg.InvalidInputError, match="3 states, not 4"):
        dfg.plan(pomdp, [1, 0, 0], horizon=3, goal=goal)


def test_a_goal_replaces_its_reward_in_look_ahead():
    pomdp = dfg.Pomdp([np.eye(2), np.eye(2)[::-1]], None, [[9, 9], [0, 0]], start=[1, 0])
    assert dfg.Agent(pomdp, method="lookahead", max_steps=1).step(0) == 0
    assert dfg.Agent(pomdp, method="lookahead", max_steps=1, goal=[0, 1]).step(0) == 1


def test_it_is_saved_as_its_model(tiger, tmp_path):
    dfg.io.save_model(tiger, tmp_path / "tiger.dfg")
    value = dfg.solve(dfg.io.load_model(tmp_path / "tiger.dfg"), horizon=4).value
    assert value == pytest.approx(dfg.solve(tiger, horizon=4).value)


def test_parameters_keep_their_identity_where_their_values_are_equal():
    model = dfg.Model(transition=np.full((2, 2, 1, 1), 0.5), observation=[np.full((2, 2, 1), 0.5)])
    assert model.parameters.transition.shape == (4, 1) == (len(model.structure.row), 1)
    assert model.structure.sensor_index[0].tolist() == [0, 1]
    assert (model.dynamics.edges.log_weights.size, len(model.channels[0].tables)) == (1, 1)
    assert model.prepared() is model.prepared()
