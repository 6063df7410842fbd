"""Each limit on files, tried from just below and from just above.

`CASES` maps a name to two functions that write their input in the current folder and read it. The
first must succeed within 8 GiB, and the second must be refused by an error that names the limit.
"""

import gzip
import json
import math
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import dfg
from dfg.core import limits
from dfg.io import model_file


def written(name, parts):
    with (gzip.open if name.endswith(".gz") else open)(name, "wt", encoding="utf-8") as file:
        file.writelines(parts)
    return Path(name)


def repeated(word, count):
    for start in range(0, count, 10**6):
        yield word * min(10**6, count - start)


def uai(sizes, scopes, number="0.5 "):
    def parts():
        yield f"MARKOV\n{len(sizes)}\n{' '.join(map(str, sizes))}\n{len(scopes)}\n"
        yield from (f"{len(scope)} {' '.join(map(str, scope))}\n" for scope in scopes)
        for scope in scopes:
            count = math.prod(sizes[i] for i in scope)
            yield f"\n{count}\n"
            yield from repeated(number, count)

    return dfg.io.read_uai(written("limit.uai", parts()))


def uai_bytes(name, n_bytes):
    head = "MARKOV 1 2 1 1 0 2 1 3 # 🎲\n"  # which makes Python take four bytes a character
    return dfg.io.read_uai(written(name, [head, *repeated(" ", n_bytes - len(head.encode()))]))


def uai_entries(n):
    return uai([10_000, math.ceil(n / 10_000)], [(0, 1)], "1 ").infer()


def uai_factors(n):
    """With as many variables as there may be."""
    most = limits.FILE_VARIABLES.most
    return uai([3] * most, [(f % most, (f + 1) % most) for f in range(n)], "1 ")


def variable(name, n_states):
    states = ", ".join(f"s{i}" for i in range(n_states))
    return f"variable {name} {{ type discrete [{n_states}] {{ {states} }}; }}\n"


def bif_variables(n):
    def parts():
        yield from (variable(f"v{i}", 2) for i in range(n))
        yield "probability (v0) { table 0.5, 0.5; }\n"
        for i in range(1, n):
            yield f"probability (v{i} | v{i - 1}) {{ (s0) 0.9, 0.1; (s1) 0.2, 0.8; }}\n"

    return dfg.io.read_bif(written("limit.bif", parts()))


def bif_star(parent_sizes, n_states):
    """Parents with one child, whose every row is listed."""

    def parts():
        names = [f"p{i}" for i in range(len(parent_sizes))]
        for name, size in zip(names, parent_sizes, strict=True):
            yield variable(name, size)
            yield f"probability ({name}) {{ table 1{' 0' * (size - 1)}; }}\n"
        yield variable("c", n_states) + f"probability (c | {', '.join(names)}) {{\n"
        row = " 1" + " 0" * (n_states - 1)
        for labels in product(*([f"s{i}" for i in range(size)] for size in parent_sizes)):
            yield f"({','.join(labels)}){row};\n"
        yield "}\n"

    return dfg.io.read_bif(written("limit.bif", parts()))


def bif_entries(n):
    return bif_star([1000, (n - 10_000) // 5000 + 1], 5)


def read_pomdp(states, actions, observations, *statements):
    head = f"discount: 0.9\nvalues: reward\nstates: {states}\nactions: {actions}\n"
    parts = (
        part for group in ([head, f"observations: {observations}\n"], *statements) for part in group
    )
    return dfg.io.read_pomdp(written("limit.pomdp", parts))


def pomdp_states(n):
    names = " ".join(f"s{i}" for i in range(n))
    return read_pomdp(names, 1, 2, ["T: * identity\nO: * uniform\nR: * : * : * : 0 1\n"])


def pomdp_observations(n):
    return read_pomdp(2, 1, n, ["T: * identity\nO: * uniform\nR: * : * : * : 0 1\n"])


def pomdp_wildcards(n):
    return read_pomdp(math.ceil(n / 1000), 1, 1000, ["T: * identity\nO: * uniform\n"])


def pomdp_statements(n):
    rows = range(math.ceil(n / 1000))
    sights = (f"O: 0 : {row} : {o} 0.001\n" for row in rows for o in range(1000))
    return read_pomdp(len(rows), 1, 1000, ["T: * identity\n"], sights)


def pomdp_matrix(n_bytes):
    side = math.isqrt(n_bytes // 2)
    rows = ("0 " * i + "1 " + "0 " * (side - 1 - i) + "\n" for i in range(side))
    return read_pomdp(side, 1, 1, ["O: * uniform\nT: 0\n"], rows)


def saved(n_edges, n_hypotheses=1, *, weights=1, rewards=1, outcomes=0):
    """A ring, written without a `Model`, with so many weights and rewards for each edge."""
    rng, n_states = np.random.default_rng(0), n_edges // 2
    source = np.arange(2 * n_states, dtype=np.uint32) // 2
    stay = np.linspace(0.1, 0.4, 1000 * weights).reshape(-1, weights)
    kind = (source % 1000 + 1000 * (np.arange(len(source)) % 2)).astype(np.uint32)
    header = {"format": model_file.FORMAT, "version": model_file.VERSION, "filter_only": []}
    header |= dict.fromkeys([*model_file.NAMED, *model_file.LIMITS, "goal"])
    header |= {"discount": 1.0, "outcomes": [None] * bool(outcomes)}
    arrays = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "source": source,
        "action": np.zeros_like(source),
        "target": (source + kind // 1000) % n_states,
        "kind": kind,
        "probability": np.concatenate([stay, 1 - stay]),
        "reward": np.ones((len(source), rewards)),
        "action_prior": np.ones(1),
        "theta_belief": np.full(n_hypotheses, 1 / n_hypotheses),
    }
    if outcomes:
        table = rng.random((outcomes, n_states, n_hypotheses))
        table /= table.sum(axis=0)
        arrays |= {"sensor_0": table, "sensor_0_index": np.arange(n_states)}
    np.savez("limit.npz", **arrays)
    arrays = table = source = kind = None  # leave the memory to the reader
    return dfg.io.load_model("limit.npz")


def saved_rule(n):
    """Saving a rule that has a value for each of n pairs of a state and a hypothesis."""
    states, n_hypotheses = np.arange(100_000), math.ceil(n / 100_000)
    rules = dfg.Rules(
        theta_belief=np.full(n_hypotheses, 1 / n_hypotheses), terminal=lambda x, theta: x == 0
    )
    dfg.io.save_model(dfg.Model(next_state=states[:, None, None], rules=rules), "limit.dfg")
    return dfg.io.load_model("limit.dfg")


def around(trial, limit, margin=0):
    """`margin` is for sizes that cannot be hit exactly."""
    return partial(trial, limit - margin), partial(trial, limit + max(margin, 1))


CASES = {
    "text: bytes": around(partial(uai_bytes, "limit.uai"), limits.TEXT_BYTES.most),
    "text: bytes, unpacked": around(partial(uai_bytes, "limit.uai.gz"), limits.TEXT_BYTES.most),
    "UAI: bytes of numbers": (
        lambda: uai([7_700, 7_700], [(0, 1)], "0.12345 ").infer(),
        lambda: uai([7_700, 7_700], [(0, 1)], "0.123456 "),
    ),
    "UAI: variables": around(lambda n: uai([2] * n, []), limits.FILE_VARIABLES.most),
    "UAI: factors": around(uai_factors, limits.UAI_FACTORS.most),
    "UAI: variables of a factor": around(lambda n: uai([1] * n, [range(n)]), limits.ARITY.most),
    "UAI: values": around(lambda n: uai([n], [(0,)]).infer(), limits.GRAPH_VALUES.most),
    "UAI: entries": around(uai_entries, limits.GRAPH_ENTRIES.most),
    "BIF: variables": around(bif_variables, limits.FILE_VARIABLES.most),
    "BIF: parents": around(lambda n: bif_star([1] * (n - 1), 2), limits.ARITY.most),
    "BIF: states": around(lambda n: bif_star([1], n - 1), limits.BIF_STATES.most),
    "BIF: entries": around(bif_entries, limits.BIF_ENTRIES.most, 10_000),
    ".pomdp: states": around(pomdp_states, limits.POMDP_ROWS.most),
    ".pomdp: observations": around(pomdp_observations, limits.POMDP_ROWS.most),
    ".pomdp: entries, by wildcards": around(pomdp_wildcards, limits.POMDP_CELLS.most),
    ".pomdp: entries, a line each": around(pomdp_statements, limits.POMDP_CELLS.most),
    ".pomdp: bytes of a matrix": around(pomdp_matrix, limits.TEXT_BYTES.most, 200_000),
    "saved: bytes": around(lambda n: saved(100_000, n, rewards=n), 2_497, 5),
    "saved: memory, of edges": around(saved, 38_400_000, 100_000),
    "saved: memory, of weights": around(lambda n: saved(100_000, n, weights=n), 1_476, 5),
    "saved: memory, of a sensor": around(lambda n: saved(2_000, 10, outcomes=n), 10_600, 20),
    "saved: entries of a rule": around(saved_rule, limits.RULE_ENTRIES.most),
}
