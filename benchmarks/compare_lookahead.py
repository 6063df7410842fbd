"""Measure look-ahead beside the other planners and SARSOP's bounds, for docs/choosing.md.

    python -m benchmarks.compare_lookahead [planners] [bounds] [seen] [own-models] [FOLDER ...]

A FOLDER holds .pomdp files and an answers.json with their `sarsop_bounds`.
"""

import json
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy.sparse import csr_array

import dfg
import dfg.gym
from benchmarks.workloads import PAPER_WORLDS, signposted, table
from dfg.experiments import play, scores

UNTUNED_SEED = 21


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def score(name, played):
    if name == "rocksample":
        return scores(played)["mean_reward"], "{:.2f}".format
    return scores(played)["success_rate"], "{:.1%}".format


def planners():
    rows = []
    for method in (*dfg.METHODS, "lookahead"):
        rows.append([f"`{method}`"])
        play(dfg.envs.Wumpus(2), 2, method=method)  # compiles
        for name in PAPER_WORLDS:
            world = dfg.envs.make(name, layout_seed=UNTUNED_SEED)
            played, seconds = timed(play, world, 300, method=method)
            estimate, show = score(name, played)
            rows[-1] += [show(estimate.mean), f"{seconds:.1f}"]
    table(["method", *(text for name in PAPER_WORLDS for text in (name, "s"))], rows)


def bounds():
    rows = []
    for name, seed in [
        *((name, 0) for name in PAPER_WORLDS),
        *(("wumpus", k) for k in range(1, 5)),
    ]:
        world = dfg.envs.make(name, layout_seed=seed)
        theirs, _ = score(name, play(world, 1000))
        played, seconds = timed(play, world, 1000, method="lookahead")
        solution, (ours, show) = dfg.experiments.solve_world(world), score(name, played)
        found = "{} [{}, {}]".format(*map(show, (ours.mean, *ours.interval)))
        limits = map(show, (solution.value, solution.upper_bound))
        rows.append([name, seed, show(theirs.mean), found, *limits, f"{seconds:.1f}"])
    header = ["world", "layout seed", "`aif-mp`", "`lookahead`", "lower bound", "upper bound", "s"]
    table(header, rows)


def files(folder):
    rows = []
    for name, answer in json.loads((folder / "answers.json").read_bytes())["files"].items():
        if answer.get("sarsop_bounds"):
            with warnings.catch_warnings(action="ignore"):
                solution = dfg.solve(
                    dfg.io.read_pomdp(folder / name),
                    seconds=10 if name.startswith("hallway") else 2,
                )
            limits = (*answer["sarsop_bounds"], solution.value, solution.upper_bound)
            found = [*(f"{limit:.6g}" for limit in limits), f"{solution.seconds:.1f}"]
            rows.append([Path(name).stem, answer["states"], *found])
    table(["file", "states", "SARSOP, lower", "upper", "dfg, lower", "upper", "s"], rows)


def value_iteration(env, steps, discount):
    """The peer, with its sparse matrix built beforehand. It returns the value of the start."""
    moves = env.unwrapped.P
    n, n_actions = len(moves), len(moves[0])
    listed = [(u * n + x, *entry) for x in moves for u in moves[x] for entry in moves[x][u]]
    row, chance, target, reward, ends = np.array(listed, float).T
    places = row.astype(int), target.astype(int)
    matrix = csr_array((chance * (1 - ends), places), (n_actions * n, n))
    matrix.eliminate_zeros()
    reward = np.bincount(places[0], chance * reward)

    def run():
        values = np.zeros(n)
        for _ in range(steps or 10**6):
            old, values = values, (reward + discount * (matrix @ values)).reshape(-1, n).max(axis=0)
            if not steps and np.abs(values - old).max() <= 1e-9 * (1 - discount) * values.max():
                break
        return env.unwrapped.initial_state_distrib @ values

    return run


def seen():
    taxi = gymnasium.make(max(name for name in gymnasium.registry if name.startswith("Taxi-")))
    lake = gymnasium.make("FrozenLake-v1", desc=generate_random_map(100, 0.95, UNTUNED_SEED))
    rows = []
    for name, env, spans in (
        ("Taxi", taxi, [200, None]),
        ("100 x 100 lake", lake, [200, 2000, None]),
    ):
        stated = dfg.gym.from_table(env).model
        edges, sensor = stated.dynamics, dfg.Noiseless(stated.channels[0].outcome)
        moves = {key: getattr(edges, key) for key in ("source", "action", "target")}
        moves = dfg.SparseTransition(**moves, probability=edges.probabilities())
        for steps in spans:
            rules = replace(stated.rules, max_steps=steps, discount=1 if steps else 0.99)
            model = dfg.Model(transition=moves, observation=[sensor], rules=rules)
            calls = value_iteration(env, steps, rules.discount), lambda m=model: dfg.solve(m).value
            runs = np.array([[timed(call) for call in calls] for _ in range(9)])
            np.testing.assert_allclose(*runs[0, :, 0], rtol=1e-5)
            theirs, ours = 1e3 * runs[:, :, 1].min(axis=0)
            span = f"{steps:,} steps" if steps else "discount 0.99"
            rows.append([name, span, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}x"])
    table(["world", "for", "value iteration, ms", "dfg, ms", "gain"], rows)


def own_models():
    rows = []
    for side, n_goals in (5, 2), (5, 2), (20, 8), (100, 4):
        model, building = timed(signposted, side, n_goals)
        with tempfile.TemporaryDirectory() as folder:
            _, saving = timed(dfg.io.save_model, model, Path(folder, "m"))
            _, loading = timed(dfg.io.load_model, Path(folder, "m"))
        first = {"sign": None, "row": 0, "column": 0}
        agents = dfg.Agent(model, method="precise-info-seeking"), dfg.Agent(model), dfg.Agent(model)
        times = building, saving, loading, *(timed(agent.step, first)[1] for agent in agents)
        rows.append([f"{model.n_states:,}", n_goals, *(f"{1e3 * t:,.1f}" for t in times)])
    header = ["build", "save", "load", "a step by messages", "the first step", "once solved"]
    table(["states", "hypotheses", *header], rows[1:])  # the first row compiles


if __name__ == "__main__":
    sections = {"planners": planners, "bounds": bounds, "seen": seen, "own-models": own_models}
    for name in sys.argv[1:] or sections:
        sections[name]() if name in sections else files(Path(name))
