"""The Numba backend's own arithmetic and signatures."""

import math

import numba
import numpy as np

import dfg
from dfg.numba import control, logspace
from dfg.numba.support import compiler, intrinsics
from dfg.schemes.messages import iteration, outright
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
    # Other tests may have compiled the sweep for a cautious goal, which none of these needs.
    tasks = [arguments[0] for (arguments,) in control._single(outright.solve).signatures]
    assert 1 <= sum(task[task.fields.index("averages_logs")] == numba.none for task in tasks) <= 2
    assert len(control._single(iteration.solve).signatures) == 1


def test_inner_functions_are_left_for_their_caller_to_optimise():
    assert compiler.internals(), "Numba's private names have moved"
    outer = numba.njit(lambda values: logspace.log_sum(values))
    assert outer(np.zeros((1, 2))) == np.log(2)
    inner = next(iter(logspace.log_sum._inner.overloads.values())).library
    assert inner.get_llvm_str().count("\ndefine ") == 1  # and nothing that it calls
