import gzip
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import dfg
from tests.commands import command, refused
from tests.problems import DATA


@pytest.mark.parametrize("name", dfg.BACKENDS)
def test_run_prints_one_json_document(name):
    document = json.loads(
        command("run", "frozen-lake", "--episodes", 6, "--backend", name, "--json").stdout
    )
    played = dfg.experiments.play(dfg.envs.FrozenLake(), 6)
    assert document["success_rate"] == document["mean_reward"] == played.success.mean()
    assert (document["mean_steps"], document["episodes"]) == (played.steps.mean(), 6)
    assert document["seconds"] > 0


@pytest.mark.parametrize("world", ["frozen-lake", "wumpus", "rocksample"])
def test_render_shows_the_episode_and_the_scores(world):
    shown = command("run", world, "--render").stdout
    assert all(text in shown for text in ("step 0:", "[@]", "P(agent)", "95% interval"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pond"], "Unknown world 'pond'"),
        (["wumpus", "--method", "aif"], "Did you mean 'aif-mp'"),
        (["wumpus", "--backend", "c"], "Unknown backend 'c'"),
        (["wumpus", "--episodes", 0], "episodes must be"),
        (["wumpus", "--episodes", "many"], "--episodes"),
        (["wumpus", "--layout-seed", -1], "layout_seed must be"),
        (["wumpus", "--rocks", 2], "has no rocks"),
        (["rocksample", "--size", 40, "--rocks", 12], "the limit of 2,000,000"),
    ],
)
def test_bad_input_gives_one_message(arguments, message):
    refused(command("run", *arguments), message)


def test_importing_and_asking_for_help_load_no_backend():
    script = "import sys, dfg.cli, dfg.ops; print({'jax', 'numba', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert "run" in command("--help").stdout


def test_a_backend_block_belongs_to_its_thread():
    with dfg.use_backend("reference"), ThreadPoolExecutor(1) as pool:
        assert (dfg.get_backend(), pool.submit(dfg.get_backend).result()) == ("reference", "numba")


def test_it_prints_where_the_output_is_not_unicode(tmp_path):
    model = dfg.build_model(start="θ→", actions=["wait"], step=lambda x, *_: x, goal=lambda *_: 1)
    dfg.io.save_model(model, tmp_path / "greek.dfg")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for arguments, expected in [
        (["wumpus", "--render"], "step 0"),
        ([tmp_path / "greek.dfg", "--render", "--max-steps", 1], r"\u03b8"),
        (["--help"], "episodes"),
    ]:
        line = [sys.executable, "-m", "dfg", "run", *map(str, arguments)]
        assert expected in subprocess.check_output(line, env=env, encoding="cp1252")


def test_a_packed_file_in_the_home_folder_is_played_without_a_success_figure(tmp_path):
    (tmp_path / "tiger.POMDP.gz").write_bytes(gzip.compress((DATA / "tiger.pomdp").read_bytes()))
    env = os.environ | {"HOME": str(tmp_path)}
    done = command("run", "~/tiger.POMDP.gz", "--max-steps", 2, "--json", env=env)
    document = json.loads(done.stdout)
    assert document["success_rate"] is document["intervals"]["success_rate"] is None
    assert document["mean_reward"] == pytest.approx(-1.95)
