"""Pictures, --render and the commands on factored models."""

import json
from functools import cache

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import dfg
from dfg.cli import app, options
from dfg.cli.render import show_episode
from dfg.experiments import record
from tests.envs.test_factored_worlds import SMALL

ODD = "$\\nope$[/b]"  # neither Matplotlib nor Rich could read this as markup


@cache
def recorded(name):
    world = dfg.envs.make(name, **SMALL[name])
    return world, record(world, 1)


@cache
def oddly_named():
    """Its 2⁷⁰ hypotheses cannot be listed."""
    walk = dfg.Variable([ODD, 1, 2], start=ODD, step=lambda s, a: 1 if s[ODD] == ODD else 2)
    return dfg.FactoredModel(
        variables={ODD: walk} | {(ODD, i): dfg.Variable(["no", ODD]) for i in range(70)},
        actions=[ODD],
        sensors={f"{ODD}!": lambda s, a: s[ODD, 69]},
        success=lambda s: s[ODD] == 2,
        max_steps=3,
    )


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("name", "cell", "variable", "value"),
    [
        ("lake", (1, 0), "cell (1, 0)", 1),
        ("hunt", (2, 1), "thing 0", 7),
        ("rocks", None, "rock 1", 1),
    ],
)
def test_a_grid_has_north_on_top(name, cell, variable, value):
    world, frames = recorded(name)
    x, y = cell or world.layout[1]
    axes = dfg.plot.episode(world, frames[:2]).axes[1]
    assert axes.images[0].get_array()[2 - y, x] == pytest.approx(
        frames[1].marginals[variable][value]
    )
    x, y = frames[1].values["robot"]
    assert axes.collections[-1].get_offsets().tolist() == [[x, 2 - y]]


def test_the_robot_may_leave_the_grid(capsys):
    world, frames = recorded("rocks")
    assert not dfg.plot.episode(world, frames[-1:]).axes[0].collections
    show_episode(world, frames[-1:], to_stderr=False)
    assert "@" not in capsys.readouterr().out


def test_a_fleet_shows_its_chances_faults_and_jobs():
    world, frames = recorded("ring")
    axes = dfg.plot.episode(world, frames).axes[0]
    chances = [frame.marginals["machine 1"][1] for frame in frames]
    np.testing.assert_array_equal(axes.images[0].get_array()[1], chances)
    faults, restarts = ([t for t, row in c.get_offsets() if row == 1] for c in axes.collections)
    assert faults == [f.step for f in frames if f.values["machine 1"] == "down"] != []
    assert restarts == [f.step for f in frames if f.action == 2] != []


@pytest.mark.parametrize("name", SMALL)
def test_each_world_renders_and_moves(name, tmp_path, capsys):
    world, frames = recorded(name)
    show_episode(world, frames, to_stderr=False)
    assert world.belief_caption in capsys.readouterr().out
    dfg.plot.save(dfg.plot.animation(world, frames[-2:]), tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as image:
        assert image.n_frames == 2


def test_a_wide_grid_is_never_wrapped(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    world = dfg.envs.Lake(10)
    show_episode(world, record(world, method="aif-mp")[:1], to_stderr=False)
    assert capsys.readouterr().out.count("  20%" * 10) == 8


def test_any_model_is_drawn_and_its_names_stay_text(tmp_path, capsys):
    model = oddly_named()
    world, frames = dfg.envs.World(model, ODD), record(model, method="aif-mp")
    story = dfg.plot.episode(model, frames)
    labels = [text.get_text() for text in story.axes[0].get_yticklabels()]
    assert (len(labels), labels[0]) == (60, f"{ODD} = {ODD}")
    assert f"({ODD}, 69) = {ODD}" in labels  # of all the bits, only this one is ever known
    for figure in (story, dfg.plot.marginals(dfg.plan(model), model)):
        figure.draw_without_rendering()
    dfg.plot.save(dfg.plot.animation(world, frames[:1]), tmp_path / "a.gif")
    show_episode(world, frames, to_stderr=False)
    assert "[/b]" in capsys.readouterr().out


def test_beliefs_are_the_starts_or_an_agents():
    model = dfg.envs.Ring(2).model
    assert [text.get_text() for text in dfg.plot.beliefs(model).axes[0].texts] == ["up: 100%"] * 2
    agent = dfg.Agent(oddly_named(), method="aif-mp")
    agent.step({f"{ODD}!": ODD})
    assert len(dfg.plot.beliefs(oddly_named(), agent.marginals).axes) == 2
    dfg.plot.beliefs(oddly_named(), {ODD: [1, 0, 0]}).draw_without_rendering()
    for marginals, message in [
        ({"machine 9": [1, 0]}, "no variable"),
        ({"machine 0": [1]}, "has 2 values"),
        ([1, 0], "must be a dict"),
    ]:
        with pytest.raises(dfg.InvalidInputError, match=message):
            dfg.plot.beliefs(model, marginals)
    with pytest.raises(dfg.InvalidInputError, match="FactoredModel"):
        dfg.plot.beliefs(dfg.envs.Wumpus())


def test_a_plan_on_the_lake_goes_from_corner_to_corner():
    world = dfg.envs.Lake(8)
    first, *_, last, _ = dfg.plot.marginals(dfg.plan(world.model, horizon=14), world).axes
    corners = first.images[0].get_array()[7, 0], last.images[0].get_array()[0, 7]
    assert corners == pytest.approx((1, 1))


@pytest.mark.parametrize(
    "picture", [["marginals", "--horizon", 14], ["convergence", "--iterations", 2]]
)
def test_the_commands_never_list_a_large_lake(picture, tmp_path):
    assert "Saved" in run("plot", *picture, "lake", "--size", 8, "--out", tmp_path / "a.png")


def test_the_commands_take_a_factored_file(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "read_problem", lambda path: recorded("rocks")[0].model)
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "rocks.pomdpx").touch()
    solved = json.loads(run("solve", file, "--out", "rocks.policy", "--json"))
    assert solved["action"] in recorded("rocks")[0].model.actions
    assert "rock 0 = " in run("run", file, "--render", "--solution", "rocks.policy")
    assert "Saved" in run("plot", "episode", file)
    assert "Saved" in run("plot", "policy", "rocks.policy")
