"""Expected free energy, against listing every sequence."""

import itertools

import numpy as np
import pytest
from scipy.special import entr, softmax

import dfg
from tests.factored_models import Enumerated, built, chances, random_world
from tests.practice import bandit


def sequence_score(listed, belief, sequence):
    world, states, total = listed.world, listed.states, 0.0
    for t, action in enumerate(sequence):
        if not all(world["allowed"](s, action) for s, p in zip(states, belief, strict=True) if p):
            return -np.inf
        pairs = belief[:, None] * listed.moves(action)
        now, later = world["rewards"]
        own = sum(
            p * (now(states[i], action) + later(states[i], action, states[j]))
            for (i, j), p in np.ndenumerate(pairs)
        )
        belief = pairs.sum(axis=0)
        for sensor in world["sensors"].values() if belief.any() else ():
            table = np.array(
                [
                    [chances(sensor(s, action)).get(y, 0) for y in ("low", "mid", "high")]
                    for s in states
                ]
            )
            own += belief.sum() * entr(belief @ table / belief.sum()).sum() - belief @ entr(
                table
            ).sum(1)
        total, belief = total + world["discount"] ** t * own, belief * listed.goes_on()
    return total


@pytest.mark.parametrize("seed", range(12))
def test_probabilities_are_those_of_all_the_sequences(seed):
    world = random_world(seed, n_variables=3, ends=seed % 2)
    listed, n = Enumerated(world), len(world["actions"])
    _, shown, _, belief = next(listed.episode(seed, 1))
    belief = belief * listed.goes_on()
    if not belief.any():
        pytest.skip("It has ended at the start.")
    sequences = itertools.product(world["actions"], repeat=3)
    scores = np.array([sequence_score(listed, belief / belief.sum(), own) for own in sequences])
    with dfg.use_backend("numba" if seed else "reference"):
        agent = dfg.Agent(built(world), method="efe", horizon=3, precision=0.7)
        action = agent.step(shown)
    np.testing.assert_allclose(
        agent.action_probs, softmax(0.7 * scores).reshape(n, -1).sum(1), atol=1e-9
    )
    np.testing.assert_allclose(agent.explain().score, scores.reshape(n, -1).max(1), atol=1e-9)
    assert scores.reshape(n, -1)[action].max() == pytest.approx(scores.max())


@pytest.mark.parametrize("seed", range(8))
def test_the_agents_filter_is_exact(seed):
    world = random_world(seed)
    listed, agent = Enumerated(world), dfg.Agent(built(world), method="efe")
    for action, shown, _, belief in listed.episode(seed, 6, leaves_out=0.3):
        agent.observe(shown, last_action=action)
        for found, expected in zip(agent.marginals.values(), listed.marginals(belief), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_flat_model_scores_as_its_factored_one(seed):
    """Without seen variables, which flattening makes sensors of."""
    worlds = (random_world(i, n_variables=3, ends=seed % 2) for i in itertools.count(10 * seed))
    world = next(w for w in worlds if not any(v["seen"] for v in w["variables"].values()))
    model, probs = built(world), []
    for own in (model, model.flatten()):
        agent = dfg.Agent(own, method="efe", horizon=2)
        agent.step()
        probs.append(agent.action_probs)
    np.testing.assert_allclose(*probs, atol=1e-9)


def test_too_many_predictions_are_refused_with_their_size():
    moves = np.random.default_rng(0).dirichlet(np.ones(300) / 300, (300, 6))
    moves = np.where(moves > 1e-3, moves, 0)
    step = dfg.Categorical(moves / moves.sum(-1, keepdims=True), given=["x", "action"])
    model = dfg.FactoredModel(
        variables={"x": dfg.Variable(300, start=0, step=step)}, actions=range(6)
    )
    with pytest.raises(dfg.TooLargeError, match=r"of horizon=15"):
        dfg.Agent(model, method="efe", horizon=15).step()


def test_a_seed_samples_the_actions():
    def actions(seed):
        agent = dfg.Agent(bandit([[3, 1], [3, 2]]), method="efe", seed=seed, learning_rate=0)
        return [agent.step() for _ in range(600)], agent.action_probs

    (taken, probs), (again, _) = actions(1), actions(1)
    assert taken == again
    assert np.mean(taken) == pytest.approx(probs[1], abs=0.06)
    assert {*actions(None)[0]} == {1}


def test_episodes_are_played():
    played = dfg.experiments.play(
        dfg.envs.make("rocks", size=3, rocks=2), 5, method="efe", horizon=4
    )
    assert played.planner == "efe"
    assert played.reward.mean() > 5
