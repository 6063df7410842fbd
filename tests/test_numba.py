"""The Numba backend's own arithmetic, signatures and disk cache."""

import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np

import dfg
from dfg.numba import control, intrinsics, logspace
from dfg.schemes import iteration, outright
from tests.problems import random_problem


def test_exp_and_log_match_the_c_library():
    exp = numba.njit(lambda xs: [intrinsics.exp(x) for x in xs])
    log = numba.njit(lambda xs: [intrinsics.log(x) for x in xs])
    xs = np.r_[np.linspace(-700, 700, 100_001), np.geomspace(1e-12, 1, 1000)]
    np.testing.assert_allclose(exp(xs), np.exp(xs), rtol=1e-15)
    np.testing.assert_allclose(log(np.exp(xs)), np.log(np.exp(xs)), rtol=1e-15)
    assert exp(np.array([0, -701, -math.inf, math.nan])) == [1, 0, 0, 0]
    assert log(np.array([1.0, 0.0])) == [0, -math.inf]


def test_no_input_adds_a_signature():
    for seed, sizes in enumerate([(4, 3, 3), (1, 1, 1), (5, 2, 1)]):
        problem = random_problem(seed, sizes, every_step=seed > 0, zeros=0)
        model = problem.model()
        for method in dfg.METHODS:
            for options in (
                {"horizon": 1},
                {"horizon": np.int32(5), "iterations": 2, "damping": 1},
            ):
                first = problem.plan(model, method=method, goal=problem.goal[::-1], **options)
                problem.plan(model, method=method, warm_start=first, **options)
    # One for models whose observation tables may need iterating, and one for the rest.
    assert len(control._single(outright.solve).signatures) <= 2
    assert len(control._single(iteration.solve).signatures) == 1


def test_inner_functions_are_left_for_their_caller_to_optimise():
    outer = numba.njit(lambda values: logspace.log_sum(values))
    assert outer(np.zeros((1, 2))) == np.log(2)
    inner = next(iter(logspace.log_sum._inner.overloads.values())).library
    assert inner.get_llvm_str().count("\ndefine ") == 1  # and nothing that it calls


def test_two_processes_can_compile_different_signatures_at_once(tmp_path):
    script = "import dfg.numba, numpy; print(dfg.numba.zeros({}).ndim)"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def run(shape):
        return int(subprocess.check_output([sys.executable, "-c", script.format(shape)], env=env))

    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            assert list(pool.map(run, [(1,), (1, 1)])) == [1, 2]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


def test_the_disk_cache_is_used_until_a_scheme_changes(tmp_path):
    package = shutil.copytree(
        Path(dfg.__file__).parent, tmp_path / "dfg", ignore=shutil.ignore_patterns("__pycache__")
    )
    script = """
import dfg
from dfg.numba.control import _single
from dfg.schemes.outright import solve
plan = dfg.plan(dfg.Model(next_state=[[[0]]], goal=[1]), [1], horizon=1)
print(plan.iterations, sum(_single(solve).stats.cache_hits.values()))
"""

    def run():
        env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()

    assert run() == ["1", "0"]
    assert run() == ["1", "1"]
    scheme = package / "schemes/outright.py"
    scheme.write_bytes(scheme.read_bytes().replace(b"log_scale, 0.0, 1)", b"log_scale, 0.0, 42)"))
    assert run() == ["42", "0"]
