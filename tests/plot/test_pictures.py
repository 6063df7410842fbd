import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import dfg
from dfg.experiments import grid, record, sweep
from tests.commands import command, refused
from tests.problems import CASES, Problem


@pytest.mark.parametrize("name", ["frozen-lake", "wumpus", "rocksample", "doorkey"])
def test_an_episode_shows_the_belief_at_each_step(name):
    world = dfg.envs.make(name)
    frames = record(world, 1)
    first, *_, last, _ = dfg.plot.episode(world, frames).axes
    for axes, frame in ((first, frames[0]), (last, frames[-1])):
        np.testing.assert_array_equal(
            axes.images[0].get_array().ravel(), world.cell_beliefs(frame.theta_belief)
        )


def test_a_trace_is_the_plan_at_each_number_of_iterations(backend):
    problem, options = Problem.from_case(CASES[1]), {"horizon": 4, "method": "dyn-channel"}
    course = dfg.trace(problem.model(), *problem[:2], iterations=5, **options)
    for count in (1, 5):
        plan = problem.plan(iterations=count, **options)
        backend.close(course.free_energy[count - 1], plan.free_energy)
        backend.close(course.residual[count - 1], plan.residual)


def test_marginals_without_a_world():
    plan = Problem.from_case(CASES[0]).plan(horizon=3)
    shown = dfg.plot.marginals(plan).axes[0].images[0].get_array()
    np.testing.assert_array_equal(shown, plan.state_marginals.T)


def test_each_picture_from_the_command_line(tmp_path):
    sweep(grid(["wumpus", "rocksample"], horizon=[2, 4]), tmp_path / "sweep.csv", 5)
    for arguments in (
        ["episode", "rocksample", "--out", "moving.GIF"],
        ["marginals", "wumpus"],
        ["convergence", "wumpus", "--iterations", 5, "--damping", "0.3,0.6"],
        ["scores", "sweep.csv"],
    ):
        saved = json.loads(command("plot", *arguments, "--json", cwd=tmp_path).stdout)["out"]
        with Image.open(tmp_path / saved) as image:
            assert image.convert("L").getextrema() == (0, 255)
            assert image.n_frames == (10 if saved == "moving.GIF" else 1)
    refused(command("plot", "episode", "wumpus", "--out", "a.doc", cwd=tmp_path), "must end in")


def test_reproduce_prints_the_table_and_replaces_no_picture(tmp_path):
    (tmp_path / "reproduce.png").write_text("mine")
    document = json.loads(command("reproduce", "--episodes", 2, "--json", cwd=tmp_path).stdout)
    assert len({(row["env"], row["method"]) for row in document["rows"]}) == 15
    last = document["rows"][-1]
    assert (last["mean_reward"], last["published"]["mean"], last["episodes"]) == (5, 4.01, 2)
    assert (tmp_path / "reproduce.png").read_text() == "mine"
    assert (tmp_path / "reproduce-2.png").stat().st_size > 10_000


def test_models_and_plans_print_usefully():
    problem = Problem.from_case(CASES[0])
    plan = problem.plan(horizon=3, method="loopy-bp")
    assert "4 states, 3 actions, 3 hypotheses" in repr(problem.model())
    assert "<th>hypotheses</th>" in problem.model()._repr_html_()
    assert "action 0 of [0.671 0.193 0.136]" in repr(plan)
    assert "converged after" in plan._repr_html_()


@pytest.mark.parametrize(("module", "extra"), [("matplotlib", "plot"), ("gymnasium", "gym")])
def test_a_missing_extra_names_the_command(module, extra):
    script = f"import sys; sys.modules['{module}'] = None; import dfg.{extra}"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert f'pip install "dfg[{extra}]"' in result.stderr
