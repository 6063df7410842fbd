"""BIF files of any size and shape, for timing the reader and trying its limits."""

import itertools
from pathlib import Path

import numpy as np


def write_bif(path, n_variables, n_parents, n_states, digits):
    """A random network in which each variable depends on those just before it."""
    rng, states = np.random.default_rng(0), [f"s{i}" for i in range(n_states)]
    with Path(path).open("w") as file:
        file.write("network unknown {\n}\n")
        for i in range(n_variables):
            file.write(f"variable v{i} {{\n")
            file.write(f"  type discrete [ {n_states} ] {{ {', '.join(states)} }};\n}}\n")
        for i in range(n_variables):
            parents = [f"v{j}" for j in range(max(i - n_parents, 0), i)]
            given = f" | {', '.join(parents)}" if parents else ""
            file.write(f"probability ( v{i}{given} ) {{\n")
            counts = rng.multinomial(
                10**digits, [1 / n_states] * n_states, n_states ** len(parents)
            )
            rows = zip(itertools.product(states, repeat=len(parents)), counts, strict=True)
            for labels, row in rows:
                head = f"({', '.join(labels)})" if labels else "table"
                file.write(f"  {head} {', '.join(map(str, (row / 10**digits).tolist()))};\n")
            file.write("}\n")
    return path
