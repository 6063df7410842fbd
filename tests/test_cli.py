import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import dfg


def command(*arguments, **options):
    line = [sys.executable, "-m", "dfg", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", check=False, **options)


def refused(result, message):
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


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
        (["lake"], "Unknown world 'lake'"),
        (["wumpus", "--method", "aif"], "Did you mean 'aif-mp'"),
        (["wumpus", "--backend", "c"], "Unknown backend 'c'"),
        (["wumpus", "--episodes", 0], "episodes must be"),
        (["wumpus", "--episodes", "many"], "--episodes"),
        (["wumpus", "--layout-seed", -1], "layout_seed must be"),
        (["wumpus", "--rocks", 2], "has no rocks"),
        (["rocksample", "--size", 40, "--rocks", 12], "the limit is 2,000,000"),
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
