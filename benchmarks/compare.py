"""Time dfg beside the dense baseline and pymdp in one run, for docs/performance.md.

python -m benchmarks.compare [SECTION ...]
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import cache, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import dfg
from benchmarks import dense_baseline
from benchmarks.peers import corridor, pymdp_seconds
from benchmarks.workloads import (
    PAPER_WORLDS,
    new_agent,
    paper_settings,
    policy_tables,
    record_episode,
    replay,
    ring,
    seconds_each,
    situations,
    spread,
    table,
)

LAYOUT_SEED = 11  # not one of the layouts that were used in tuning
FAST = ("numba", "jax")


@cache
def world_and_beliefs(name):
    world = dfg.envs.make(name, layout_seed=LAYOUT_SEED)
    return world, situations(world, 1000)


@cache
def baseline_seconds(name, method):
    """Its time depends on no belief, and is linear in the iterations."""
    world, beliefs = world_and_beliefs(name)
    model, belief = world.model, beliefs[3]
    goal = model.dense_goal() if model.goal.use.every_step else model.dense_goal() @ belief[1]
    observation = model.dense_observation()[list(model.planner_channels)]
    arrays = *belief, model.dense_transition(), observation, goal, model.action_prior
    arrays = [jnp.asarray(array) for array in arrays]
    horizon, iterations, damping = paper_settings(world, method).values()

    def fastest(iterations, repeats):
        lowered = dense_baseline.plan.lower(method, *arrays, horizon, iterations, damping)
        call = partial(lowered.compile(), *arrays, damping)
        return min(timeit.repeat(lambda: call().block_until_ready(), number=1, repeat=repeats))

    if name != "rocksample" or dense_baseline.METHODS[method].observation == "channels":
        return fastest(iterations, 1 if name == "rocksample" else 3)
    # These would take minutes each.
    few, more = fastest(2, 1), fastest(6, 1)
    return few + (more - few) / 4 * (iterations - 2)


def dfg_seconds(backend, model, beliefs, **options):
    with dfg.use_backend(backend):
        return seconds_each(lambda b: dfg.plan(model, *b, **options).action_probs, beliefs)


def iterated():
    rows = []
    for name in PAPER_WORLDS:
        world, beliefs = world_and_beliefs(name)
        for method in dfg.METHODS:
            dense, options = baseline_seconds(name, method), paper_settings(world, method)
            row = [name, method, f"{dense * 1e3:,.0f}"]
            for backend in FAST:
                ours = dfg_seconds(
                    backend, world.model, spread(beliefs, 6), method=method, **options
                )
                row += [f"{ours * 1e3:.1f}", f"{dense / ours:,.0f}x"]
            rows.append(row)
    table(["world", "method", "baseline, ms", "Numba, ms", "gain", "JAX, ms", "gain"], rows)


def outright():
    rows = []
    for name in PAPER_WORLDS:
        world, beliefs = world_and_beliefs(name)
        dense = baseline_seconds(name, "aif-mp")
        options = {"horizon": world.horizon, "method": "aif-mp"}
        batch = [np.array(field) for field in zip(*beliefs, strict=True)]
        for backend in FAST:
            one = dfg_seconds(backend, world.model, beliefs, **options)
            each = dfg_seconds(backend, world.model, [batch], **options) / len(beliefs)
            single = f"{dense * 1e3:,.0f}", f"{one * 1e6:.0f}", f"{dense / one:,.0f}x"
            rows.append([name, backend, *single, f"{each * 1e6:.0f}", f"{one / each:.1f}x"])
    columns = ["baseline, ms", "one plan, µs", "gain", "in a batch of 1,000, µs", "batch gain"]
    table(["world", "backend", *columns], rows)


def agent():
    rows = []
    for name in PAPER_WORLDS:
        world, _ = world_and_beliefs(name)
        row = [name]
        for backend in FAST:
            with dfg.use_backend(backend):
                recordings = [record_episode(world, seed) for seed in range(20)]
                seconds = seconds_each(partial(replay, new_agent(world)), recordings)
            row.append(f"{seconds / np.mean([len(seen) for seen in recordings]) * 1e6:.0f}")
        seconds = seconds_each(lambda w: dfg.experiments.play(w, 1000).steps, [world])
        rows.append([*row, f"{seconds:.2f}"])
    table(["world", "Numba step, µs", "JAX step, µs", "1,000 episodes, s"], rows)


def scaling():
    def measure(model, beliefs, horizon, **options):
        seconds = dfg_seconds("numba", model, [beliefs], horizon=horizon, **options)
        tracemalloc.start()
        dfg.plan(model, *beliefs, horizon=horizon, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        visits = model.dynamics.n_edges * horizon * options.get("iterations", 1)
        return [f"{seconds / visits * 1e9:.1f}", f"{peak / 1e6:.2f}"]

    rows = []
    for size, rocks in ((4, 3), (7, 8)):
        world = dfg.envs.RockSample(size, rocks=rocks)
        cost = measure(
            world.model,
            (world.state_belief(), world.theta_belief()),
            world.horizon,
            method="aif-mp",
        )
        rows.append(
            [
                f"RockSample({size}, {rocks})",
                f"{world.model.dynamics.n_edges:,}",
                world.horizon,
                *cost,
                "",
                "",
            ]
        )
    for n_states, horizon in ((500, 15), (1500, 15), (5000, 15), (500, 45), (500, 150)):
        model, *beliefs = ring(n_states)
        swept = measure(model, beliefs, horizon, method="aif-mp")
        looped = measure(model, beliefs, horizon, method="dyn-channel", iterations=10)
        rows.append(
            [f"ring of {n_states:,}", f"{model.dynamics.n_edges:,}", horizon, *swept, *looped]
        )
    table(
        ["model", "edges", "horizon", "outright, ns", "peak MB", "`dyn-channel`, ns", "peak MB"],
        rows,
    )


def process_seconds(*arguments, **env):
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | env, check=True, capture_output=True
    )
    return time.perf_counter() - started


def start_up():
    data = Path(__file__).parent.parent / "tests/data"
    commands = {
        "`dfg run`, one episode": ("run", "frozen-lake", "--episodes", "1"),
        "`dfg solve` on the tiger": ("solve", data / "tiger.pomdp"),
        "`dfg infer` on three variables": ("infer", data / "lawn.bif"),
    }
    unit = np.median([process_seconds("-c", "import numba") for _ in range(7)])
    rows = [["`import numba`", "", f"{unit:.2f}"]]
    for name, arguments in commands.items():
        with tempfile.TemporaryDirectory() as empty:
            first, *later = (
                process_seconds("-m", "dfg", *arguments, NUMBA_CACHE_DIR=empty) for _ in range(8)
            )
        rows.append([name, *(f"{t:.2f} ({t / unit:.1f}x)" for t in (first, np.median(later)))])
    table(["process", "first, s", "later, s"], rows)


def pymdp():
    model, start = corridor()
    rows = []
    for horizon in (1, 2, 3, 4, 5, 6, 7, 12, 48):
        row = [
            horizon,
            "",
            *(dfg_seconds(b, model, [(start,)] * 200, horizon=horizon) for b in FAST),
            "",
        ]
        if horizon <= 7:
            theirs = pymdp_seconds(model, start, horizon)
            row[1], row[4] = f"{theirs * 1e6:,.0f}", f"{theirs / row[2]:,.1f}x"
        rows.append([*row[:2], f"{row[2] * 1e6:.0f}", f"{row[3] * 1e6:.0f}", row[4]])
    table(["horizon", "pymdp, µs", "Numba, µs", "JAX, µs", "Numba's gain"], rows)


def goal_nodes():
    model, start = corridor()
    tables = policy_tables(model, start)
    rows = []
    for horizon in (6, 8, 25, 50, 100, 200):
        infer = partial(dfg.infer_policy, **tables, horizon=horizon)
        policy, ours = infer(), seconds_each(lambda call: call().control_probs, [infer] * 3)
        row = [horizon, policy.iterations, f"{ours * 1e3:.1f}"]
        row.append(f"{ours / policy.iterations / horizon * 1e6:.1f}")
        theirs = pymdp_seconds(model, start, horizon) if horizon <= 8 else 0
        rows.append(
            row + ([f"{theirs * 1e3:,.0f}", f"{theirs / ours:.0f}x"] if theirs else ["", ""])
        )
    table(["horizon", "sweeps", "dfg, ms", "µs a sweep and step", "pymdp, ms", "gain"], rows)


SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (outright, iterated, agent, scaling, start_up, pymdp, goal_nodes)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"Unknown section {min(unknown)!r}. Choose from {', '.join(SECTIONS)}.")
    print(f"JAX {jax.__version__} on {jax.default_backend()}, {os.cpu_count()} cores\n")
    for name in sys.argv[1:] or SECTIONS:
        print(f"{name}:\n")
        SECTIONS[name]()
