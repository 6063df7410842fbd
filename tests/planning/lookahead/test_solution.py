"""A policy as data: inspected, saved, resumed, copied and drawn."""

import copy
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dfg
from benchmarks import everyday
from dfg.experiments import play
from dfg.planning.lookahead import informed, solver, stopping
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.unfolding import END, unfold
from tests.commands import command, refused
from tests.planning.lookahead.test_lookahead import expectimax, random_tables, seeds, sparse_rows
from tests.problems import DATA

TIGER = DATA / "tiger.pomdp"


@pytest.fixture(scope="module", params=["two_cues", "cliff", "drifting_bandit", "tiger"])
def solved(request):
    model = dfg.build_model(**everyday.PROBLEMS[request.param][0])
    return model, dfg.solve(model)


def test_the_tiger_can_be_inspected():
    solution = dfg.solve(dfg.io.read_pomdp(TIGER))
    assert solution.value_at([0.5, 0.5]) == pytest.approx(solution.value)
    np.testing.assert_allclose(solution.action_values([1, 0])[1:], [-81.597, 28.403], atol=1e-3)
    best = (solution.vectors @ [0.99, 0.01]).argmax()
    assert solution.vectors[best] @ [0.99, 0.01] == pytest.approx(
        solution.value_at([0.99, 0.01]), 1e-5
    )
    assert solution.vector_actions[best] == solution.act([0.99, 0.01]) == 2


@given(seeds, st.booleans())
def test_no_belief_is_promised_more_than_the_best(seed, is_blocked):
    """The moves keep to a ring, so that the agent can deduce much."""
    rng, (_, observation, reward) = np.random.default_rng(seed), random_tables(seed)
    moves = np.array([np.roll(np.eye(5), 1, axis=1), np.eye(5)[[1, 1, 2, 4, 3]]])
    pomdp = dfg.Pomdp(moves, observation, reward, start=[0, 0, 0, 0.5, 0.5], discount=0.9)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, "LEAST_BLOCKED", 0 if is_blocked else 64)
        solution = dfg.solve(pomdp, horizon=3)
    assert solution.value == pytest.approx(
        expectimax(moves, observation, reward, 0.9, pomdp.start, 3)
    )
    if solution.method == "lookahead":
        for belief in sparse_rows(rng, 3, 5):
            best = expectimax(moves, observation, reward, 0.9, belief, 3) + 1e-8
            assert (
                (solution.vectors @ belief).max() <= solution.value_at(belief) + 1e-8 <= best + 1e-8
            )


@pytest.mark.parametrize("seed", range(5))
def test_the_tighter_informed_bound_lies_between_the_best_and_the_informed(seed):
    pomdp = dfg.Pomdp(*random_tables(seed), discount=0.7)
    if (policy := dfg.solve(pomdp, tolerance=1).solved.policy).method == "lookahead":
        loose = policy.bounds.ceiling.informed[0]
        tight = informed.tightened(policy.process, loose, 1e-3, Budget(None))
        assert (tight <= loose + 1e-12).all()
        for state, corner in zip(np.eye(5), tight.max(axis=1), strict=True):
            assert dfg.solve(pomdp, state, tolerance=1e-3).value <= corner + 1e-9


def test_the_bounds_meet_from_a_known_start():
    assert dfg.solve(dfg.build_model(**everyday.machine()), horizon=4).converged


def test_a_saved_solution_is_the_same(solved, tmp_path):
    model, solution = solved
    dfg.io.save_model(model, tmp_path / "model")
    dfg.io.save_solution(solution, tmp_path / "policy")
    loaded, reloaded = (
        dfg.io.load_solution(tmp_path / "policy"),
        dfg.io.load_model(tmp_path / "model"),
    )
    for key in "value", "upper_bound", "action_name", "converged", "method", "horizon", "discount":
        assert getattr(loaded, key) == getattr(solution, key)
    np.testing.assert_array_equal(loaded.vectors, solution.vectors)
    played = play(reloaded, 20, solution=loaded), play(model, 20, solution=solution)
    np.testing.assert_array_equal(played[0].reward, played[1].reward)
    assert dfg.solve(reloaded, solution=loaded).value >= solution.value


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_agents_and_solutions_can_be_copied(solved, duplicate):
    model, solution = solved
    agent = dfg.Agent(model, solution=solution)
    agent.step()
    agent.step(last_action=1)
    twin = duplicate(agent)
    assert [twin.step(last_action=0) for _ in "ab"] == [agent.step(last_action=0) for _ in "ab"]
    assert duplicate(solution).act(solution.question.start) == solution.action


@pytest.mark.parametrize(
    ("name", "value"), [("solution-1.policy", 19.3714), ("table-1.policy", -1)]
)
def test_stored_solutions_open(name, value):
    solution = dfg.io.load_solution(DATA / name)
    problem = dfg.io.read_pomdp(TIGER) if value > 0 else dfg.build_model(**everyday.fare())
    assert round(solution.value, 4) == value
    assert dfg.Agent(problem, solution=solution).step() == solution.action == (value < 0)


def test_solving_again_goes_on_and_leaves_the_first_alone(monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_WORK", 2e7)
    model = dfg.build_model(**everyday.pursuit())
    first = dfg.solve(model)
    vectors, later = first.vectors, first
    for _ in range(3):
        earlier, later = later, dfg.solve(model, solution=later)
        assert earlier.value <= later.value <= later.upper_bound < earlier.upper_bound
    assert later.value > first.value
    np.testing.assert_array_equal(first.vectors, vectors)
    with pytest.raises(dfg.InvalidInputError, match="keeps its start and horizon"):
        dfg.solve(model, solution=first, horizon=3)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"actions": ["ignore", "feed"]}, "actions"),
        ({"discount": 0.8}, "discount"),
        ({"reward": lambda s, a, new, _: -1.0 * (a == "feed")}, "rewards"),
        ({"step": lambda s, a, _: {"hungry": 0.5, "full": 0.5}}, "moves"),
        ({"sensors": {"sound": lambda s, _: "cry" if s == "hungry" else "quiet"}}, "sensors"),
        ({"allowed": lambda s, a: a == "feed" or s == "full"}, "moves"),
        ({"hypotheses": ["a", "b"]}, "states"),
    ],
)
def test_a_solution_for_another_model_is_refused(change, part):
    solution = dfg.solve(dfg.build_model(**everyday.baby()), horizon=3)
    other = dfg.build_model(**everyday.baby() | change)
    for use in dfg.Agent, dfg.solve, play:
        with pytest.raises(dfg.InvalidInputError, match=f"another model.* {part}"):
            use(other, solution=solution)


@given(seeds, st.sampled_from(["solution-1.policy", "table-1.policy"]))
def test_an_altered_file_is_refused_or_safe_to_use(tmp_path_factory, seed, name):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("altered") / "policy.npz"
    for key, array in (stored := dict(np.load(DATA / name))).items():
        changed = array.copy()
        if array.size and rng.random() < 0.7:
            changed.flat[rng.integers(array.size)] = np.array(rng.choice([-1, 0, 3, 10**6])).astype(
                array.dtype
            )
        else:
            changed = changed[1:]
        with path.open("wb") as file:
            np.savez(file, **stored | {key: changed})
        try:
            solution = dfg.io.load_solution(path)
            assert solution.action in range(3)
        except dfg.InvalidInputError:
            continue


def test_a_model_is_not_a_solution(tmp_path):
    with pytest.raises(dfg.FileFormatError, match="'dfg-model', not 'dfg-solution'"):
        dfg.io.load_solution(DATA / "model-1.dfg")
    with pytest.raises(dfg.InvalidInputError, match=r"must come from dfg\.solve"):
        dfg.Agent(dfg.io.read_pomdp(TIGER), solution="robot.policy")


def test_the_tigers_graph_is_its_known_controller():
    situations, links, is_whole = unfold(dfg.solve(dfg.io.read_pomdp(TIGER)), 16)
    assert is_whole
    assert sorted(situation.action for situation in situations) == [0, 0, 0, 1, 2]
    assert all(link.target != END for link in links)
    leaving = np.bincount([link.source + 1 for link in links], [link.chance for link in links])
    np.testing.assert_allclose(leaving, 1)


def test_a_graph_is_drawn(solved):
    model, solution = solved
    texts = [text.get_text() for text in dfg.plot.policy_graph(solution, 6).axes[0].texts]
    assert "start" in texts
    assert any(text.split("\n")[0] in model.names.actions for text in texts)


def test_the_commands_save_follow_resume_and_draw(tmp_path):
    path = tmp_path / "tiger.policy"
    first = json.loads(
        command("solve", TIGER, "--tolerance", "0.1", "--out", path, "--json").stdout
    )
    again = json.loads(command("solve", TIGER, "--solution", path, "--out", path, "--json").stdout)
    assert again["upper_bound"] < first["upper_bound"]
    played = json.loads(command("run", TIGER, "--solution", path, "--json").stdout)
    assert (played["method"], played["planner"], played["value"]) == (
        "auto",
        "lookahead",
        again["value"],
    )
    command("plot", "policy", path, "--out", tmp_path / "graph.png")
    assert (tmp_path / "graph.png").exists()
    refused(command("run", DATA / "model-1.dfg", "--solution", path), "another model")
    refused(command("solve", path, "--out", path), "would replace the problem")


def test_with_no_time_to_lay_the_stages_out_the_policy_still_earns_its_value(tmp_path):
    model = dfg.build_model(**everyday.machine())
    hurried = dfg.solve(model, seconds=1e-6)
    assert hurried.value < -17.7 < hurried.upper_bound
    dfg.io.save_solution(hurried, tmp_path / "policy")
    rewards = play(model, 200, solution=dfg.io.load_solution(tmp_path / "policy")).reward
    assert rewards.mean() > hurried.value - 3 * rewards.std() / np.sqrt(len(rewards))
    assert dfg.solve(model, solution=hurried, tolerance=0.2).value > hurried.value
