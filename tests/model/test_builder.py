import enum
import json
import pickle

import numpy as np
import pytest

import dfg
from dfg.planning.lookahead import stopping
from tests.commands import command, refused
from tests.io.test_readers import saved
from tests.problems import DATA


def walk(x, action, prize):
    ahead = min(max(x + {"left": -1, "right": 1, "stay": 0}[action], 0), 4)
    return {ahead: 0.8, x: 0.2} if ahead != x else x


def corridor(**changes):
    """The prize is at one end, and a sign one step to the right of the start says which."""
    parts = {
        "start": 2,
        "actions": ["left", "right", "stay"],
        "hypotheses": {0: 0.6, 4: 0.4},
        "step": walk,
        "sensors": {
            "sign": lambda x, prize: f"at {prize}" if x == 3 else None,
            "x": lambda x, _: x,
        },
        "success": lambda x, prize: x == prize,
        "terminal": lambda x, prize: x in (0, 4),
        "max_steps": 12,
    }
    return dfg.build_model(**parts | changes)


def test_the_tables_are_those_of_the_functions():
    model = corridor()
    number = {int(name): i for i, name in enumerate(model.names.states)}
    table = model.dense_transition()
    for x, (u, action) in zip([1, 2, 3], enumerate(model.names.actions), strict=True):
        moves = walk(x, action, 0)
        for ahead, chance in (moves if isinstance(moves, dict) else {moves: 1}).items():
            assert table[number[ahead], number[x], :, u] == pytest.approx(chance)
    assert (table[number[4], number[4]] == 1).all()
    assert model.dense_goal()[[number[0], number[4]]].tolist() == [[1, 0], [0, 1]]
    assert model.rules.theta_belief.tolist() == [0.6, 0.4]


def test_only_states_that_one_hypothesis_reaches_are_listed():
    def step(x, action, theta):
        return {("a", 1): "b", ("b", 2): "never", ("a", 2): "c"}.get((x, theta), x)

    model = dfg.build_model(start="a", actions=["go"], hypotheses=[1, 2], step=step)
    assert list(model.names.states) == ["a", "b", "c"]


@pytest.mark.parametrize("method", ["precise-info-seeking", "lookahead"])
def test_it_plans_right_on_the_first_try(backend, method):
    agent = dfg.Agent(corridor(), method=method)
    for seen, action in [((None, 2), "right"), (("at 0", 3), "left"), ((None, 2), "left")]:
        agent.step({"sign": seen[0], "x": seen[1]})
        assert agent.action_name == action


def test_numbers_as_names_are_never_taken_for_positions():
    gauge = {"gauge": lambda x, prize: 4 - prize}
    for shown in (4, [4], np.array([4]), {"gauge": 4}, "4"):
        agent = dfg.Agent(corridor(sensors=gauge))
        agent.observe(shown)
        assert agent.theta_belief.tolist() == [1, 0]
    with pytest.raises(dfg.InvalidInputError, match="no outcome of sensor gauge '1'"):
        dfg.Agent(corridor(sensors=gauge)).observe(np.array([1]))


def test_plans_errors_and_pictures_use_the_names():
    Move = enum.Enum("Move", "left right stay")
    model = corridor(actions=list(Move), step=lambda x, move, prize: walk(x, move.name, prize))
    plan = dfg.plan(model)
    assert "action right" in repr(plan)
    assert dfg.plan(model, np.eye(5)[[0, 0]], [[1, 0], [3, 1]]).action_name[1] is None
    with pytest.raises(dfg.ImpossibleObservationError, match="Outcome at 0 of channel sign"):
        dfg.Agent(model).step(["at 0", 2])
    with pytest.raises(dfg.InvalidInputError, match="Did you mean 'left'"):
        dfg.Agent(model).step([None, 2], last_action="lft")
    with pytest.raises(dfg.UnreachableGoalError, match="from 2"):
        dfg.plan(model, horizon=1)
    for figure in dfg.plot.marginals(plan), dfg.plot.episode(model, dfg.experiments.record(model)):
        assert [t.get_text() for t in figure.axes[0].get_yticklabels()] == list(model.names.states)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": lambda x, a, h: None}, r"step\(2, 'left', 0\) returned None"),
        ({"step": lambda x, a, h: [x]}, "must be hashable"),
        ({"step": lambda x, a, h: {x: 0.5}}, "sums to 0.5"),
        ({"step": lambda x, a, h: {x: float("nan")}}, "must be probabilities"),
        (
            {"step": lambda x, a, h: x + 1, "terminal": None, "max_states": 50},
            "limit of 50. .* raise max_states",
        ),
        ({"step": lambda x, a, h: "2"}, "success is false in all 2 states"),
        ({"step": 3}, "step must be a function"),
        ({"actions": {"left", "right"}}, "in a fixed order"),
        ({"actions": ["left", "left"]}, "none twice"),
        ({"hypotheses": [0, "0"]}, "More than one hypothesis is called '0'"),
        ({"goal": lambda x, h: -1}, "use reward="),
        ({"reward": lambda *_: None}, "finite number"),
        ({"filter_only": ["nose"]}, "'nose'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(dfg.DfgError, match=message):
        corridor(**changes)


def test_an_error_in_a_function_says_what_it_was_called_with():
    with pytest.raises(KeyError) as caught:
        corridor(actions=["jump"])
    assert "step(2, 'jump', 0)" in caught.value.__notes__[0]


def paid_corridor():
    return corridor(reward=lambda x, action, ahead, prize: 10 * (ahead == prize) - 1, discount=0.9)


def assert_same(loaded, model):
    for table in ("dense_transition", "dense_observation", "dense_goal"):
        np.testing.assert_allclose(getattr(loaded, table)(), getattr(model, table)(), rtol=1e-14)
    assert repr(loaded.names) == repr(model.names)
    assert (loaded.planner_channels, repr(loaded)) == (model.planner_channels, repr(model))
    played = [dfg.experiments.play(each, 20) for each in (loaded, model)]
    np.testing.assert_equal(*played)


@pytest.mark.parametrize(
    "build", [paid_corridor, lambda: dfg.envs.RockSample().model, lambda: dfg.envs.Wumpus().model]
)
def test_a_saved_model_comes_back_whole(build, tmp_path, monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_WORK", 0.02 * stopping.USUAL_WORK)  # alike, not well
    model = build()
    dfg.io.save_model(model, tmp_path / "modèle")
    assert [path.name for path in tmp_path.iterdir()] == ["modèle"]
    assert_same(dfg.io.load_model(tmp_path / "modèle"), model)
    assert_same(pickle.loads(pickle.dumps(model)), model)


@pytest.mark.parametrize("goal", ["goal", "terminal_goal", "cautious_goal"])
@pytest.mark.parametrize("shape", [(2,), (2, 1), (2, 3)])
def test_every_kind_of_goal_is_kept(goal, shape, tmp_path):
    weights = np.arange(np.prod(shape)).reshape(shape)
    model = dfg.Model(next_state=np.zeros((2, 2, 3), int), **{goal: weights})
    dfg.io.save_model(model, tmp_path / "m")
    loaded = dfg.io.load_model(tmp_path / "m")
    assert (loaded.goal.use, loaded.n_hypotheses) == (model.goal.use, 3)
    np.testing.assert_allclose(loaded.dense_goal(), model.dense_goal())


def test_version_2_opens():
    model = dfg.io.load_model(DATA / "model-2.dfg")
    shown = model.dense_observation()
    assert shown[0, 1, :, 0].tolist() == [0, 1, 1]
    assert shown[1, :, 0].tolist() == [[0.8, 0.3], [0.2, 0.7]]
    assert dfg.plan(model).action_name == "go"
    assert dfg.solve(model).value == pytest.approx(0.75)


def test_version_1_opens():
    assert_same(dfg.io.load_model(DATA / "model-1.dfg"), paid_corridor())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 5}}, "Install a newer dfg"),
        ({"target": np.array([{}])}, "damaged"),
        ({"reward": np.zeros((2, 2))}, "damaged"),
        ({"action_prior": np.ones(3)}, "action_prior.* sums to 3"),
    ],
)
def test_a_newer_or_altered_file_is_refused(changes, message, tmp_path):
    with pytest.raises(dfg.FileFormatError, match=message):
        dfg.io.load_model(saved(tmp_path / "m", **changes))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "m"
    path.write_text("old")
    monkeypatch.setattr(np, "savez_compressed", lambda file, **_: file.write(b"half") / 0)
    with pytest.raises(ZeroDivisionError):
        dfg.io.save_model(corridor(), path)
    assert (path.read_text(), len([*tmp_path.iterdir()])) == ("old", 1)


def test_run_plays_a_file(tmp_path):
    shown = command("run", DATA / "model-1.dfg", "--render").stdout
    assert all(text in shown for text in ("under the hypothesis", "right", "lookahead"))
    arguments = DATA / "model-1.dfg", "--method", "lookahead", "--episodes", 400, "--json"
    document = json.loads(command("run", *arguments).stdout)
    low, high = document["intervals"]["mean_reward"]
    assert low < document["value"] <= document["upper_bound"] < high
    (tmp_path / "cut.dfg").write_bytes((DATA / "model-1.dfg").read_bytes()[:-40])
    refused(command("run", tmp_path / "cut.dfg"), "is damaged")


@pytest.mark.parametrize(("n_states", "fan", "limit"), [(200, 1, "calls"), (50, 20, "moves")])
def test_a_build_that_is_too_large_is_refused_before_the_work(n_states, fan, limit):
    calls = []

    def step(x, u, h):
        calls.append(h)
        return {(x + u + k) % n_states: 1 / fan for k in range(fan)}

    with pytest.raises(dfg.TooLargeError, match=limit):
        dfg.build_model(start=0, actions=[1, 2], hypotheses=range(95_000), step=step)
    assert set(calls) == {0}


def test_a_long_build_shows_progress_on_a_terminal_only(monkeypatch, capsys):
    def build():
        dfg.build_model(start=0, actions=[1], step=lambda x, *_: (x + 1) % 3, reward=lambda *_: 1)
        return capsys.readouterr().err

    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("dfg.model.builder.PATIENCE", 1e-9)
    assert build() == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert all(text in shown for shown in [build()] for text in ("Building the model", "100%"))
    monkeypatch.setattr("dfg.model.builder.PATIENCE", 1000)
    assert build() == ""
