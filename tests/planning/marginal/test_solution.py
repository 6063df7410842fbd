"""A solution on marginals as data: asking it, saving it, going on from it, and the commands."""

import copy
import json
import math
import pickle

import numpy as np
import pytest

import dfg
from benchmarks import factored_worlds as worlds
from dfg.planning.marginal import api, race
from dfg.planning.marginal.learners import KINDS
from tests.commands import command, refused
from tests.factored_models import built
from tests.planning.marginal.worlds import separate_world, solved
from tests.problems import DATA

GOOD = {"robot": (2, 0), "rock 0": "good"}


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(api, "USUAL_SECONDS", 0.1)


@pytest.fixture(scope="module")
def rocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "USUAL_SECONDS", 0.3)
        return dfg.solve(built(worlds.rocks(7, 8)))


def test_it_says_that_its_value_is_an_estimate(rocks):
    assert rocks.is_estimate
    assert rocks.ok
    assert not rocks.converged
    assert rocks.interval[0] <= rocks.value <= rocks.interval[1] < rocks.upper_bound == math.inf
    assert "estimated" in repr(rocks)
    assert "estimated" in rocks._repr_html_()
    assert (
        rocks.action_name == rocks.model.actions[rocks.act({})] == rocks.model.actions[rocks.action]
    )


def test_it_answers_for_any_belief(rocks):
    actions, values = rocks.model.actions, rocks.action_values(GOOD)
    assert rocks.act(GOOD) == values.argmax()
    assert values[actions.index("sample")] > 10
    assert values[actions.index("south")] == -np.inf
    assert rocks.value_at(GOOD) == values.max()
    unsure = rocks.action_values(GOOD | {"robot": {(2, 0): 0.5, (0, 1): 0.5}})
    np.testing.assert_allclose(unsure, (values + rocks.action_values(GOOD | {"robot": (0, 1)})) / 2)


@pytest.mark.parametrize(
    ("belief", "message"),
    [
        ([0.5, 0.5], "dict by variable"),
        ({"robot": "exit"}, "has ended"),
        ({"rok": 1}, "no variable"),
    ],
)
def test_a_bad_belief_is_named(rocks, belief, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        rocks.act(belief)


def test_plan_gives_the_default_agents_action():
    plan = dfg.plan(built(worlds.rocks(7, 8)), GOOD)
    assert (plan.method, plan.action_name) == ("marginal-lookahead", "sample")


@pytest.mark.parametrize(
    ("other", "part"),
    [
        (worlds.rocks(7, 9), "actions"),
        (worlds.rocks(7, 8) | {"discount": 0.9}, "discount"),
        (worlds.rocks(7, 8) | {"rewards": [lambda state, action: 1]}, "rewards"),
    ],
)
def test_it_is_refused_for_another_model(rocks, other, part):
    with pytest.raises(dfg.InvalidInputError, match=f"differs in its {part}"):
        dfg.Agent(built(other), solution=rocks)
    with pytest.raises(dfg.InvalidInputError, match="another model"):
        dfg.Agent(dfg.envs.FrozenLake().model, solution=rocks)


def test_going_on_loses_nothing_and_leaves_it_as_it_was(rocks):
    before, shares = rocks.policy.values.tangents.slopes.copy(), []
    more = dfg.solve(built(worlds.rocks(7, 8)), solution=rocks, on_progress=shares.append)
    assert more.interval[1] >= rocks.interval[0] - 0.1
    assert sum(shares) == pytest.approx(1)
    np.testing.assert_array_equal(before, rocks.policy.values.tangents.slopes)


@pytest.mark.parametrize(("kind", "horizon"), [(0, None), (1, 5), (2, 50)])
def test_it_is_the_same_when_saved_pickled_or_copied(kind, horizon, tmp_path, monkeypatch):
    monkeypatch.setattr(race, "KINDS", KINDS[kind : kind + 1])
    found = solved(built(separate_world(3)), horizon)
    dfg.io.save_solution(found, tmp_path / "policy")
    loaded = dfg.io.load_solution(tmp_path / "policy")
    for other in loaded, pickle.loads(pickle.dumps(found)), copy.deepcopy(found):
        assert (other.kind, other.horizon, other.interval) == (found.kind, horizon, found.interval)
        np.testing.assert_array_equal(other.action_values({}, 3), found.action_values({}, 3))
    assert dfg.solve(found.model, solution=loaded).horizon == horizon


def test_version_2_opens():
    loaded = dfg.io.load_solution(DATA / "solution-2.policy")
    assert (loaded.kind, loaded.value) == ("tangents", pytest.approx(14.637, abs=1e-3))
    agent = dfg.Agent(built(worlds.rocks(3, 2)), solution=loaded)
    assert agent.step() == loaded.action


def test_an_altered_file_is_refused_or_safe_to_use(tmp_path):
    stored, rng, n_refused = dict(np.load(DATA / "solution-2.policy")), np.random.default_rng(0), 0
    own = [name for name in stored if name != "header" and not name.startswith("model_")]
    header = json.loads(stored["header"].tobytes())
    changes = [{name: stored[name][:-1]} for name in own]
    for name in own * 6:
        array = stored[name].copy()
        array.flat[rng.integers(array.size)] = rng.choice([-2, -1, 0, 1, 9, 10**6])
        changes.append({name: array})
    for key in header.keys() - {"format", "version"}:
        for wrong in None, -1, 10**6, "x", [1], []:
            text = json.dumps(header | {key: wrong}).encode()
            changes.append({"header": np.frombuffer(text, np.uint8)})
    for change in changes:
        np.savez(tmp_path / "altered.npz", **stored | change)
        try:
            assert dfg.io.load_solution(tmp_path / "altered.npz").action in range(7)
        except dfg.DfgError:
            n_refused += 1
    assert n_refused > len(changes) / 2


def test_the_commands_solve_save_and_follow(tmp_path):
    model, policy = tmp_path / "rocks.pomdpx", tmp_path / "rocks.policy"
    dfg.io.write_pomdpx(built(worlds.rocks(5, 9)), model)
    found = json.loads(command("solve", model, "--seconds", 0.3, "--out", policy, "--json").stdout)
    assert (found["planner"], found["upper_bound"]) == ("marginal-lookahead", None)
    assert found["interval"][0] <= found["value"] <= found["interval"][1]
    run = command("run", model, "--solution", policy, "--episodes", 3)
    assert "simulated at" in " ".join(run.stdout.split())
    refused(command("plot", "policy", policy), "too many situations")
