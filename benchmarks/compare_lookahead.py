"""Measure look-ahead beside the other planners and SARSOP's bounds, for docs/choosing.md.

    python -m benchmarks.compare_lookahead [planners] [bounds] [own-models] [FOLDER ...]

A FOLDER holds .pomdp files and an answers.json with their `sarsop_bounds`.
"""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import dfg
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
        rows.append([name, seed, show(theirs.mean), found, *limits, f"{seconds:.0f}"])
    header = ["world", "layout seed", "`aif-mp`", "`lookahead`", "lower bound", "upper bound", "s"]
    table(header, rows)


def files(folder):
    rows = []
    for name, answer in json.loads((folder / "answers.json").read_bytes())["files"].items():
        if answer.get("sarsop_bounds"):
            with warnings.catch_warnings(action="ignore"):
                solution = dfg.solve(dfg.io.read_pomdp(folder / name), seconds=20)
            limits = (*answer["sarsop_bounds"], solution.value, solution.upper_bound)
            found = [*(f"{limit:.6g}" for limit in limits), f"{solution.seconds:.1f}"]
            rows.append([Path(name).stem, answer["states"], *found])
    table(["file", "states", "SARSOP, lower", "upper", "dfg, lower", "upper", "s"], rows)


def own_models():
    rows = []
    for side, n_goals in (5, 2), (5, 2), (20, 8), (100, 4):
        model, building = timed(signposted, side, n_goals)
        with tempfile.TemporaryDirectory() as folder:
            _, saving = timed(dfg.io.save_model, model, Path(folder, "m"))
            _, loading = timed(dfg.io.load_model, Path(folder, "m"))
        first = {"sign": None, "row": 0, "column": 0}
        agents = dfg.Agent(model), *(dfg.Agent(model, method="lookahead") for _ in range(2))
        times = building, saving, loading, *(timed(agent.step, first)[1] for agent in agents)
        rows.append([f"{model.n_states:,}", n_goals, *(f"{1e3 * t:,.1f}" for t in times)])
    header = ["build", "save", "load", "a step", "look-ahead's first step", "once solved"]
    table(["states", "hypotheses", *header], rows[1:])  # the first row compiles


if __name__ == "__main__":
    sections = {"planners": planners, "bounds": bounds, "own-models": own_models}
    for name in sys.argv[1:] or sections:
        sections[name]() if name in sections else files(Path(name))
