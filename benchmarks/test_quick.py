"""Quick comparisons with pytest-benchmark: ``pytest benchmarks``."""

import numpy as np
import pytest

import dfg
from benchmarks import workloads


@pytest.mark.parametrize("backend", ["numba", "jax"])
@pytest.mark.parametrize(
    ("method", "iterations"), [("aif-mp", None), ("aif-mp", 400), ("vbp-channel", 400)]
)
def test_plan(benchmark, backend, method, iterations):
    world = dfg.envs.FrozenLake()
    beliefs = workloads.situations(world, 4)[-1]
    options = {"horizon": world.horizon, "method": method, "iterations": iterations}

    def decide():
        return np.asarray(dfg.plan(world.model, *beliefs, **options).action_probs)

    with dfg.use_backend(backend):
        decide()
        assert benchmark(decide).sum() == pytest.approx(1)


def test_episodes(benchmark):
    world = dfg.envs.Wumpus()
    dfg.experiments.play(world, 1)
    assert benchmark(dfg.experiments.play, world, 100).success.any()
