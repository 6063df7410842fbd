"""Outright AIF-MP decisions a second on JAX's default device: python -m benchmarks.throughput"""

import timeit

import jax
import numpy as np

import dfg
from benchmarks.workloads import PAPER_WORLDS, situations, table

SIZES = {"frozen-lake": 262_144, "wumpus": 262_144, "rocksample": 32_768}


def row(name):
    world, n = dfg.envs.make(name, layout_seed=11), SIZES[name]
    met = situations(world, 200)
    state, theta = (
        np.resize(np.float32(field), (n, len(field[0]))) for field in zip(*met, strict=True)
    )
    # Items with one q(θ) would share a sweep, so each gets its own.
    theta = theta * np.random.default_rng(0).uniform(0.9, 1, theta.shape).astype(np.float32)
    theta /= theta.sum(axis=1, keepdims=True)

    def decide(*beliefs):
        return dfg.plan(world.model, *beliefs, method="aif-mp").action_probs

    def rate(call, beliefs):
        times = timeit.repeat(lambda: call(*beliefs).block_until_ready(), number=1, repeat=4)
        return f"{n / min(times):,.0f}"

    with dfg.use_backend("jax"):
        rates = rate(decide, (state, theta)), rate(jax.jit(decide), jax.device_put((state, theta)))
        sample = np.asarray(decide(state, theta))[:1000]
    error = np.abs(sample - decide(state[:1000], theta[:1000])).max()
    return [name, f"{n:,}", *rates, f"{error:.0e}"]


if __name__ == "__main__":
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    header = ["world", "batch", "from NumPy", "under `jit`", "largest difference from Numba"]
    table(header, map(row, PAPER_WORLDS))
