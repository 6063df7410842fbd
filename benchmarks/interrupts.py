"""How soon long calls stop on Ctrl-C: python -m benchmarks.interrupts [BACKEND] [CALL ...]"""

import os
import signal
import sys
import threading
import time

import numpy as np

import dfg
from dfg.envs import tmaze


def _ring(n):
    states = np.arange(n)
    steps = np.stack([states, (states + 1) % n], axis=1)[:, :, None]
    return dfg.Model(next_state=steps, goal=1.0 + states), np.full(n, 1 / n)


def iterations(long, items=()):
    world = dfg.envs.FrozenLake()
    thetas = np.broadcast_to(world.theta_belief(), (*items, 15))
    count = 10_000_000 if long else 2
    return lambda: dfg.plan(world.model, None, thetas, method="dyn-channel", iterations=count)


def batch(long):
    return iterations(long, items=(4,))


def sweep(long):
    model, start = _ring(300_000)
    return lambda: dfg.plan(model, start, horizon=100_000 if long else 2)


def _grid(side):
    graph = dfg.Graph()
    s = graph.discrete("s", (side, side), values=2)
    graph.factor([s], log_table=np.random.default_rng(0).normal(size=(side, side, 2)))
    graph.factor([s[1:], s[:-1]], [[1, 50], [50, 1]])
    graph.factor([s[:, 1:], s[:, :-1]], [[50, 1], [1, 50]])
    return graph


def junction_tree(long):
    graph = _grid(22 if long else 3)
    return lambda: graph.infer(method="exact", max_memory=2**33)


def loopy(long):
    graph = _grid(100)
    return lambda: graph.infer(method="loopy", iterations=10**6 if long else 2, tolerance=0)


def gaussian(long):
    side, graph = 350 if long else 3, dfg.Graph()
    x = graph.real("x", (side, side))
    graph.define(x, dfg.Normal(0, variance=1))
    graph.constrain(x[1:] - x[:-1], dfg.Normal(0, variance=1))
    graph.constrain(x[:, 1:] - x[:, :-1], dfg.Normal(0, variance=1))
    return lambda: graph.infer(method="exact")


def chain(long):
    n, steps = (4000, 2000) if long else (8, 3)
    return lambda: dfg.smooth(np.full(n, 1 / n), np.full((n, n), 1 / n), np.zeros((steps, n)))


def policy(long):
    tables = tmaze.tables()
    tables["goals"] = tables["goals"][0]
    options = {"horizon": 500, "iterations": 10**6, "tolerance": 0 if long else 1}
    return lambda: dfg.infer_policy(**tables, **options)


def lookahead(long):
    model = dfg.envs.Wumpus().model
    return lambda: dfg.solve(model, horizon=16 if long else 2, seconds=1e5 if long else 0.01)


CALLS = [iterations, batch, sweep, junction_tree, loopy, gaussian, chain, policy, lookahead]


def seconds_to_stop(make, after):
    """Compile, start the long call, press Ctrl-C, and wait for an answer to the short one."""
    short, long, sent = make(False), make(True), []
    short()

    def press():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(after, press)
    timer.start()
    try:
        long()
    except KeyboardInterrupt:
        stopped = time.monotonic()
        short()
        return stopped - sent[0]
    timer.cancel()
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    dfg.set_backend(sys.argv[1] if sys.argv[1:] else "numba")
    for make in CALLS:
        if make.__name__ in sys.argv[2:] or not sys.argv[2:]:
            seconds = seconds_to_stop(make, after=3)
            print(make.__name__, "ended first" if seconds is None else f"{seconds:.2f} s")
