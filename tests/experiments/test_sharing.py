"""Episodes that go to other processes. Here every run counts as long."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

import dfg
from dfg.experiments import grid, play, processes, sweep
from dfg.experiments.processes import Processes, WorkerProcess
from dfg.planning import registry


class Others:
    """What the other processes answered. The caller pauses for the first `awaited` answers."""

    def __init__(self):
        self.answers, self.awaited, self.after_each = [], 3, lambda process: None
        self.have_answered = threading.Event()

    def note(self, process, answer):
        self.answers.append(answer)
        self.after_each(process)
        if len(self.answers) >= self.awaited:
            self.have_answered.set()
        return answer


@pytest.fixture
def others(monkeypatch):
    others, call, start = Others(), WorkerProcess.call, Processes.start

    def start_and_wait(self, use):
        start(self, use)
        assert others.have_answered.wait(180)

    monkeypatch.setenv("DFG_NUM_THREADS", "2")
    monkeypatch.setattr(processes, "PATIENCE", 0)
    monkeypatch.setattr(processes, "WORTHWHILE", 0)
    monkeypatch.setattr(Processes, "start", start_and_wait)
    monkeypatch.setattr(WorkerProcess, "call", lambda *given: others.note(given[0], call(*given)))
    before = psutil.Process().children()
    yield others
    assert set(psutil.Process().children()) <= set(before)


@pytest.fixture
def no_processes(monkeypatch):
    monkeypatch.setattr(processes, "WorkerProcess", lambda _: pytest.fail("A process started."))


def alone(function, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DFG_NUM_THREADS", "1")
        return function(*arguments, **options)


def assert_same(played, expected):
    for column, expected_column in zip(played, expected, strict=True):
        np.testing.assert_array_equal(column, expected_column)


def lamp():
    def wears(state, action):
        return {"on": 0.8, "off": 0.2} if action == "mend" or state["lamp"] == "on" else "off"

    return dfg.FactoredModel(
        variables={"lamp": dfg.Variable(["on", "off"], step=wears)},
        actions=["wait", "mend"],
        sensors={"glow": lambda s, _: {"yes": 0.7, "no": 0.3} if s["lamp"] == "on" else "no"},
        rewards=lambda s, action: (s["lamp"] == "on") - 0.5 * (action == "mend"),
        max_steps=12,
    )


def test_a_model_of_lambdas_is_played_by_one_solution_in_every_process(others):
    model, frames, advances = lamp(), [], []
    options = {"seconds": 0.05, "first_episode": 7}
    played = play(model, 40, on_frame=frames.append, on_progress=advances.append, **options)
    assert len(others.answers) >= 3
    assert_same(played, alone(play, model, 40, **options))
    assert [(frame.episode, frame.step) for frame in frames] == [(7, i) for i in range(13)]
    assert sum(advances) == pytest.approx(40)


def test_a_lost_process_changes_nothing(others):
    others.awaited = 2
    others.after_each = lambda process: len(others.answers) == 2 and process._process.kill()
    world, options = dfg.envs.make("lake", size=2), {"method": "precise-info-seeking"}
    assert_same(play(world, 20, batch_size=6, **options), alone(play, world, 20, **options))
    assert len(others.answers) == 2


def test_a_world_that_cannot_be_sent_is_played_here(others):
    world = dfg.envs.World(lamp())
    world.lock = threading.Lock()
    assert_same(play(world, 8), alone(play, world, 8))
    assert not others.answers


def test_a_users_planner_stays_in_this_process(others, monkeypatch, tmp_path):
    class Mender(dfg.Planner):
        def __init__(self, model):
            self.probs = np.eye(model.n_actions)[1]

        def choose(self, belief, steps_left):
            return dfg.Choice(np.ones(len(belief), int), np.tile(self.probs, (len(belief), 1)))

    for name in ("_FACTORIES", "_FOR_FACTORED"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    dfg.register_planner("mender", Mender)
    dfg.io.save_model(lamp(), path := tmp_path / "lamp.dfg")
    results = sweep(grid(path, method="mender"), tmp_path / "out.csv", 8)
    assert [r.reward for r in results] == play(lamp(), 8, method="mender").reward.tolist()
    assert not others.answers


def test_a_short_run_starts_no_process(no_processes, monkeypatch, tmp_path):
    monkeypatch.setenv("DFG_NUM_THREADS", "2")
    monkeypatch.setattr(processes, "PATIENCE", 60)  # however busy this machine is
    play(lamp(), 8)
    advances = []
    sweep(grid("hunt", size=2), tmp_path / "out.csv", 20, on_progress=advances.append)
    assert advances == [0, 20]  # and its one job stays whole


def test_a_sweep_gives_the_same_file_with_other_processes(others, tmp_path):
    others.awaited = 1
    dfg.io.save_model(lamp(), path := tmp_path / "lamp.dfg")
    settings = grid([path, "hunt"], size=2, max_steps=[12, 30])
    sweep(settings, tmp_path / "shared.csv", 60)
    assert len(others.answers) > 1
    alone(sweep, settings, tmp_path / "alone.csv", 60)
    assert (tmp_path / "shared.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()


SCRIPT = """
import signal, dfg
from dfg.experiments import processes

def call(self, *arguments, call=processes.WorkerProcess.call):
    answer = call(self, *arguments)
    if answer:
        print(self._process.pid, flush=True)
    return answer

processes.WorkerProcess.call = call
signal.signal(signal.SIGINT, signal.default_int_handler)
with open("runs", "a") as file:
    file.write("x")
dfg.experiments.play(dfg.envs.make("hunt", size=2), 5_000_000)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_script_without_a_guard_runs_once_and_leaves_no_process(tmp_path, how):
    (tmp_path / "script.py").write_text(SCRIPT)
    line, env = [sys.executable, "script.py"], os.environ | {"DFG_NUM_THREADS": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, cwd=tmp_path, env=env, **pipes) as script:
        other = psutil.Process(int(script.stdout.readline()))
        script.send_signal(how)
        script.communicate(timeout=60)
    assert script.returncode == -how
    assert (tmp_path / "runs").read_text() == "x"
    for _ in range(600):  # an orphan that nobody reaps stays a zombie
        if psutil.wait_procs([other], 0.1)[0] or other.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("The other process lives on.")
