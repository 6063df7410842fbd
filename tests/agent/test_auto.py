"""What an agent does when no method is named."""

import numpy as np
import pytest

import dfg
from benchmarks import everyday
from benchmarks.workloads import signposted
from dfg.core import limits
from dfg.experiments import play, record
from dfg.planning.lookahead import stopping
from tests.planning.lookahead.test_lookahead import random_tables


def built(problem, **changes):
    return dfg.build_model(**problem | changes)


@pytest.mark.parametrize("name", everyday.PROBLEMS)
def test_everyday_problems_are_played_as_well_as_is_known(name):
    problem, best, slack = everyday.PROBLEMS[name]
    agent = dfg.Agent(built(problem))
    mean, error, steps = everyday.score(problem, agent, 4000)
    assert mean >= best - slack - 3 * error
    assert agent.solution.value >= best - slack
    assert (agent.solution.horizon, agent.discount) == (
        problem.get("max_steps"),
        problem.get("discount", 1),
    )
    assert steps <= 10 or name != "two_cues"


def test_agents_and_results_say_which_planner_ran():
    for problem, name in (everyday.fare(), "dynamic-programming"), (everyday.baby(), "lookahead"):
        agent = dfg.Agent(model := built(problem))
        assert (agent.method, agent.planner) == ("auto", "auto")
        agent.step()
        assert agent.planner == play(model, 2).planner == name
        assert name in repr(agent)
    assert play(dfg.envs.FrozenLake(), 1).planner == "aif-mp"


@pytest.mark.parametrize(
    "option", [{"iterations": 5}, {"joint": True}, {"joint": False}, {"sharpness": 50}]
)
def test_an_option_for_messages_means_messages(option):
    model = built(everyday.lottery())
    assert (
        dfg.Agent(model, **option).planner
        == play(model, 1, **option).planner
        == "precise-info-seeking"
    )


@pytest.mark.parametrize("hypotheses", [[1], [1, -1]])
def test_a_goal_out_of_reach_is_made_for_past_a_pit(hypotheses):
    model = dfg.build_model(
        start=0,
        actions=["jump", "stay", "back", "on"],
        hypotheses=hypotheses,
        step=lambda x, u, _: (
            "pit" if u == "jump" else max(x + {"on": 1, "back": -1, "stay": 0}[u], 0)
        ),
        terminal=lambda x, _: x in ("pit", 22),
        success=lambda x, h: x == 20 + h,
        max_steps=5,
    )
    assert [frame.action for frame in record(model)] == [3] * 5 + [None]


@pytest.mark.parametrize("hypotheses", [["a"], ["a", "b"]])
def test_it_takes_the_prize_and_leaves_at_once(hypotheses):
    def step(x, action, prize):
        return "out" if action == "leave" else "done" if action == prize else x

    model = dfg.build_model(
        start="in",
        actions=["wait", "a", "b", "leave"],
        hypotheses=hypotheses,
        step=step,
        sensors={"place": lambda x, _: x},
        terminal=lambda x, _: x == "out",
        reward=lambda x, u, new, _: x == "in" and new == "done",
        max_steps=60,
    )
    played = play(model, 20)
    assert (played.reward == 1).all()
    assert played.steps.max() == 1 + len(hypotheses)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_task_without_an_end_is_played_for_the_long_run(hidden):
    """Take 1 at every step, or walk 300 steps for 1,000 by the right way round."""
    model = dfg.build_model(
        start=0,
        actions=["cash", "left", "right"],
        hypotheses=["left", "right"][: 1 + hidden],
        step=lambda x, u, _: 0 if u == "cash" else (x + 1) % 300,
        sensors={"sign": lambda x, way: way if x == 100 else None},
        reward=lambda x, u, new, way: 1 if u == "cash" else 1000 * (x == 299 and u == way),
        horizon=3,
    )
    agent = dfg.Agent(model)
    assert agent.step([None]) != 0
    assert 0.99 <= agent.discount < 1
    assert "stands for the long run" in repr(agent)


def test_a_task_that_can_avoid_all_cost_but_never_ends_is_one_for_the_long_run():
    agent = dfg.Agent(built(everyday.lottery(), max_steps=None))
    assert (agent.step(["at safe"]), agent.discount) == (1, 0.999999)


def test_a_long_limit_is_not_swapped_for_a_discount():
    agent = dfg.Agent(built(everyday.tiger(), discount=1, max_steps=1500))
    agent.step()
    assert (agent.solution.horizon, agent.discount) == (1500, 1)
    assert agent.solution.value > 1624


def test_an_agent_that_is_overruled_recovers_by_itself():
    problem = everyday.two_cues()
    agent = dfg.Agent(model := built(problem))
    agent.step(["None"] * 3)
    solution, vectors = agent.solution, agent.solution.vectors
    for theta in problem["hypotheses"]:
        agent.reset()
        cell, taken, detour = (0, 0), None, ["right"] * 6 + ["down"] * 4 + ["stay"] * 12
        while not problem["terminal"](cell, theta):
            agent.step(
                {k: see(cell, theta) for k, see in problem["sensors"].items()}, last_action=taken
            )
            taken = detour.pop(0) if detour else agent.action_name
            cell = problem["step"](cell, taken, theta)
        assert problem["success"](cell, theta)
        assert agent.solution is solution
    np.testing.assert_array_equal(solution.vectors, vectors)
    assert dfg.Agent(model).step(["None"] * 3) == solution.action


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_WORK", 5e7)
    model, found = built(everyday.pursuit()), []
    for n_threads in "12":
        monkeypatch.setenv("DFG_NUM_THREADS", n_threads)
        found.append(dfg.solve(model).vectors)
    np.testing.assert_array_equal(*found)


def best_allowed(tables, allowed, belief, steps):
    if steps == 0 or not belief.any():
        return 0.0
    return max(
        belief @ r
        + sum(best_allowed(tables, allowed, belief @ t * seen, steps - 1) for seen in o.T)
        for t, o, r, flags in zip(*tables, allowed, strict=True)
        if flags[belief > 0].all()
    )


@pytest.mark.parametrize("seed", range(6))
def test_only_open_actions_are_planned_with(seed):
    tables, allowed = random_tables(seed), np.ones((2, 5), bool)
    allowed[1, seed % 5] = False
    pomdp = dfg.Pomdp(*tables, allowed=allowed, start=np.eye(5)[(seed + 1) % 5])
    best = best_allowed(tables, allowed, pomdp.start, 4)
    for problem in pomdp, pomdp.to_model():
        solution = dfg.solve(problem, horizon=4)
        np.testing.assert_allclose([solution.value, solution.upper_bound], best, atol=1e-5)


def test_an_action_stays_shut_however_unlikely_the_state_that_forbids_it():
    problem = everyday.one_tiger(listen=0.01)
    agent = dfg.Agent(built(problem, allowed=lambda s, a, tiger: a != tiger, max_steps=300))
    agent.step([None])
    assert {agent.step(["left"]) for _ in range(299)} == {0}


def test_no_open_action_is_an_error_that_says_so():
    guess = dfg.Pomdp(
        [np.eye(2)] * 2, np.ones((2, 2, 1)), np.ones((2, 2)), allowed=np.eye(2), discount=0.5
    )
    with pytest.raises(dfg.UnreachableGoalError, match="No action is open"):
        dfg.Agent(guess).step()
    assert dfg.Agent(guess, [0, 1]).step() == 1
    with pytest.raises(dfg.InvalidInputError, match="No action is allowed in state home"):
        dfg.solve(built(everyday.fare(), allowed=lambda *_: False, success=None))


def test_a_forbidden_action_that_is_taken_anyway_is_followed():
    moves = np.eye(3)[[[0, 2, 2], [1, 1, 2]]].transpose(1, 0, 2).argmax(axis=2)[:, :, None]
    rules = dfg.Rules(
        state_belief=0, allowed=[[1, 0], [1, 1], [1, 1]], success=[[0], [0], [1]], max_steps=3
    )
    agent = dfg.Agent(dfg.Model(next_state=moves, rules=rules))
    assert [agent.step(), agent.step(last_action=1), agent.solution.value] == [0, 0, 1]


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_PAIRS", limits.SEARCH_PAIRS._replace(most=1))


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("name", ["fare", "lottery", "cliff", "long_walk"])
def test_a_model_too_large_to_list_is_still_played_for_its_reward(name):
    problem, best, slack = everyday.PROBLEMS[name]
    model = built(problem, hypotheses=["a", "b"])
    agent = dfg.Agent(model)
    if name != "fare":
        with pytest.raises(dfg.TooLargeError):
            dfg.Agent(model, method="lookahead").step()
    mean, error, _ = everyday.score(problem | {"hypotheses": ["a", "b"]}, agent, 3000)
    assert mean >= best - slack - 3 * error
    assert agent.planner == "averaged-dynamic-programming"


@pytest.mark.usefixtures("small_limit")
def test_and_by_messages_where_information_pays():
    played = play(dfg.envs.RockSample(), 40, method="auto")
    assert played.planner == "precise-info-seeking"
    assert played.reward.mean() > 3
    assert play(signposted(6, 3), 20).success.mean() > 0.9
