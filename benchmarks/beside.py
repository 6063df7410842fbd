"""Time this checkout beside another, taking turns, on the cases of docs/performance.md.

python -m benchmarks.beside OTHER_CHECKOUT [WORD ...] runs the cases whose names hold any word.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import dfg
from benchmarks import compare_graphs, workloads
from benchmarks.graph_models import GRIDS, hidden_markov, potts
from benchmarks.peers import corridor

ROOT = Path(__file__).parent.parent
TURNS, SECONDS = 7, 0.6  # the least turns of each side, and the least time for all of a side's
USUAL = "precise-info-seeking"
FAST = ("numba", "jax")


@cache
def met(name):
    world = dfg.envs.make(name, layout_seed=11)
    return world, workloads.situations(world, 200)


def plans(model, beliefs, **options):
    return lambda: [np.asarray(dfg.plan(model, *b, **options).action_probs) for b in beliefs]


def outright(name, batch):
    world, beliefs = met(name)
    stacked = [np.array(field * 5) for field in zip(*beliefs, strict=True)]
    return plans(world.model, [stacked] if batch else beliefs[:50], method="aif-mp")


def iterated(name, method):
    world, beliefs = met(name)
    return plans(
        world.model, beliefs[3:4], method=method, **workloads.paper_settings(world, method)
    )


def agent(name):
    world = met(name)[0]
    return partial(workloads.replay, workloads.new_agent(world), workloads.record_episode(world, 0))


def ring(**options):
    model, *beliefs = workloads.ring(1500)
    return plans(model, [beliefs], horizon=15, **options)


def short_plans():
    model, start = corridor()
    return plans(model, [(start,)] * 100, horizon=1)


def policy(horizon):
    return partial(dfg.infer_policy, **workloads.policy_tables(*corridor()), horizon=horizon)


def own_model(part):
    model, path = workloads.signposted(20, 8), Path(tempfile.mkdtemp(), "model")
    dfg.io.save_model(model, path)
    first = {"sign": None, "row": 0, "column": 0}
    return {
        "build": partial(workloads.signposted, 20, 8),
        "save": partial(dfg.io.save_model, model, path),
        "load": partial(dfg.io.load_model, path),
        "a step": partial(workloads.replay, dfg.Agent(model, method=USUAL), [first]),
        "look-ahead": partial(dfg.solve, model),
        "once solved": partial(workloads.replay, dfg.Agent(model, method="lookahead"), [first]),
    }[part]


def grid(size, built):
    build = partial(compare_graphs.grid_graph, *potts(*size))
    return partial(compare_graphs.grid_marginals, build()) if built else build


def chain(n_states, how):
    start, transition, emission, symbols = hidden_markov(n_states)
    arrays = start, transition, np.log(emission.T)[symbols]
    return {
        "smooth": lambda: np.asarray(dfg.smooth(*arrays).probs),
        "graph": compare_graphs.chain_graph(*arrays).infer,
        "building too": lambda: compare_graphs.chain_graph(*arrays).infer(),
    }[how]


def command(line, first):
    def run():
        with tempfile.TemporaryDirectory() as empty:
            env = os.environ | ({"NUMBA_CACHE_DIR": empty} if first else {})
            subprocess.check_output([sys.executable, "-m", "dfg", *line.split()], env=env)

    return run


def cases():
    """Each name's backend, and what sets its timed call up."""
    for name in workloads.PAPER_WORLDS:
        for backend in FAST:
            yield f"outright {name}", backend, partial(outright, name, False)
            yield f"batch {name}", backend, partial(outright, name, True)
            yield f"agent {name}", backend, partial(agent, name)
            for method in dfg.METHODS:
                yield f"iterated {name} {method}", backend, partial(iterated, name, method)
        yield f"play {name}", "numba", lambda n=name: partial(dfg.experiments.play, met(n)[0], 300)
    for backend in FAST:
        yield "horizon 1", backend, short_plans
        for n_states in 4, 32:
            yield f"chain of {n_states}, smooth", backend, partial(chain, n_states, "smooth")
    yield "ring, outright", "numba", partial(ring, method="aif-mp")
    yield "ring, iterated", "numba", partial(ring, method="dyn-channel", iterations=10)
    for horizon in 6, 25:
        yield f"policy {horizon}", "numba", partial(policy, horizon)
    for part in "build", "save", "load", "a step", "look-ahead", "once solved":
        yield f"own model, {part}", "numba", partial(own_model, part)
    for name, size in GRIDS.items():
        yield f"{name}, building", "numba", partial(grid, size, False)
        yield f"{name}, loopy", "numba", partial(grid, size, True)
    for n_states in 4, 32:
        for how in "graph", "building too":
            yield f"chain of {n_states}, {how}", "numba", partial(chain, n_states, how)
    data = "tests/data"
    for line in (
        "run frozen-lake --episodes 1",
        f"solve {data}/tiger.pomdp",
        f"infer {data}/lawn.bif",
    ):
        yield f"later {line.split()[0]}", "numba", partial(command, line, False)
        yield f"first {line.split()[0]}", "numba", partial(command, line, True)


CASES = {f"{name}, {backend}": (backend, make) for name, backend, make in cases()}


def serve():
    """Time the case that each line of the input names."""
    ready = cache(lambda name: CASES[name][1]())
    for name in map(str.strip, sys.stdin):
        with dfg.use_backend(CASES[name][0]):
            call, started = ready(name), time.perf_counter()
            call()
            print(time.perf_counter() - started, flush=True)


def compare(other, words):
    line, pipes = [sys.executable, "-m", __spec__.name], dict.fromkeys(("stdin", "stdout"), -1)
    sides = [
        subprocess.Popen(line, env=os.environ | {"PYTHONPATH": f"{root}/src"}, text=True, **pipes)
        for root in (other, ROOT)
    ]

    def turn(side, name):
        print(name, file=side.stdin, flush=True)
        return float(side.stdout.readline())

    print("| case | other, ms | this, ms | ratio |\n|---|---|---|---|")
    for name in CASES:
        if words and not any(word in name for word in words):
            continue
        times = [[turn(side, name) for side in sides] for _ in range(2)][1:]  # the first compiles
        while len(times) < (2 if times[0][0] > 2 else TURNS) or np.sum(times) < 2 * SECONDS:
            times.append([turn(side, name) for side in sides])
        theirs, ours = 1e3 * np.min(times, axis=0)
        print(f"| {name} | {theirs:,.2f} | {ours:,.2f} | {ours / theirs:.2f} |", flush=True)
    for side in sides:
        side.communicate()


if __name__ == "__main__":
    compare(sys.argv[1], sys.argv[2:]) if sys.argv[1:] else serve()
