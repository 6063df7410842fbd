import csv
import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from distributed import LocalCluster
from filelock import FileLock

import dfg
from dfg.experiments import grid, play, read, sweep
from dfg.experiments.cluster import on_cluster
from dfg.experiments.jobs import Job, Kit
from dfg.experiments.results import COLUMNS
from tests import problems
from tests.commands import command, refused

EPISODES = 200  # eight jobs, two at a time, so most are still to come when the first is saved
SLOW = ["frozen-lake", "--method", "vbp-channel", "--iterations", "30", "--episodes", EPISODES]


@pytest.fixture
def settings():
    return grid(
        ["wumpus", "rocksample"],
        method=["aif-mp", "dyn-channel"],
        iterations=3,
        damping=[0.25, 0.5],
    )


@pytest.fixture(scope="module")
def slow_result(tmp_path_factory):
    path = tmp_path_factory.mktemp("slow") / "whole.csv"
    assert command("sweep", *SLOW, "--out", path).returncode == 0
    return path.read_bytes()


def wait_for_results(path):
    deadline = time.monotonic() + 180
    while not (path.exists() and path.read_bytes().count(b"\n") > 1):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(*arguments):
    # A test run in the background ignores Ctrl-C, and its children would too.
    heed = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"import signal, dfg.cli; {heed}; dfg.cli.main()"
    line = [sys.executable, "-c", script, "sweep", *map(str, [*SLOW, *arguments])]
    env = os.environ | {"DFG_NUM_THREADS": "2"}
    return subprocess.Popen(
        line, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_pandas_opens_one_row_for_each_episode(settings, tmp_path):
    sweep(settings, tmp_path / "out.csv", 30)
    table = pd.read_csv(tmp_path / "out.csv")
    assert len(table) == 8 * 30
    assert set(table["format"]) == {"dfg-sweep-2"}
    assert f"dfg={dfg.__version__}" in table["versions"][0]
    rows = table.query("env == 'wumpus' and method == 'dyn-channel' and damping == 0.5")
    expected = play(dfg.envs.Wumpus(), 30, method="dyn-channel", iterations=3, damping=0.5)
    assert rows["steps"].tolist() == expected.steps.tolist()
    assert rows["success"].tolist() == expected.success.tolist()


def test_settings_that_would_play_alike_count_once():
    assert (
        len(grid("wumpus", method=["aif-mp", "loopy-bp"], damping=[0.2, 0.4], horizon=[None, 8]))
        == 2
    )


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(settings, tmp_path):
    path = tmp_path / "out.csv"
    sweep(settings[:2], path, 2)
    whole = path.read_bytes()
    for length in range(whole.index(b"\n"), len(whole), 3):
        path.write_bytes(whole[:length])
        sweep(settings[:2], path, 2)
        assert path.read_bytes() == whole


def test_a_stored_file_of_format_1_opens():
    results = read(problems.DATA / "sweep-1.csv")
    assert len(results) == 8
    assert [results[0].setting] == grid("rocksample")
    assert results[0][1:6] == (0, 6, True, 5.0, 9)


def test_a_file_saved_by_other_programs_reads_the_same(settings, tmp_path):
    path = tmp_path / "out.csv"
    results = sweep([*settings[:1], *grid("rocksample")], path, 2)
    text = path.read_text().replace("True", "TRUE").replace("\n", "\r\n\r\n").replace(",", ", ")
    path.write_bytes(text.encode("utf-8-sig"))
    assert read(path) == results
    pd.read_csv(path, skipinitialspace=True).iloc[:, ::-1].to_csv(path, index=False)
    assert read(path) == results


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "my notes\n", "not a sweep's result file"),
        (lambda text: text.replace("sweep-2", "sweep-3"), "line 2 has format 'dfg-sweep-3'"),
        (
            lambda text: text.replace("wumpus,,5", "wumpus,,five"),
            "line 2: 'five' is not a valid size",
        ),
        (lambda text: text.replace("wumpus,,5", "wumpus,,6"), "outside this sweep"),
        (lambda text: text + text.splitlines()[1] + "\n", "repeats episode 0"),
    ],
)
def test_any_other_file_is_left_alone(settings, tmp_path, spoil, message):
    path = tmp_path / "out.csv"
    sweep(settings[:1], path, 2)
    path.write_text(spoilt := spoil(path.read_text()))
    with pytest.raises(ValueError, match=message):
        sweep(settings[:1], path, 2)
    assert path.read_text() == spoilt


def test_two_sweeps_cannot_share_a_file(settings, tmp_path):
    with FileLock(tmp_path / ".out.csv.lock"), pytest.raises(ValueError, match="Another sweep"):
        sweep(settings, tmp_path / "out.csv")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_resumes(slow_result, tmp_path, how):
    path = tmp_path / "out.csv"
    with start("--out", path) as process:
        wait_for_results(path)
        process.send_signal(how)
        errors = process.communicate()[1]
    assert "Traceback" not in errors
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    assert 0 < len(read(path)) < EPISODES
    assert json.loads(command("sweep", *SLOW, "--out", path, "--json").stdout)["resumed"]
    assert path.read_bytes() == slow_result


@pytest.mark.filterwarnings("ignore")  # Dask's own, about the worker that dies
def test_a_cluster_that_loses_a_worker_gives_the_same_file(slow_result, tmp_path):
    path = tmp_path / "out.csv"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        start("--out", path, "--scheduler", cluster.scheduler_address) as process,
    ):
        wait_for_results(path)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert len(read(path)) < EPISODES
        errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    assert path.read_bytes() == slow_result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "aif-mp,aif"], "Unknown method 'aif'"),
        (["--damping", "0.5,2"], "damping must be"),
        (["--horizon", "4,x"], "--horizon takes whole numbers"),
        (["--out", "nowhere/out.csv"], "not a writable folder"),
        (["--scheduler", "smoke://signals"], "Cannot reach a Dask scheduler"),
    ],
)
def test_bad_settings_are_refused_before_any_work(tmp_path, arguments, message):
    refused(command("sweep", "wumpus", *arguments, cwd=tmp_path), message)
    assert not list(tmp_path.glob("*.csv"))


def test_look_ahead_counts_once_whatever_the_horizon(tmp_path):
    settings = grid("wumpus", size=2, method="lookahead", horizon=[1, 2])
    results = sweep(settings, tmp_path / "study.csv", 8)
    played = dfg.experiments.play(dfg.envs.Wumpus(2), 8, method="lookahead")
    assert [result.steps for result in results] == played.steps.tolist()
    assert dfg.experiments.read(tmp_path / "study.csv") == results


def as_a_spreadsheet_saves(path, delimiter, encoding):
    """With decimal commas, a title, notes before and after dfg's columns, and some beside none."""
    header, *rows = csv.reader(path.read_text().splitlines())
    table = [["My study"], [], ["who", *header, "Notes"]]
    for i, row in enumerate(rows):
        for column in map(header.index, ["damping", "success", "reward"]):
            row[column] = row[column].replace(".", ",").upper()
        table.append([f"Zoë {i}", *row, *['one; "two",\nthree'] * (i == 1)])
    table.append([""] * (len(COLUMNS) + 1) + ["to do"])
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(table)


@pytest.mark.parametrize(
    ("delimiter", "encoding"),
    [(";", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-8"), (",", "utf-8")],
)
def test_a_spreadsheets_file_resumes_and_loses_nothing(settings, tmp_path, delimiter, encoding):
    path = tmp_path / "out.csv"
    results = sweep(settings[1:3], path, 2)
    as_a_spreadsheet_saves(path, delimiter, encoding)
    assert read(path) == results
    whole = sweep(settings[1:3], tmp_path / "whole.csv", 3)
    assert sweep(settings[1:3], path, 3) == read(path) == whole
    assert path.read_bytes().startswith("My study\n".encode(encoding))
    table = pd.read_csv(path, encoding=encoding, skiprows=2, keep_default_na=False)
    assert table["who"].tolist() == ["Zoë 0", "Zoë 1", "", "Zoë 2", "Zoë 3", "", ""]
    assert table["Notes"].tolist() == ["", 'one; "two",\nthree', "", "", "", "", "to do"]


def test_a_file_with_notes_resumes_wherever_its_last_line_is_cut(settings, tmp_path):
    path = tmp_path / "out.csv"
    sweep(settings[:1], path, 1)
    path.write_text(path.read_text().replace("format", "format,a,b").replace("p-2", "p-2,x,y"))
    kept = path.stat().st_size
    sweep(settings[:1], path, 2)
    whole = path.read_bytes()
    for length in range(kept, len(whole)):
        path.write_bytes(whole[:length])
        sweep(settings[:1], path, 2)
        assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("numba,1,", "numba,1.000,", "line 3: '1.000' is not a valid episode"),
        ("True", "maybe", "'maybe' is not a valid success"),
        ("5.0", "5,0", "line 2 has format 'dfg=0.1.0"),
        ("format", "format,reward", "two columns named reward"),
        ("steps,", "", "columns: steps"),
        ("sweep-1\n", 'sweep-1,"open\n', "Cannot read"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, old, new, message):
    path = tmp_path / "out.csv"
    path.write_text((problems.DATA / "sweep-1.csv").read_text().replace(old, new, 1))
    with pytest.raises(dfg.InvalidInputError, match=message):
        read(path)


def test_a_path_may_start_at_home(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert sweep(settings[:1], "~/study.csv", 2) == read("~/study.csv")
    as_a_spreadsheet_saves(tmp_path / "study.csv", ";", "utf-8")
    assert command("plot", "scores", "~/study.csv", "--out", "~/scores.png").returncode == 0
    assert (tmp_path / "scores.png").exists()


def test_an_endless_range_is_refused():
    with pytest.raises(dfg.TooLargeError, match="combinations pass the limit"):
        grid("wumpus", layout_seed=range(10**15))


@pytest.mark.filterwarnings("ignore")  # Dask's own
def test_a_cluster_without_dfg_is_refused_before_any_work(settings, tmp_path, monkeypatch):
    def forget_dfg():
        for name in [name for name in sys.modules if name.startswith("dfg.")]:
            del sys.modules[name]
        sys.modules["dfg"] = None

    path = tmp_path / "out.csv"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster, cluster.get_client() as client:
        address = cluster.scheduler_address
        with on_cluster(address) as runner:  # as if the worker joined after the check
            client.run(forget_dfg)
            with pytest.raises(dfg.DfgError, match="could not finish a job"):
                next(runner.played([Job(settings[0], 0, 1)], Kit))
        with pytest.raises(dfg.DfgError, match=r"worker at tcp.* cannot import dfg"):
            sweep(settings, path, scheduler=address)
        monkeypatch.setitem(sys.modules, "dfg.experiments.cluster", None)  # the scheduler is here
        result = command("sweep", "wumpus", "--out", path, "--scheduler", address)
        refused(result, "scheduler cannot import dfg")
    assert not path.exists()
