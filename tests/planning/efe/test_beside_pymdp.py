"""An imported agent behaves as it does in pymdp, wherever its mean field is exact."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dfg
from tests.io.test_pymdp import pymdp_agent, pytestmark, table  # noqa: F401


def first_action_probs(agent, beliefs):
    policies = np.asarray(jax.jit(lambda own: agent.infer_policies(own)[0])(beliefs))[0]
    first = np.unique(agent.policies.policy_arr[:, 0], axis=0, return_inverse=True)[1]
    return np.bincount(first.ravel(), policies)


def random_lists(rng):
    a, b = (
        [table(rng, 2, 3), table(rng, 4, 2), table(rng, 3, 3)],
        [table(rng, 3, 3, 2), table(rng, 2, 2, 3)],
    )
    return {"A": a, "B": b, "D": [table(rng, 3), table(rng, 2)], "A_dependencies": [[0], [1], [0]]}


def counts_of(rng, tables):
    return [jnp.asarray(own * rng.uniform(0.5, 6, own.shape[1:])) for own in tables]


@pytest.mark.parametrize(("novelty", "varies"), [(False, False), (True, False), (True, True)])
def test_first_action_probabilities(novelty, varies):
    rng = np.random.default_rng(novelty + varies)
    lists = random_lists(rng) | {"policy_len": 3, "gamma": 2.5, "use_param_info_gain": novelty}
    if novelty:
        lists |= {"pA": counts_of(rng, lists["A"]), "pB": counts_of(rng, lists["B"])}
    lists["C"] = [rng.normal(size=(3, len(own)) if varies else len(own)) for own in lists["A"]]
    theirs = pymdp_agent(**lists)
    expected = first_action_probs(theirs, theirs.infer_states([jnp.array([[1]])] * 3, theirs.D))
    for model in dfg.io.from_pymdp(theirs), dfg.io.from_pymdp(**lists):
        ours = dfg.Agent(model, method="efe", learning_rate=0)
        ours.step([1, 1, 1])
        np.testing.assert_allclose(ours.action_probs, expected, atol=1e-5)


@pytest.mark.parametrize("method", ["efe", "auto"])
def test_a_soft_observation_is_a_likelihood(method):
    rng = np.random.default_rng(3)
    lists = random_lists(rng)
    soft = [table(rng, len(a)) for a in lists["A"]]
    ours = dfg.Agent(dfg.io.from_pymdp(pymdp_agent(**lists, categorical_obs=True)), method=method)
    ours.observe([jnp.asarray(own)[None] for own in soft])
    a, b, c = (own @ sensor for own, sensor in zip(soft, lists["A"], strict=True))
    for found, weights in zip(
        ours.marginals.values(), (lists["D"][0] * a * c, lists["D"][1] * b), strict=True
    ):
        np.testing.assert_allclose(found, weights / weights.sum(), atol=1e-5)


def test_a_legacy_agent():
    from pymdp.legacy import agent, utils

    rng = np.random.default_rng(4)
    a, b, c = map(
        utils.to_obj_array, (table(rng, 3, 4), table(rng, 4, 4, 2), rng.normal(size=(3, 2)))
    )
    theirs = agent.Agent(A=a, B=b, C=c, policy_len=2, gamma=3.0)
    theirs.infer_states([2])
    ours = dfg.Agent(dfg.io.from_pymdp(theirs), method="efe")
    ours.step([2])
    expected = theirs.infer_policies()[0].reshape(2, -1).sum(axis=1)
    np.testing.assert_allclose(ours.action_probs, expected, atol=1e-5)


def tutorial(name):
    from pymdp import envs

    if name.startswith("t-maze"):
        env, length = envs.TMaze(reward_probability=0.9), int(name[-1])
        liking = [np.zeros(len(env.A[0])), np.array([0.0, 2, -3]), np.zeros(3)]
    elif name == "cue chaining":
        env, length = envs.CueChainingEnv(), 4
        liking = [np.zeros(len(own)) for own in env.A[:-1]] + [np.array([0.0, 2, -4])]
    else:
        env, length = envs.GridWorld((3, 3), initial_position=0), 4
        liking = [np.eye(9)[8]]
    parents = {"A_dependencies": env.A_dependencies, "B_dependencies": env.B_dependencies}
    return env, pymdp_agent(env.A, env.B, C=liking, D=env.D, policy_len=length, **parents)


@pytest.mark.parametrize("name", ["t-maze 2", "t-maze 4", "cue chaining", "grid"])
def test_tutorial_tasks_move_for_move(name):
    env, theirs = tutorial(name)

    @jax.jit
    def step(seen, prior):
        beliefs = theirs.infer_states([y.reshape(1, 1).astype(int) for y in seen], prior)
        action = theirs.sample_action(theirs.infer_policies(beliefs)[0])
        return action[0], theirs.update_empirical_prior(action, beliefs)

    model, act = dfg.io.from_pymdp(theirs), jax.jit(env.step)
    for keys in jax.random.split(jax.random.key(0), (3, 11)):
        (seen, state), prior, ours = env.reset(keys[0]), theirs.D, dfg.Agent(model, method="efe")
        for key in keys[1:]:
            action, prior = step(seen, prior)
            assert model.actions[ours.step(seen)] == tuple(action.tolist())
            seen, state = act(key, state, action)


@pytest.mark.parametrize("letter", "AB")
def test_learnt_counts(letter):
    """A sensor's, of a hidden state; and a transition's, of one that is seen."""
    rng = np.random.default_rng(5)
    lists = {"A": [table(rng, 3, 3) if letter == "A" else np.eye(3)], "B": [table(rng, 3, 3, 2)]}
    theirs = pymdp_agent(
        **lists, **{f"p{letter}": counts_of(rng, lists[letter]), f"learn_{letter}": True}
    )
    ours = dfg.Agent(dfg.io.from_pymdp(theirs), method="efe", learning_rate=0.5)

    @jax.jit
    def learnt(agent, y, action, before):
        prior = agent.D if before is None else agent.update_empirical_prior(action, before)
        now = agent.infer_states([y], prior)
        if before is None and letter == "B":
            return agent, now
        both = before and [jnp.concatenate([before[0], now[0]], axis=1)]
        return agent.infer_parameters(now, [y], action, both, 0.5, 0.5), now

    beliefs = action = None
    for y in rng.integers(3, size=8).tolist():
        row = None if action is None else jnp.array([[action]])
        theirs, beliefs = learnt(theirs, jnp.array([[y]]), row, beliefs)
        action = ours.step([y])
    (counts,) = ours.counts.values()
    np.testing.assert_allclose(
        np.moveaxis(counts, -1, 0), getattr(theirs, f"p{letter}")[0][0], atol=1e-5
    )
