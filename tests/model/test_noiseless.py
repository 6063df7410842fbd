"""A `Noiseless` channel does whatever its full table would."""

import numpy as np
import pytest

import dfg
from dfg.experiments import play

SHOWN = np.array([0, 3, 3, 1, 0]), np.array([1, 0, 1, 1, 1])


def ring(channel):
    rng = np.random.default_rng(0)
    noisy = np.moveaxis(rng.dirichlet(np.ones(3), (5, 2)), -1, 0)
    return dfg.Model(
        transition=np.moveaxis(rng.dirichlet(np.ones(5), (5, 2, 3)), -1, 0),
        observation=[channel(SHOWN[0]), noisy, channel(SHOWN[1])],
        goal=rng.random((5, 2)),
        rules=dfg.Rules(state_belief=np.full(5, 0.2), max_steps=3, reward=rng.random((5, 3, 2))),
    )


@pytest.fixture(scope="module")
def models():
    return ring(dfg.Noiseless), ring(lambda y: np.eye(y.max() + 1)[:, y, None])


def test_it_filters_alike(backend, models):
    agents = [*map(dfg.Agent, models)]
    for agent in agents:
        agent.observe([3, 2, 1])
        agent.observe([0, 1, 1], last_action=2)
        with pytest.raises(dfg.ImpossibleObservationError, match="Outcome 0 of channel 2"):
            agent.observe([1, 0, 0], last_action=0)
    backend.close(agents[0].belief, agents[1].belief)


@pytest.mark.parametrize("method", ["aif-mp", "nuijten-mp", "lookahead"])
def test_it_plays_alike(models, method):
    ours, full = (play(model, 20, method=method) for model in models)
    np.testing.assert_array_equal(ours.last_state, full.last_state)
    np.testing.assert_allclose(ours.reward, full.reward)


def test_the_planner_has_the_same_channels(models):
    ours, full = (dfg.plan(model, method="aif-mp") for model in models)
    np.testing.assert_allclose(ours.action_probs, full.action_probs)
    np.testing.assert_allclose(ours.channels.observation, full.channels.observation)


def test_it_is_saved_without_a_table(models, tmp_path):
    dfg.io.save_model(models[0], tmp_path / "ring.dfg")
    with np.load(tmp_path / "ring.dfg") as stored:
        assert "sensor_0" not in stored
    loaded = dfg.io.load_model(tmp_path / "ring.dfg")
    np.testing.assert_allclose(loaded.dense_observation(), models[1].dense_observation())


@pytest.mark.parametrize(
    ("outcome", "message"), [([0, 1], "one entry for each"), ([0, 1, 2, 3, 10**9], "from 0 to 4")]
)
def test_bad_outcomes_are_refused(outcome, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        ring(lambda _: dfg.Noiseless(outcome))
