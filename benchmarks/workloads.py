"""What the benchmarks share: beliefs met in real episodes, models of any size, and a timer."""

import itertools
import time
from typing import NamedTuple

import numpy as np

import dfg

PAPER_WORLDS = ("frozen-lake", "wumpus", "rocksample")


class Situation(NamedTuple):
    state_belief: np.ndarray
    theta_belief: np.ndarray


def situations(world, count):
    """The beliefs before every action of the first few episodes that AIF-MP plays."""
    frames, episodes = [], itertools.count()
    with dfg.use_backend("numba"):
        while len(frames) < count:
            frames += dfg.experiments.record(world, next(episodes))[:-1]
    return [Situation(frame.state_belief, frame.theta_belief) for frame in frames[:count]]


def spread(items, count):
    """`count` of the items, evenly spaced."""
    return [items[i] for i in np.linspace(0, len(items) - 1, count).astype(int)]


def paper_settings(world, method):
    """The horizon, iterations and damping that the paper uses."""
    dampings = {"vbp-channel": 0.9, "dyn-channel": 0.25} | dict.fromkeys(
        dfg.METHODS[-3:], world.aif_damping
    )
    return {
        "horizon": world.horizon,
        "iterations": world.iterations,
        "damping": dampings.get(method, 1.0),
    }


def policy_tables(model, start):
    """A fully observed model, as `infer_policy` takes it."""
    goal, moves = model.dense_goal()[:, 0], model.dense_transition()[:, :, 0].transpose(2, 0, 1)
    return {"A": np.eye(len(start)), "B": moves, "d": start, "goals": goal / goal.sum()}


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


def new_agent(world):
    beliefs = world.state_belief(), world.theta_belief()
    options = {"horizon": world.horizon, "max_steps": world.max_steps, "method": "aif-mp"}
    return dfg.Agent(world.model, *beliefs, **options)


def record_episode(world, seed):
    """What an agent sees in one episode, so that its steps can be timed without the world's."""
    agent, ongoing, only, seen = new_agent(world), world.begin([seed]), np.array([0]), []
    while len(seen) < world.max_steps and not world.is_terminal(ongoing.states, ongoing.thetas)[0]:
        seen.append(ongoing.observe(only)[0])
        ongoing.act(only, np.array([agent.step(seen[-1])]))
    return seen


def replay(agent, observations):
    agent.reset()
    return [agent.step(observation) for observation in observations]


def ring(n_states):
    """A model of any size, and beliefs for it: three slippery moves whose slip depends on θ."""
    state, action, slip = np.indices((n_states, 3, 3)).reshape(3, -1)
    chances = np.array([[0.05, 0.1, 0.2], [0.9, 0.8, 0.6], [0.05, 0.1, 0.2]])
    transition = dfg.SparseTransition(
        source=state,
        action=action,
        target=(state + action + slip - 2) % n_states,
        probability=chances[slip],
    )
    goal = np.random.default_rng(0).uniform(0.5, 1, n_states)
    return dfg.Model(transition=transition, goal=goal), np.eye(1, n_states)[0], np.full(3, 1 / 3)


def signposted(side, n_goals):
    """A slippery grid from functions. A sign near the start says where on the far side to go."""

    def step(place, move, _):
        ahead = tuple(min(max(at + by, 0), side - 1) for at, by in zip(place, move, strict=True))
        return {ahead: 0.9, place: 0.1} if ahead != place else place

    return dfg.build_model(
        start=(0, 0),
        actions=[(0, 1), (0, -1), (1, 0), (-1, 0)],
        hypotheses=[(side - 1, i * (side - 1) // (n_goals - 1)) for i in range(n_goals)],
        step=step,
        sensors={
            "sign": lambda place, goal: goal if place == (0, 2) else None,
            "row": lambda place, _: place[0],
            "column": lambda place, _: place[1],
        },
        success=lambda place, goal: place == goal,
        max_steps=4 * side,
    )


def table(header, rows):
    """Print Markdown."""
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
