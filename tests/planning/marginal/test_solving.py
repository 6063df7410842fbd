"""Policies on marginals, against the listed search and a simulator that is independent of dfg."""

import gc
import weakref

import numpy as np
import pytest

import dfg
from benchmarks import factored_worlds as worlds
from benchmarks import other_worlds
from dfg.planning.marginal import api, race
from dfg.planning.marginal.learners import KINDS
from tests.factored_models import built, random_world
from tests.planning.marginal.worlds import separate_world, solved
from tests.problems import SHARED


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(api, "USUAL_SECONDS", 0.3)


def played(world, solution, episodes):
    agent = dfg.Agent(solution.model, solution=solution)

    def new_agent():
        agent.reset()
        return lambda seen: world["actions"][agent.step(seen)]

    return worlds.score(world, new_agent, episodes)


def assert_honest(solution, mean, error):
    half = solution.interval[1] - solution.value
    assert abs(solution.value - mean) <= 3 * np.hypot(error, half / 2)


@pytest.mark.parametrize(
    ("seed", "horizon"), [(0, None), (1, None), (2, None), (3, 1), (4, 4), (5, 60)]
)
def test_exact_marginals_come_within_a_hundredth_of_the_optimum(seed, horizon):
    model = built(separate_world(seed))
    found, best = solved(model, horizon), dfg.solve(model, horizon=horizon, tolerance=1e-3)
    assert found.policy.task.is_exact
    assert not best.is_estimate
    assert found.interval[0] - 0.002 * best.value <= best.upper_bound
    assert found.interval[1] >= 0.99 * best.value


@pytest.mark.parametrize("seed", range(4))
def test_a_small_model_gets_the_listed_search(seed):
    model = built(random_world(seed))
    found, flat = (dfg.solve(own, tolerance=1e-2) for own in (model, model.flatten()))
    assert not found.is_estimate
    assert found.value == pytest.approx(flat.value, rel=0.01, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_tied_models_get_an_honest_value_and_only_open_actions(seed, monkeypatch):
    monkeypatch.setattr(api, "USUAL_SECONDS", 0.1)
    model = built(random_world(seed, 5))
    found = solved(model)
    rewards = dfg.experiments.play(model, 60, solution=found).reward
    assert_honest(found, rewards.mean(), rewards.std() / len(rewards) ** 0.5)


@pytest.mark.parametrize(
    ("world", "kind", "least", "episodes"),
    [
        (worlds.rocks(7, 8), 0, 19, 60),
        (worlds.lake(4), 0, 0.6, 100),
        (worlds.hunt(6, 3), 1, 15, 40),
        (other_worlds.doors(5), 1, 0.65, 100),
        (worlds.plant(10), 2, -106, 20),
        (worlds.ring(20), 2, 270, 6),
    ],
)
def test_each_kind_plays_its_worlds_well_and_knows_how_well(
    world, kind, least, episodes, monkeypatch
):
    monkeypatch.setattr(race, "KINDS", KINDS[kind : kind + 1])
    monkeypatch.setattr(api, "USUAL_SECONDS", 0.6)
    found = solved(built(world))
    mean, error = played(world, found, episodes)
    assert_honest(found, mean, error)
    assert mean + 2 * error > least
    assert found.interval[1] > least


def test_an_agent_leaves_a_dead_end_that_its_values_overrate():
    """Values that are high everywhere but at the goal would keep it on the safe cells for ever."""
    found = solved(built(worlds.lake(4)))
    tangents = found.policy.values.tangents
    assert found.kind != "curves"
    tangents.count[:], tangents.slopes[:, :-1], tangents.slopes[:, -1] = 1, 0, 5
    safe = {name: "ice" for name in found.model.values if name != "robot"}
    agent, at = dfg.Agent(found.model, safe, solution=found), (0, 0)
    for _ in range(6):
        agent.step({"robot": at})
        at = worlds.moved(at, agent.action_name, 4)
    assert at == (3, 3)


def test_an_agent_stops_a_test_that_only_its_marginals_find_telling():
    """A test of "either" says nothing more once it is known that one of the two is there."""
    model = built(
        other_worlds.clinic(14) | {"actions": ["discharge", "test 0", "treat 0", "treat 1"]}
    )
    agent = dfg.Agent(model, solution=solved(model))
    for _ in range(12):
        agent.step({"gone": False, "result": "+" if agent.action_name == "test 0" else None})
        if agent.action_name != "test 0":
            break
    assert agent.steps > 1
    assert agent.action_name.startswith("treat")


def test_a_reward_may_read_both_states_and_the_observation():
    world = separate_world(7)
    world["rewards"] = [
        lambda state, action, after: 3 * (state["h0"] != after["h0"]),
        lambda state, action, after, seen: (seen["on h1"] == "x") * (after["h1"] + (action == "b")),
    ]
    model = built(world | {"preferences": {"on h0": {"x": 1, "y": -1}}})
    assert solved(model, 2).value == pytest.approx(dfg.solve(model, horizon=2).value, rel=0.02)


def test_many_seen_variables_need_no_context_each():
    world = worlds.ring(24) | {"sensors": {}}
    world["variables"] = {name: own | {"seen": True} for name, own in world["variables"].items()}
    agent = dfg.Agent(built(world))
    agent.step(dict.fromkeys(world["variables"], "up"))
    assert agent.action_name == "wait"
    agent.step({name: "down" if name == "machine 17" else "up" for name in world["variables"]})
    assert agent.action_name == "restart 17"


def test_a_goal_that_adds_up_is_solved_and_another_is_passed_to_messages():
    world = worlds.plant(12) | {"rewards": None, "max_steps": 50, "discount": 1}
    sound = [lambda state, i=i: 1 if state[f"part {i}"] < 3 else 0.1 for i in range(12)]
    found = dfg.solve(built(world | {"goal": sound}))
    rewards = dfg.experiments.play(found.model, 40, solution=found).reward
    assert_honest(found, rewards.mean(), rewards.std() / len(rewards) ** 0.5)
    assert -50 < found.value < 0
    lake = worlds.lake(6) | {"success": None, "max_steps": 20}
    agent = dfg.Agent(built(lake | {"terminal_goal": lambda state: state["robot"] == (5, 5)}))
    agent.step()
    assert (agent.planner, agent.solution) == ("precise-info-seeking", None)


def test_a_task_without_an_end_is_played_for_the_long_run():
    model = built(worlds.plant(12) | {"discount": 1})
    with pytest.raises(dfg.InvalidInputError, match="Give a horizon"):
        dfg.solve(model)
    agent = dfg.Agent(model)
    agent.step()
    assert (agent.planner, agent.discount) == ("marginal-lookahead", 0.99)


def test_a_counted_search_repeats_with_any_number_of_threads(monkeypatch):
    found = []
    for n_threads in "13":
        monkeypatch.setenv("DFG_NUM_THREADS", n_threads)
        found.append(dfg.solve(built(worlds.rocks(5, 9))))
    assert found[0].estimate == found[1].estimate
    np.testing.assert_array_equal(*(own.policy.values.tangents.slopes for own in found))


@pytest.mark.parametrize("name", ["reference", "jax"])
def test_the_other_backends_solve_it_too(name):
    model = built(separate_world(0))
    best = dfg.solve(model, horizon=2).value
    with dfg.use_backend(name):
        found = solved(model, 2)
        assert dfg.Agent(model, solution=found, max_steps=2).step() in range(3)
    assert found.interval[0] <= best + 1e-6
    assert found.value > 0


def test_agents_share_a_solution_which_goes_with_its_model():
    model = built(worlds.rocks(5, 9))
    first, second = dfg.Agent(model), dfg.Agent(model)
    first.step(), second.step()
    assert first.solution is second.solution
    kept = weakref.ref(first.solution)
    del model, first, second
    gc.collect()
    assert kept() is None


def test_a_public_file_that_is_too_large_to_list():
    if not (path := SHARED / "pomdpx/argue-dvorak_none.pomdpx").exists():
        pytest.skip("the public files are not here")
    model = dfg.io.read_pomdpx(path)
    found = dfg.solve(model)
    rewards = dfg.experiments.play(model, 20, solution=found).reward
    assert_honest(found, rewards.mean(), rewards.std() / len(rewards) ** 0.5)
