"""Agents, `solve` and `play` agree on how an episode ends and on what it is worth."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import dfg
from dfg.experiments import play, record, scores
from dfg.planning.lookahead.budget import Budget
from tests.problems import DATA


def corridor():
    """The second state ends the episode under a. The third wants the true hypothesis named."""
    return dfg.build_model(
        start="first",
        actions=["a", "b"],
        hypotheses={"a": 0.9, "b": 0.1},
        step=lambda x, u, h: "second" if x == "first" else "won" if u == h else "lost",
        success=lambda x, _: x == "won",
        terminal=lambda x, h: x == "lost" or (x, h) == ("second", "a"),
        max_steps=2,
    )


@pytest.mark.parametrize("method", [*dfg.METHODS, "lookahead"])
def test_every_agent_learns_from_the_episode_going_on(method):
    agent = dfg.Agent(corridor(), method=method)
    agent.step()
    agent.step()
    assert (agent.action_name, agent.theta_belief.tolist()) == ("b", [0, 1])
    played = play(corridor(), 60, method=method)
    assert played.success.any()
    assert (played.success == (played.theta == 1)).all()


def test_an_action_shows_that_the_episode_went_on_and_a_last_observation_does_not(backend):
    agent = dfg.Agent(corridor())
    agent.observe(last_action="a")
    backend.close(agent.theta_belief, [0.9, 0.1])
    agent.observe(last_action="a")
    backend.close(agent.theta_belief, [0, 1])


def test_only_the_papers_protocol_ignores_survival():
    world = dfg.envs.FrozenLake()

    def doubt(frames):
        pairs = np.indices((world.model.n_states, world.model.n_hypotheses))
        dead = world.model.rules.ends(*pairs).all(axis=1)
        return max(frame.state_belief[dead].sum() for frame in frames[:-1])

    assert max(doubt(record(world, i)) for i in range(5)) > 0
    assert max(doubt(record(world.model, i, method="aif-mp")) for i in range(5)) == 0


def test_a_fully_observed_problem_shows_its_first_state():
    pomdp = dfg.Pomdp([np.eye(2)] * 2, None, np.eye(2))
    assert dfg.solve(pomdp, horizon=1).value == dfg.solve(pomdp.to_model(), horizon=1).value == 1


@pytest.mark.parametrize("cost", [1e6, 1e10, 1e14])
def test_an_avoidable_cost_does_not_blur_the_rest(cost):
    tiger = dfg.io.read_pomdp(DATA / "tiger.pomdp")
    moves, sights = np.zeros((4, 3, 3)), np.full((4, 3, 2), 0.5)
    moves[:3, :2, :2] = tiger.transition.toarray().reshape(3, 2, 2)
    moves[3, :, 2] = moves[:, 2, 2] = 1
    sights[:3, :2] = tiger.observation.toarray().reshape(3, 2, 2)
    reward = np.zeros((4, 3))
    reward[:3, :2], reward[:, 2] = tiger.reward, -cost
    solution = dfg.solve(dfg.Pomdp(moves, sights, reward, start=[0.5, 0.5, 0], discount=0.95))
    assert solution.converged
    assert 19.3713 < solution.value <= solution.upper_bound < 19.3715


def test_a_prize_for_an_agent_that_could_see_does_not_end_the_search():
    guesses = [[1, 1], [1e10, -1e12], [-1e12, 1e10]]
    blind = dfg.Pomdp([np.full((2, 2), 0.5)] * 3, np.ones((3, 2, 1)), guesses, discount=0.5)
    solution = dfg.solve(blind)
    assert solution.converged
    np.testing.assert_allclose([solution.value, solution.upper_bound], 2, rtol=1e-5)


@pytest.mark.parametrize("chance", [1e-11, 1e-14, 1e-30])
def test_the_action_earns_the_value_however_rare_the_disaster(chance):
    reward = [[1, -100 / chance], [0, 0]]
    pomdp = dfg.Pomdp([np.eye(2)] * 2, np.ones((2, 2, 1)), reward, start=[1 - chance, chance])
    solution = dfg.solve(pomdp, horizon=1)
    assert (solution.value, solution.action, solution.converged) == (0, 1, True)
    assert dfg.Agent(pomdp.to_model(), method="lookahead", max_steps=1).step() == 1


def walk(**objective):
    """Half the starts are at the end of a slippery path."""
    return dfg.build_model(
        start={0: 0.5, 3: 0.5},
        actions=["go"],
        step=lambda x, *_: {x: 0.5, x + 1: 0.5},
        terminal=lambda x, _: x == 3,
        **{"max_steps": 4} | objective,
    )


@pytest.mark.parametrize(
    "objective",
    [
        {"success": lambda x, _: x == 3},
        {"success": lambda x, _: x == 3, "max_steps": 1},
        {"success": lambda x, _: x == 3, "discount": 0.5},
        {"success": lambda x, _: x == 3, "reward": lambda *_: -1},
        {"terminal_goal": lambda x, _: 1 + x},
        {"terminal_goal": lambda x, _: 1 + x, "discount": 0.5},
        {"goal": lambda x, _: 4 - x},
        {"goal": lambda x, _: 4 - x, "discount": 0.5},
    ],
)
def test_solve_and_play_score_alike(objective):
    model = walk(**objective)
    solution, reward = dfg.solve(model), play(model, 2000, method="lookahead").reward
    assert solution.converged
    assert solution.value != 0
    assert abs(reward.mean() - solution.value) < 3 * reward.std() / np.sqrt(len(reward))


@pytest.mark.parametrize("objective", [{"reward": lambda *_: 1}, {"goal": lambda *_: 1}])
def test_without_a_rule_for_success_there_is_no_success_figure(objective):
    model = walk(**objective)
    played = play(model, 5)
    assert played.success is None
    assert [*scores(played)] == ["mean_reward", "mean_steps"]
    assert record(model)[-1].news(dfg.envs.World(model)) == "end"


@pytest.mark.parametrize("checks", [0, 1, 3, 8, 20])
@pytest.mark.parametrize("horizon", [7, None])
def test_bounds_hold_wherever_the_time_runs_out(checks, horizon, monkeypatch):
    noise = np.random.default_rng(0).dirichlet(np.ones(2), 4)
    sensors = {"y": lambda x, _: dict(enumerate(noise[x]))}
    models = [
        walk(sensors=sensors, reward=lambda x, *_: x - 1.5, max_steps=None, discount=0.9),
        walk(sensors=sensors, terminal_goal=lambda x, _: 1 + x, max_steps=None, discount=0.9),
        dfg.io.read_pomdp(DATA / "tiger.pomdp"),
    ]
    exact = [dfg.solve(model, horizon=horizon) for model in models]
    for model, best in zip(models, exact, strict=True):
        asked = itertools.count()
        monkeypatch.setattr(Budget, "is_over", lambda _, asked=asked: next(asked) >= checks)
        hurried = dfg.solve(model, horizon=horizon, seconds=100)
        assert best.converged
        assert hurried.value <= best.upper_bound + 1e-9
        assert hurried.upper_bound >= best.value - 1e-9


def test_a_long_thin_world_is_listed_whole():
    model = dfg.build_model(
        start=0,
        actions=["on"],
        hypotheses=[150, 300],
        step=lambda x, *_: x + 1,
        success=lambda x, end: x == end,
        discount=0.99,
    )
    assert dfg.solve(model).value == pytest.approx((0.99**149 + 0.99**299) / 2)


def test_a_pomdp_takes_a_sparse_matrix_for_each_action():
    moves, reward = np.array([np.eye(2), [[0.5, 0.5], [0, 1]]]), np.eye(2)
    listed = [sparse.csr_matrix(moves[0]), moves[1]], [*map(sparse.coo_array, moves)]
    pomdp = dfg.Pomdp(*listed, reward)
    for table in pomdp.transition, pomdp.observation:
        assert table.toarray().tolist() == moves.reshape(4, 2).tolist()
    with pytest.raises(dfg.InvalidInputError, match=r"shapes \[\(3, 2\), \(1, 2\)\]"):
        dfg.Pomdp([sparse.csr_array(np.full((n, 2), 0.5)) for n in (3, 1)], None, reward)


@pytest.mark.parametrize(
    "call",
    [
        lambda: dfg.Pomdp([[[1, 0], [0, 0]]], None, [[0, 0]]),
        lambda: dfg.Pomdp([np.eye(2)], None, [[0, 0]], start=[0, 0]),
        lambda: dfg.Model(transition=np.zeros((1, 1, 1, 1))),
        lambda: dfg.Model(
            transition=dfg.SparseTransition(source=[0], action=[0], target=[0], probability=[0])
        ),
        lambda: dfg.smooth([1, 0], [[1, 0], [0, 0]], np.zeros((2, 2))),
    ],
)
def test_a_row_of_zeros_is_not_told_to_divide(call):
    with pytest.raises(dfg.InvalidInputError, match="sums to 0") as error:
        call()
    assert "divide" not in str(error.value).lower()


@pytest.mark.parametrize("call", [dfg.plan, dfg.Agent, play])
def test_a_model_with_only_a_reward_is_sent_from_messages_to_lookahead(call):
    with pytest.raises(dfg.InvalidInputError, match="lookahead") as error:
        call(walk(reward=lambda *_: 1), method="aif-mp")
    assert "goal" not in str(error.value)
