"""Gymnasium and MiniGrid: the real packages."""

import inspect
import tracemalloc
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from gymnasium.utils.env_checker import check_env
from scipy.stats import chisquare

import dfg.gym
from dfg.experiments import play
from tests import problems
from tests.envs.test_worlds import checksum

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
newer_options = pytest.mark.skipif(
    "reward_schedule" not in inspect.signature(FrozenLakeEnv).parameters, reason="an old Gymnasium"
)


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
    best = problems.best_success(*problem)
    assert problems.planner_success(model, *problem, method="precise-info-seeking") > best - 0.01
    assert dfg.solve(model).value == pytest.approx(best)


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
    action = dfg.plan(model, np.eye(len(table)), horizon=20, method="precise-info-seeking").action
    chosen, ours = (np.arange(len(table)), action), np.zeros(len(table))
    for _ in range(200):
        ours = reward[chosen] + (1 - ends[chosen]) * ours[target[chosen]]
    assert starts @ ours > starts @ best - 1
    assert dfg.solve(model).value == pytest.approx(starts @ best)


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


def episode_return(env, agent, seed=0):
    observation, _ = env.reset(seed=seed)
    total, ended, cut_short = 0, False, False
    while not (ended or cut_short):
        observation, reward, ended, cut_short, _ = env.step(agent.step(observation))
        total += reward
    return total


def best_return(env, steps):
    """By value iteration on the environment's own table."""
    table = env.unwrapped.P
    value = np.zeros(len(table))
    for _ in range(steps):
        value = [
            max(
                sum(p * (r + (not end) * value[y]) for p, y, r, end in row) for row in rows.values()
            )
            for rows in table.values()
        ]
    return env.unwrapped.initial_state_distrib @ value


@newer_options
@pytest.mark.parametrize("method", [{}, {"method": "lookahead"}])
def test_holes_are_no_goals_whatever_their_own_rows_pay(method):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False, reward_schedule=(0, -10, -1))
    model, anywhere = dfg.gym.from_table(env)
    assert np.flatnonzero(model.dense_goal()).tolist() == [15]
    assert episode_return(env, dfg.Agent(model, anywhere, **method)) == -5


@newer_options
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {"reward_schedule": (-1, -3, -2)}),
        ("FrozenLake-v1", {"success_rate": 1.0, "reward_schedule": (5, 0, -1)}),
        ("CliffWalking-v1", {"is_slippery": True}),
        (TAXI, {"is_rainy": True}),
    ],
)
def test_the_model_is_worth_what_the_table_is(name, options):
    env = gymnasium.make(name, **options)
    model, _ = dfg.gym.from_table(env)
    assert model.n_states == env.observation_space.n
    assert dfg.solve(model, horizon=8).value == pytest.approx(best_return(env, 8))


def test_a_state_that_is_entered_in_several_ways():
    """State 0 is the start, and also where both a win and a loss leave the player."""
    table = {
        0: {0: [(1.0, 0, -1, True)], 1: [(1.0, 1, 0, False)]},
        1: {0: [(0.75, 0, 4, True), (0.25, 0, 0, False)], 1: [(1.0, 0, -1, True)]},
    }
    env = SimpleNamespace(P=table, initial_state_distrib=np.array([1.0, 0]))
    env.unwrapped = env
    model, anywhere = dfg.gym.from_table(env)
    assert dfg.solve(model, horizon=4).value == pytest.approx(best_return(env, 4))
    agent = dfg.Agent(model, anywhere, horizon=4)
    assert [agent.step(0), agent.step(1)] == [1, 0]


def test_success_is_an_ending_that_the_table_singles_out():
    model, _ = dfg.gym.from_table(gymnasium.make("FrozenLake-v1"))
    assert np.flatnonzero(model.rules.succeeds(np.arange(16), np.zeros(16, int))).tolist() == [15]
    only_holes = gymnasium.make("FrozenLake-v1", desc=["SF", "FH"])
    assert dfg.gym.from_table(only_holes).model.rules.success is None


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, abs),
        lambda env: wrappers.ClipReward(env, 0, 0.5),
        lambda env: wrappers.TransformAction(env, lambda u: 3 - u, env.action_space),
        lambda env: wrappers.StickyAction(env, 0.5),
        lambda env: wrappers.DelayObservation(env, 1),
        wrappers.NormalizeReward,
        wrappers.FlattenObservation,
        Doubled,
    ],
)
def test_a_wrapper_that_changes_the_problem_is_refused_by_name(wrap):
    env = wrap(gymnasium.make("FrozenLake-v1"))
    with pytest.raises(dfg.InvalidInputError, match=f"wrapper {type(env).__name__} "):
        dfg.gym.from_table(wrappers.RecordEpisodeStatistics(env))


def test_other_wrappers_pass_and_the_shortest_time_limit_holds():
    env = wrappers.TimeLimit(wrappers.TimeLimit(FrozenLakeEnv(), 7), 30)
    env = gymnasium.Wrapper(wrappers.Autoreset(wrappers.RecordEpisodeStatistics(env)))
    assert dfg.gym.from_table(env).model.rules.max_steps == 7


class Windy(FrozenLakeEnv):
    def step(self, a):
        return super().step(0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        pytest.param(
            lambda: gymnasium.make(TAXI, fickle_passenger=True),
            "fickle_passenger",
            marks=newer_options,
        ),
        (Windy, "Windy replaces the step"),
        (lambda: SimpleNamespace(P={0: {0: [(1.0, 0)]}}), "tuples of four numbers"),
        (lambda: SimpleNamespace(P={1: {0: [(1.0, 1, 0, True)]}}), "states.* out of range"),
        (lambda: SimpleNamespace(P={0: {0: [(1.0, 0, 0, False)]}}), "No transition"),
    ],
)
def test_what_the_table_does_not_describe_is_refused(make, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        dfg.gym.from_table(make())


def test_a_large_lake_takes_memory_in_proportion_to_its_transitions():
    env = FrozenLakeEnv(desc=["S" + "F" * 99, *["F" * 100] * 98, "F" * 99 + "G"], is_slippery=False)
    dfg.gym.from_table(FrozenLakeEnv())  # its imports are not to be counted
    tracemalloc.start()
    model, anywhere = dfg.gym.from_table(env)
    assert len(model.prepared().likelihoods.log_values) < 2 * model.n_states
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    agent = dfg.Agent(model, anywhere, horizon=1)
    assert agent.step(9998) == 2


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 15),
        ({"size": 5}, 19),
        ({"max_episode_steps": 100}, 100),
        ({"max_episode_steps": 3}, 3),
        ({"size": 5, "max_episode_steps": 15}, 15),
        ({"max_episode_steps": -1}, None),
    ],
)
def test_the_time_limit_is_gymnasiums_own(options, steps):
    env = gymnasium.make("dfg/FrozenLake-v0", **options)
    assert env.spec.max_episode_steps == steps
    for made in (env, gymnasium.make(env.spec))[: 2 if steps else 1]:
        made.reset(seed=0)
        scans = (step for step in range(1, 120) if made.step(4)[3])
        assert next(scans, None) == steps


def test_doorkey_starts_as_minigrid_does():
    world, n = dfg.envs.DoorKey(4), 2500
    real, prior = world.begin(np.arange(n)), world.joint_belief()
    assert prior[real.states, real.thetas].all()
    assert np.count_nonzero(dfg.envs.DoorKey().theta_belief()) == 120
    wall = world.layouts[:, 2]
    place_and_wall = np.arange(len(prior))[:, None] // 12 * 4 + wall
    for kinds, seen, belief in [
        (np.arange(len(wall)), real.thetas, world.theta_belief()),
        (np.arange(len(prior)), real.states, world.state_belief()),
        (place_and_wall, place_and_wall[real.states, real.thetas], prior),
    ]:
        expected = n * np.bincount(kinds.ravel(), belief.ravel())
        counts = np.bincount(seen, minlength=len(expected))
        assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 0.01
