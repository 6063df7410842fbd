"""Ctrl-C raises KeyboardInterrupt from every compiled call, and leaves dfg working.

Each case runs in a process of its own, since the fault is a crash or a call that never returns.
"""

import signal
import subprocess
import sys

import jax
import numpy as np
import pytest

import dfg
from dfg.core import interrupts
from dfg.envs import tmaze
from dfg.jax import control
from tests.problems import ROOT

PRELUDE = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"


def run(script):
    command = [sys.executable, "-X", "faulthandler", "-c", PRELUDE + script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_signal_at_any_moment_of_a_short_call_only_raises():
    script = """
import random
import numpy as np
import dfg
from benchmarks.interrupts import loopy
lake, tiger = dfg.envs.FrozenLake().model, dfg.io.read_pomdp("tests/data/tiger.pomdp")
lawn = dfg.io.read_graph("tests/data/lawn.bif")
calls = [
    lambda: dfg.plan(lake).free_energy,
    lambda: dfg.plan(lake, method="dyn-channel", iterations=2).free_energy,
    lambda: dfg.solve(tiger, horizon=2).value,
    lambda: lawn.infer().log_z,
    lambda: lawn.infer(method="loopy").log_z,
]
random.seed(0)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in calls:
    before = call()
    for _ in range(200):
        try:
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
            for _ in range(100_000):
                call()
            print("lost")
        except KeyboardInterrupt:
            pass
    print(call() == before)
"""
    assert run(script) == ["True"] * 5


@pytest.mark.parametrize(
    ("name", "calls"), [("numba", "iterations, batch, sweep, policy"), ("jax", "iterations, batch")]
)
def test_calls_that_would_take_hours_stop(name, calls, monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # as in this process
    script = f"""
import dfg
from benchmarks.interrupts import *
dfg.set_backend({name!r})
print(*(seconds_to_stop(make, after=0.3) is not None for make in ({calls})))
"""
    assert run(script) == ["True"] * len(calls.split())


def test_a_junction_tree_stops_and_frees_its_memory():
    script = """
import weakref
import dfg.numba
from benchmarks.interrupts import _grid
from dfg.core import interrupts
stores, polls, new_store = [], [], dfg.numba.new_store
def watched(*arguments):
    store = new_store(*arguments)
    stores.append(weakref.ref(store))
    return store
def stop():
    polls.append(1)
    raise KeyboardInterrupt
_grid(3).infer()
dfg.numba.new_store, interrupts.checkpoint = watched, stop
try:
    _grid(16).infer()
except KeyboardInterrupt:
    print(len(polls))
print([store() for store in stores])
"""
    assert run(script) == ["1", "[None]"]


def test_ctrl_c_while_compiling_leaves_the_compiler_working(tmp_path):
    script = f"""
import os
os.environ["NUMBA_CACHE_DIR"] = {str(tmp_path)!r}
import dfg, dfg.numba
from numba.core import event
class Press(event.Listener):
    count = 0
    def on_start(self, _):
        self.count += 1
        if self.count == 8:
            signal.raise_signal(signal.SIGINT)
    def on_end(self, _): ...
event.register("numba:compile", Press())
call = lambda: dfg.smooth([0.5, 0.5], [[1, 0], [0, 1]], [[0, -1e3]]).probs[0, 0]
try:
    call()
except KeyboardInterrupt:
    print("stopped", call(), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    assert run(script) == ["stopped", "1.0", "True"]


def test_the_command_exits_with_130():
    script = """
import os, sys, threading
import dfg.cli
from benchmarks.interrupts import iterations
iterations(False)()
sys.argv = "dfg run frozen-lake --method dyn-channel --iterations 10000000".split()
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    dfg.cli.main()
except SystemExit as stop:
    print(stop.code)
"""
    assert run(script) == ["130"]


def test_a_held_signal_reaches_its_handler_once():
    seen = []
    before = signal.signal(signal.SIGUSR1, lambda *_: seen.append("handled"))
    try:
        with interrupts.held_back(), interrupts.held_back():
            signal.raise_signal(signal.SIGUSR1)
            seen.append("raised")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert seen == ["raised", "handled"]


def test_jax_gives_the_same_in_slices(jax64, monkeypatch):
    world = dfg.envs.FrozenLake()
    thetas = np.random.default_rng(0).dirichlet(np.ones(15), 3)

    def results():
        plans = [
            dfg.plan(world.model, None, thetas[0], horizon=8, method="loopy-bp"),
            dfg.plan(world.model, None, thetas, horizon=8, iterations=7),
            dfg.plan(world.model, horizon=40),
        ]
        policy = dfg.infer_policy(**tmaze.tables())
        return [(p.action_probs, p.iterations) for p in plans], policy.free_energy_trace

    whole = results()
    monkeypatch.setattr(control, "CPU_SLICE_WORK", 3e3)
    jax.tree.map(lambda a, b: jax64.close(a, b, 1e-12), results(), whole)
