"""The default agent on worlds too large to list, scored in a simulator that is independent of dfg.

python -m benchmarks.factored_lookahead [WORD ...] plays the worlds that have a word in their name.
"""

import resource
import sys
import time

import numpy as np

import dfg
from benchmarks import factored_worlds as worlds
from benchmarks import other_worlds
from benchmarks.compare_factored import built, title
from benchmarks.workloads import table

# Each world with its sizes, its seconds and its episodes.
CASES = [
    (worlds.rocks, (7, 8), 2, 3000),
    (worlds.rocks, (11, 11), 5, 3000),
    (worlds.rocks, (15, 15), 10, 2000),
    (worlds.rocks, (20, 20), 20, 1000),
    (worlds.rocks, (30, 50), 60, 500),
    (worlds.plant, (10,), 10, 500),
    (worlds.plant, (30,), 30, 200),
    (worlds.lake, (4,), 10, 2000),
    (worlds.lake, (8,), 30, 600),
    (worlds.hunt, (10, 3), 30, 1000),
    (worlds.ring, (20,), 30, 300),
    *other_worlds.CASES,
]


def played(world, seconds, episodes):
    agent, times = dfg.Agent(built(world), seconds=seconds), []

    def choose(seen):
        started = time.perf_counter()
        action = agent.step(seen)
        times.append(time.perf_counter() - started)
        return world["actions"][action]

    def new_agent():
        agent.reset()
        return choose

    mean, error = worlds.score(world, new_agent, episodes)
    solution, steps = agent.solution, np.array(times[1:]) * 1e3
    value = f"at least {solution.value:.4g}"
    if solution.is_estimate:
        value = f"{solution.value:.4g} ± {solution.value - solution.interval[0]:.2g}"
    kind, pace = getattr(solution, "kind", "listed"), np.quantile(steps, [0.5, 0.999])
    return [
        f"{times[0]:.1f}",
        f"{mean:.4g} ± {error:.2g}",
        value,
        kind,
        "{:.2f}, {:.1f}".format(*pace),
    ]


def main(words):
    played(worlds.plant(5), 0.1, 1)  # compiles
    rows = (
        [name, *played(make(*sizes), seconds, episodes)]
        for make, sizes, seconds, episodes in CASES
        for name in [title(make.__name__, sizes)]
        if not words or any(word in name for word in words)
    )
    table(["world", "solve, s", "played", "`value`", "by", "a step, ms"], rows)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main(sys.argv[1:])
