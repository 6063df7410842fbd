"""Sweeps over model files, and the result file's formats."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster

import dfg
from dfg.envs.files import read_problem
from dfg.experiments import grid, play, read, sweep, sweeps
from dfg.experiments.jobs import Kit
from dfg.experiments.summary import describe
from dfg.planning.lookahead.planner import LookaheadPlanner
from tests.commands import command
from tests.problems import DATA

FILES = ["tiger.pomdp", "ferry.pomdpx", "model-3.dfg", "model-4.dfg"]
OUT = Path("out.csv")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in FILES:
        shutil.copy(DATA / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_played_as_by_play(name):
    results = sweep(grid(name, max_steps=6), OUT, 10)
    played = play(dfg.envs.World(read_problem(Path(name)), max_steps=6), 10)
    assert [result.reward for result in results] == played.reward.tolist()
    assert read(OUT) == results


def test_the_command_takes_files_beside_worlds():
    shutil.copy("tiger.pomdp", "a,b.pomdp")
    options = ["--size", 2, "--max-steps", "3,4", "--seconds", 0.05, "--episodes", 2, "--json"]
    rows = json.loads(command("sweep", "a,b.pomdp", "hunt", *options).stdout)["rows"]
    assert [(row["env"], row["size"], row["max_steps"], row["seconds"]) for row in rows] == [
        ("./a,b.pomdp", None, 3, 0.05),
        ("./a,b.pomdp", None, 4, 0.05),
        ("hunt", 2, None, 0.05),
    ]


def test_settings_are_named_by_what_was_chosen():
    settings = grid("tiger.pomdp", max_steps=[None, 5], seconds=[None, 2])
    names = ["auto", "auto, seconds 2.0", "auto, max steps 5", "auto, max steps 5, seconds 2.0"]
    assert describe(settings) == names


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("lion.pomdp", {}, "no such file"),
        (".", {}, "not a plain file"),
        ("tiger.pomdp", {"size": 3}, "size is not for a model file"),
        ("tiger.pomdp", {"max_steps": 0}, "max_steps must be"),
        ("tiger.pomdp", {"seconds": -1}, "seconds must be"),
        ("tiger.pomdp", {"method": "aif-mp"}, "./tiger.pomdp: "),
        ("wumpus", {"max_steps": 3}, "only for a model file"),
        ("wumpus", {"seconds": 1}, "seconds has no effect"),
    ],
)
def test_bad_settings_are_refused(env, options, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        grid(env, **options)


def test_a_setting_is_solved_once_for_all_its_jobs_and_for_resuming(monkeypatch):
    solves, solved = [], LookaheadPlanner._solved
    monkeypatch.setattr(LookaheadPlanner, "_solved", lambda *a: solves.append(1) or solved(*a))
    monkeypatch.setattr("dfg.planning.lookahead.planner.REMEMBERED", 0)
    monkeypatch.setattr(sweeps, "OUTRIGHT_JOB", 2)
    Path("tiger.pomdp").write_text(Path("tiger.pomdp").read_text() + "# unlike other tests'\n")
    settings = grid("tiger.pomdp", seconds=0.05, max_steps=8)
    sweep(settings, OUT, 6)
    results = sweep(settings, OUT, 10)
    assert len(solves) == 1
    (kept,) = Path("out.csv.solutions").iterdir()
    world = dfg.envs.World(dfg.io.read_pomdp("tiger.pomdp"), max_steps=8)
    played = play(world, 10, solution=dfg.io.load_solution(kept))
    assert [result.reward for result in results] == played.reward.tolist()


def test_a_timed_solution_that_is_lost_is_not_replaced():
    settings = grid("tiger.pomdp", seconds=0.05, max_steps=3)
    results = sweep(settings, OUT, 2)
    shutil.rmtree("out.csv.solutions")
    with pytest.raises(dfg.InvalidInputError, match="solution that is no longer at"):
        sweep(settings, OUT, 4)
    assert read(OUT) == results


def test_a_new_result_file_inherits_no_solution():
    settings = grid("tiger.pomdp", max_steps=3)
    results = sweep(settings, OUT, 2)
    next(Path("out.csv.solutions").iterdir()).write_text("stale")
    OUT.unlink()
    assert sweep(settings, OUT, 2) == results


def test_results_of_a_changed_file_are_not_mixed():
    sweep(grid("tiger.pomdp", max_steps=3), OUT, 2)
    before, model = OUT.read_bytes(), Path("tiger.pomdp")
    model.write_text(model.read_text().replace("-100", "-50"))
    with pytest.raises(dfg.InvalidInputError, match=r"tiger.pomdp has changed since it gave"):
        sweep(grid("tiger.pomdp", max_steps=3), OUT, 4)
    assert OUT.read_bytes() == before


@pytest.mark.parametrize(
    "name", ["=1+1.pomdp", "@A1.pomdp", "-2.pomdp", 'Zoë; "A",=B\n%41 .pomdp', "wumpus", "1e3"]
)
def test_a_files_name_stays_text(name):
    shutil.copy("tiger.pomdp" if name.endswith(".pomdp") else "model-3.dfg", name)
    results = sweep(grid(Path(name), max_steps=2), OUT, 1)
    cell = [*csv.reader(OUT.read_text("ascii").splitlines())][1][0]
    assert cell.startswith("./")
    assert not set(cell) & set(',;\t|" =')
    assert read(OUT) == results
    assert results[0].setting.env == f"./{name}"


def test_a_files_row_cut_anywhere_is_left_out():
    first = sweep(grid("tiger.pomdp", max_steps=2), OUT, 2)[:1]
    whole = OUT.read_bytes()
    for length in range(whole.rindex(b"./tiger"), len(whole) - 1):
        OUT.write_bytes(whole[:length])
        assert read(OUT) == first


@pytest.mark.filterwarnings("ignore")  # Dask's own
def test_a_cluster_needs_neither_the_model_nor_a_solution_on_its_disk(tmp_path, monkeypatch):
    settings = grid(["tiger.pomdp", "ferry.pomdpx"], max_steps=6)
    expected = sweep(settings, "local.csv", 12)
    (tmp_path / "far").mkdir()
    monkeypatch.chdir("far")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as cluster:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(Kit, "_playing", lambda _: pytest.fail("The client did the work."))
        assert sweep(settings, OUT, 12, scheduler=cluster.scheduler_address) == expected
    assert not [*Path("far").iterdir()]


def test_a_file_of_format_1_resumes_whole_as_format_2():
    table = pd.read_csv(DATA / "sweep-1-factored.csv", dtype=str)
    table.assign(seconds="mine").to_csv(OUT, index=False)
    old = read(DATA / "sweep-1-factored.csv")
    settings = grid(["hunt", "rocks"], size=2, rocks=1, things=[1, 2])
    settings += grid("lake", size=2, method="precise-info-seeking")
    results = sweep(settings, OUT, 3)
    assert [result for result in results if result.episode < 2] == old
    assert len(old) == 8
    table = pd.read_csv(OUT, dtype=str, keep_default_na=False)
    assert set(table["format"]) == {"dfg-sweep-2"}
    assert table["things"].tolist() == [*"111222", *[""] * 6]
    assert table["rocks"].tolist() == [*[""] * 6, *"111", *[""] * 3]
    assert table["my seconds"].tolist() == ["mine", "mine", ""] * 4


def test_a_stored_file_of_format_2_opens_and_resumes():
    shutil.copy(DATA / "sweep-2.csv", OUT)
    shutil.copy("tiger.pomdp", "my tiger.pomdp")
    old = read(OUT)
    settings = grid(["my tiger.pomdp", "model-4.dfg", "hunt"], size=2, max_steps=5)
    assert [result.setting for result in old[::2]] == settings
    assert [result for result in sweep(settings, OUT, 3) if result.episode < 2] == old


def test_a_reward_that_may_be_thousands_is_refused():
    OUT.write_text((DATA / "sweep-2.csv").read_text().replace("4.435187499999998", '"4,435"', 1))
    with pytest.raises(dfg.InvalidInputError, match="line 2: The comma in the reward"):
        read(OUT)
