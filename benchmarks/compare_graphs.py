"""Time `dfg.Graph` beside its peers in one run, for docs/performance.md.

    python -m benchmarks.compare_graphs [--pgmax PYTHON] [BIF_FILE ...]

PYTHON is an interpreter that has pgmax and jax 0.7.2. Each pair of answers is checked to agree.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import dfg
from benchmarks.graph_models import DAMPING, GRIDS, ITERATIONS, hidden_markov, potts
from benchmarks.network_files import write_bif
from benchmarks.workloads import table


def best(function, repeat=7, timer=time.perf_counter):
    function()
    return min(timeit.repeat(function, number=1, repeat=repeat, timer=timer))


def row(name, theirs, ours):
    return [name, f"{theirs * 1e3:,.2f}", f"{ours * 1e3:,.2f}", f"{theirs / ours:.1f}x"]


def grid_graph(unary, pair):
    g = dfg.Graph()
    s = g.discrete("s", unary.shape[:2], values=len(pair))
    g.factor([s], log_table=unary)
    g.factor([s[1:], s[:-1]], log_table=pair)
    g.factor([s[:, 1:], s[:, :-1]], log_table=pair)
    return g


def grid_marginals(g):
    return g.infer(method="loopy", iterations=ITERATIONS, damping=DAMPING, tolerance=0)["s"].probs


def grids(python):
    for name, size in GRIDS.items():
        line = [python, "-m", "benchmarks.pgmax_grids", *map(str, size)]
        printed = subprocess.check_output(line, text=True)
        build, run, first_row = json.loads(printed.splitlines()[-1])
        ours = partial(grid_graph, *potts(*size))
        np.testing.assert_allclose(grid_marginals(ours())[0], first_row, atol=1e-4)
        yield row(
            f"{name}: PGMax, {ITERATIONS} iterations", run, best(partial(grid_marginals, ours()))
        )
        yield row(f"{name}: PGMax, building", build, best(ours))


def chain_graph(start, transition, log_likelihoods):
    g = dfg.Graph()
    x = g.discrete("x", len(log_likelihoods), values=len(start))
    g.define(x[0], dfg.Categorical(start))
    g.define(x[1:], dfg.Categorical(transition, given=[x[:-1]]))
    g.factor([x], log_table=log_likelihoods)
    return g


def smoothing(n_states):
    import jax
    from dynamax.hidden_markov_model import hmm_smoother
    from hmmlearn.hmm import CategoricalHMM

    start, transition, emission, symbols = hidden_markov(n_states)
    arrays = start, transition, np.log(emission.T)[symbols]
    hmm = CategoricalHMM(n_states, implementation="scaling")
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = start, transition, emission
    smoother = jax.jit(lambda *a: hmm_smoother(*a).smoothed_probs)
    on_device = jax.device_put(arrays)
    peers = {
        "hmmlearn": best(lambda: hmm.predict_proba(symbols[:, None])),
        "dynamax": best(lambda: smoother(*on_device).block_until_ready()),
    }
    g, faster = chain_graph(*arrays), min(peers, key=peers.get)
    np.testing.assert_allclose(g.infer()["x"].probs, hmm.predict_proba(symbols[:, None]), atol=1e-9)
    name = f"Smoothing 100,000 steps, {n_states} states: {faster}"
    yield row(name, peers[faster], best(lambda: dfg.smooth(*arrays).probs))
    with dfg.use_backend("jax"):
        on_jax = best(lambda: dfg.smooth(*arrays).probs.block_until_ready())
    yield row("… on JAX", peers[faster], on_jax)
    yield row("… as a `Graph`", peers[faster], best(lambda: g.infer()["x"].probs))
    yield row(
        "… building the graph too",
        peers[faster],
        best(lambda: chain_graph(*arrays).infer()["x"].probs),
    )


def network(path):
    import pyagrum

    theirs, ours = pyagrum.loadBN(str(path)), dfg.io.read_bif(path)
    prior = ours.infer()
    evidence = {name: prior[name].states[prior[name].probs.argmax()] for name in ours.names[-3:]}

    def their_marginals():
        engine = pyagrum.LazyPropagation(theirs)
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(name) for name in ours.names]

    def our_marginals():
        result = ours.infer(evidence=evidence)
        return [result[name].probs for name in ours.names]

    def with_a_new_tree():
        del ours._prepared._junction
        our_marginals()

    for mine, other in zip(our_marginals(), their_marginals(), strict=True):
        np.testing.assert_allclose(mine, other.toarray(), atol=1e-6)
    seconds = best(their_marginals)
    yield row(f"{path.stem}: pyAgrum", seconds, best(our_marginals))
    yield row("… finding the junction tree too", seconds, best(with_a_new_tree))


# Variables, parents, states and decimals, for files of about 4 MB.
BIF_SHAPES = [(6, 3, 20, 3), (5, 3, 17, 16), (85, 10, 2, 2), (165, 4, 4, 16), (1900, 3, 3, 16)]


def reading(shape):
    import pyagrum

    with tempfile.TemporaryDirectory() as folder:
        path = write_bif(Path(folder, "network.bif"), *shape)
        readers = partial(pyagrum.loadBN, str(path)), partial(dfg.io.read_bif, path)
        theirs, ours = (read() for read in readers)
        last = ours.names[-1]
        expected = pyagrum.getPosterior(theirs, target=last).toarray()
        np.testing.assert_allclose(ours.infer()[last].probs, expected, atol=1e-6)
        name = f"Reading {path.stat().st_size / 1e6:.1f} MB of BIF, {shape[0]:,} tables: pyAgrum"
        return row(name, *(best(read, 3, time.process_time) for read in readers))


LARGE_GRID = """
import resource, time, dfg
from benchmarks.compare_graphs import grid_graph, potts
for side in (40, 1000):
    g, started = grid_graph(*potts(side, 2)), time.perf_counter()
    try:
        g.infer(method="exact")
    except dfg.TooLargeError:
        print(f"{side}x{side}: exact inference refused in {time.perf_counter() - started:.2f} s")
started = time.perf_counter()
result, peak = g.infer(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{result.ending()}, in {time.perf_counter() - started:.1f} s and {peak:.2f} GiB")
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgmax")
    parser.add_argument("networks", nargs="*", type=Path)
    given = parser.parse_args()
    subprocess.run([sys.executable, "-c", LARGE_GRID], check=True)
    rows = [*(grids(given.pgmax) if given.pgmax else ()), *smoothing(4), *smoothing(32)]
    rows += [line for path in given.networks for line in network(path)]
    rows += map(reading, BIF_SHAPES)
    table(["task and peer", "peer, ms", "dfg, ms", "gain"], rows)
