"""Threads, read-only installs, and arguments that would make a kernel read out of bounds."""

import inspect
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import dfg
from tests.problems import DATA


def test_threads_on_different_backends_share_one_model():
    world, tiger = dfg.envs.FrozenLake(), dfg.io.read_pomdp(DATA / "tiger.pomdp")
    graph = dfg.io.read_graph(DATA / "lawn.bif")
    thetas = np.random.default_rng(0).dirichlet(np.ones(15), 24)

    def work(i, name):
        with dfg.use_backend(name):
            plan = dfg.plan(world.model, None, thetas[i], horizon=3 + i % 4)
            seen = {"grass": i % 2} if i % 3 else {"rain": i % 2}
            solved = dfg.solve(tiger, horizon=1 + i % 2)
            return [*plan.action_probs, graph.infer(evidence=seen).log_z, solved.value]

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(work, range(24), [*dfg.BACKENDS, "numba"] * 6))
    np.testing.assert_allclose(together, [work(i, "reference") for i in range(24)], atol=1e-3)


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    package = shutil.copytree(
        Path(dfg.__file__).parent, tmp_path / "dfg", ignore=shutil.ignore_patterns("__pycache__")
    )
    caches = {path.parent / "__pycache__" for path in package.rglob("*.py")}
    for blocked in *caches, tmp_path / "home":
        blocked.touch()
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    script = "import dfg; print(dfg.__file__, dfg.ops.safe_log([1.0]))"
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.split() == [str(package / "__init__.py"), "[0.]"]
    assert not [*tmp_path.rglob("*.nbc")]


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid.envs", None)
    with pytest.raises(dfg.MissingExtraError, match=r"pip install .*\[gym\]"):
        dfg.experiments.play(dfg.envs.DoorKey(3), 1)


def test_every_public_name_is_documented():
    for module in dfg, dfg.io, dfg.ops, dfg.experiments:
        objects = (getattr(module, name) for name in module.__all__)
        assert [o for o in objects if callable(o) and not inspect.getdoc(o)] == []
