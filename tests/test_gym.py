"""Gymnasium and MiniGrid: the real packages."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import CliffWalkingEnv
from gymnasium.utils.env_checker import check_env

import dfg.gym
from dfg.experiments import play
from tests import problems
from tests.test_worlds import checksum

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))


@pytest.mark.parametrize("name", ["FrozenLake", "Wumpus", "RockSample"])
def test_our_worlds_pass_check_env_and_play_the_same_episodes(name):
    env = gymnasium.make(f"dfg/{name}-v0", render_mode="ansi")
    check_env(env.unwrapped)
    world = env.unwrapped.world
    expected = play(world, 6)
    options = {"horizon": world.horizon, "max_steps": world.max_steps, "joint": False}
    for episode in range(6):
        agent = dfg.Agent(
            world.model, world.state_belief(), world.theta_belief(), method="aif-mp", **options
        )
        observation, info = env.reset(seed=episode)
        total, ended, cut_short = 0, False, False
        while not (ended or cut_short):
            observation, reward, ended, cut_short, info = env.step(agent.step(observation))
            total += reward
        assert (total, agent.steps) == (expected.reward[episode], expected.steps[episode])
        assert info["is_success"] == expected.success[episode]
    assert env.render().count("@") == 1


@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1"])
def test_slippery_lakes_within_a_point_of_value_iteration(name):
    env = gymnasium.make(name)
    model, _ = dfg.gym.from_table(env)
    problem = model.dense_transition()[:, :, 0], env.unwrapped.initial_state_distrib
    problem += model.dense_goal()[:, 0], env.spec.max_episode_steps
    assert problems.planner_success(model, *problem) > problems.best_success(*problem) - 0.01


def test_taxi_within_a_point_of_value_iteration():
    env = gymnasium.make(TAXI)
    table, starts = env.unwrapped.P, env.unwrapped.initial_state_distrib
    _, target, reward, ends = np.array(
        [[table[x][u][0] for u in table[x]] for x in table]
    ).transpose(2, 0, 1)
    target, best = target.astype(int), np.zeros(len(table))
    for _ in range(200):
        best = (reward + (1 - ends) * best[target]).max(axis=1)

    model, _ = dfg.gym.from_table(env)
    action = dfg.plan(model, np.eye(len(table)), horizon=20).action
    chosen, ours = (np.arange(len(table)), action), np.zeros(len(table))
    for _ in range(200):
        ours = reward[chosen] + (1 - ends[chosen]) * ours[target[chosen]]
    assert starts @ ours > starts @ best - 1


def test_an_environment_without_a_table_is_refused():
    with pytest.raises(ValueError, match="no transition table"):
        dfg.gym.from_table(gymnasium.make("CartPole-v1"))


@pytest.mark.parametrize(
    ("size", "n_hypotheses", "moves", "views"),
    [(3, 9, 182406895, 7380496), (5, 150, 23788179773, 306235450)],
)
def test_doorkey_fingerprints(size, n_hypotheses, moves, views):
    world = dfg.envs.DoorKey(size)
    assert world.model.n_hypotheses == n_hypotheses
    assert (checksum(world.next_state.transpose(0, 2, 1)), checksum(world.views)) == (moves, views)


def test_the_doorkey_model_agrees_with_minigrid():
    world, everyone, rng = dfg.envs.DoorKey(4), np.arange(40), np.random.default_rng(0)
    real = world.begin(everyone)
    for _ in range(150):
        before = real.states.copy()
        np.testing.assert_array_equal(
            real.observe(everyone)[:, :-1], world.views[:, before, real.thetas].T
        )
        actions = rng.choice([0, 1, 2, 2, 3, 5], len(everyone))
        actions[(actions == 5) & (before % 3 == 2)] = 2  # the model has no shutting of the door
        real.act(everyone, actions)
        np.testing.assert_array_equal(real.states, world.next_state[before, actions, real.thetas])
    assert (real.states % 3 == 2).any()


def test_doorkey_is_solved_from_its_partial_view():
    played = play(dfg.envs.DoorKey(), 200)
    assert played.success.mean() >= 0.98
    assert played.steps.max() <= 40


def test_look_ahead_plays_for_the_environments_own_reward():
    model, _ = dfg.gym.from_table(CliffWalkingEnv())
    assert dfg.solve(model, horizon=30).value == pytest.approx(-13)
