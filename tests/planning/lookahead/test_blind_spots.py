"""Each blind spot of the message-passing planners is there, and is gone under look-ahead."""

import gymnasium
import numpy as np
import pytest

import dfg
import dfg.gym
from dfg.experiments import play, record


def first_actions(model, method, **options):
    agents = dfg.Agent(model, method=method, **options), dfg.Agent(model, method="lookahead")
    for agent in agents:
        agent.step()
    return [agent.action_name for agent in agents]


def test_noisy_moves_are_no_reward():
    model, _ = dfg.gym.from_table(gymnasium.make("FrozenLake-v1"))
    assert play(model, 200, method="aif-mp").reward.mean() < 0.2
    assert play(model, 200, method="lookahead").reward.mean() > 0.65
    assert dfg.solve(model).value == pytest.approx(0.744, abs=1e-3)


def test_the_state_and_the_hypothesis_stay_correlated():
    def step(x, action, coin):
        if x == "start":
            return coin
        return (
            "won" if action == "match" and x == coin else "safe" if action == "settle" else "lost"
        )

    model = dfg.build_model(
        start="start",
        actions=["settle", "match"],
        hypotheses=["heads", "tails"],
        step=step,
        terminal=lambda x, _: x in ("won", "safe", "lost"),
        terminal_goal=lambda x, _: {"won": 1, "safe": 0.7}.get(x, 0),
        max_steps=2,
    )
    assert play(model, 4, joint=False).reward == pytest.approx([0.7] * 4)
    assert play(model, 4, method="lookahead").reward.tolist() == [1] * 4


def line(**parts):
    def step(x, action, _):
        return min(max(x + {"back": -1, "stay": 0, "on": 1}[action], 0), 12)

    return dfg.build_model(start=0, actions=["back", "stay", "on"], step=step, **parts)


@pytest.mark.parametrize("max_steps", [None, 30])
def test_a_goal_beyond_the_horizon_is_reached_without_dawdling(backend, max_steps):
    model = line(terminal_goal=lambda x, _: x == 12)
    with pytest.raises(dfg.UnreachableGoalError):
        dfg.plan(model, horizon=3)
    agent = dfg.Agent(model, horizon=3, max_steps=max_steps, method="lookahead")
    assert [agent.step() for _ in range(12)] == [2] * 12


def test_a_goal_beyond_the_last_step_is_still_made_for():
    model = line(terminal_goal=lambda x, _: x == 12)
    with pytest.raises(dfg.UnreachableGoalError, match="12 steps away"):
        dfg.Agent(model, max_steps=5, method="precise-info-seeking").step()
    agent = dfg.Agent(model, max_steps=5, method="lookahead")
    assert [agent.step() for _ in range(5)] == [2] * 5


def test_zeros_in_a_goal_on_every_step_forbid_only_what_can_be_avoided():
    model = line(goal=lambda x, _: x == 2, max_steps=5)
    with pytest.raises(dfg.UnreachableGoalError):
        dfg.plan(model)
    assert [frame.state for frame in record(model, method="lookahead")] == [0, 1, 2, 2, 2, 2]


def maze(idle, strength):
    def step(x, action, _):
        return x if x in ("left", "right") else action

    def weight(x, prize):
        return np.exp(strength * ((x == prize) - (x in ("left", "right") and x != prize)))

    return dfg.build_model(
        start="hall",
        actions=["left", "right", "cue"],
        hypotheses=["left", "right"],
        step=step,
        sensors={"cue": lambda x, prize: prize if x == "cue" else idle},
        goal=weight,
        max_steps=5,
    )


def test_strong_preferences_do_not_make_it_gamble():
    assert first_actions(maze(None, 10), "precise-info-seeking") == ["left", "cue"]


def test_a_sensor_that_tosses_coins_does_not_make_it_loiter():
    model = maze({"left": 0.5, "right": 0.5}, 0.2)
    assert [frame.action for frame in record(model, joint=True)][:4] == [2] * 4
    assert [frame.action == 2 for frame in record(model, method="lookahead")][:2] == [True, False]


def test_useless_information_is_not_sought():
    model = dfg.build_model(
        start="desk",
        actions=["window", "work"],
        hypotheses=["rain", "sun"],
        step=lambda x, action, _: action,
        sensors={"sky": lambda x, weather: weather if x == "window" else None},
        goal=lambda x, _: 1.2 if x == "work" else 1,
        max_steps=3,
    )
    assert first_actions(model, "precise-info-seeking") == ["window", "work"]


def test_with_steps_to_spare_it_goes_for_the_cue_at_once():
    def step(x, action, _):
        return action if x == "hall" else "hall" if action == "hall" else x

    model = dfg.build_model(
        start="hall",
        actions=["hall", "left", "right", "cue"],
        hypotheses=["left", "right"],
        step=step,
        sensors={"cue": lambda x, prize: prize if x == "cue" else None},
        success=lambda x, prize: x == prize,
        terminal=lambda x, _: x in ("left", "right"),
        max_steps=12,
    )
    played = play(model, 10, method="lookahead")
    assert (played.success & (played.steps == 3)).all()


def test_it_looks_before_acting():
    assert first_actions(maze(None, 1), "loopy-bp") == ["left", "cue"]
