"""What the benchmarks plan from: beliefs met in real episodes."""

import time
from typing import NamedTuple

import numpy as np

import dfg


class Situation(NamedTuple):
    state_belief: np.ndarray
    theta_belief: np.ndarray


def situations(world, count):
    """The beliefs before every action of the first few episodes that AIF-MP plays."""
    frames, episode = [], 0
    with dfg.use_backend("numba"):
        while len(frames) < count:
            dfg.experiments.play(world, 1, first_episode=episode, on_frame=frames.append)
            frames = [frame for frame in frames if frame.action is not None]
            episode += 1
    return [Situation(frame.state_belief, frame.theta_belief) for frame in frames[:count]]


def spread(items, count):
    """`count` of the items, evenly spaced."""
    return [items[i] for i in np.linspace(0, len(items) - 1, count).astype(int)]


def paper_settings(world, method):
    """The horizon, iterations and damping that the paper uses."""
    settings = dfg.experiments.episodes.world_settings(world, method, iterations=world.iterations)
    return {name: getattr(settings, name) for name in ("horizon", "iterations", "damping")}


def seconds_each(decide, items, repeats=3):
    """The mean time of `decide` over the items, once warm: the median of a few such means."""
    np.asarray(decide(items[0]))
    means = []
    for _ in range(repeats):
        started = time.perf_counter()
        for item in items:
            np.asarray(decide(item))  # waits for JAX
        means.append((time.perf_counter() - started) / len(items))
    return float(np.median(means))
