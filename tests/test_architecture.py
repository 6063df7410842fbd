"""The tree, the manual and import-linter show the same design."""

import ast
import re
import tomllib
from collections import Counter

import numpy as np

import dfg
from dfg.core import limits
from tests.problems import DATA, ROOT

PACKAGE = ROOT / "src/dfg"


def rows(page):
    """The cells of the first table of a page of the manual."""
    table = re.search(r"(^\|.*\n)+", (ROOT / "docs" / page).read_text("utf-8"), re.M)[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def test_seven_layers_hold_everything():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    linted = [
        line.split(" : ") for line in settings["tool"]["importlinter"]["contracts"][0]["layers"]
    ]
    assert [re.findall(r"`(\w+)`", row[1]) for row in rows("architecture.md")] == linted
    assert len(linted) == 7
    present = {path.stem for path in PACKAGE.iterdir()} - {"py", "__pycache__"}
    assert present == {"__init__", "__main__"}.union(*linted)
    assert len([*PACKAGE.glob("*.py")]) <= 5


def test_the_backends_have_the_same_files():
    def files(name):
        paths = (path.relative_to(PACKAGE / name) for path in (PACKAGE / name).rglob("*.py"))
        return {path.as_posix() for path in paths if path.parts[0] != "support"}

    assert files("reference") == files("numba") == files("jax") | {"lookahead.py", "marginal.py"}


def test_no_two_classes_share_a_name():
    nodes = (node for path in PACKAGE.rglob("*.py") for node in ast.parse(path.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_manual_lists_every_limit():
    listed, where = [], ""
    for place, what, most in rows("limits.md"):
        where = place or where
        listed.append((where, what, int(most.replace(",", ""))))
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert listed == [(limit.where, limit.what.rstrip(","), limit.most) for limit in stated]


def test_every_result_says_how_it_ended():
    model, graph = dfg.envs.FrozenLake().model, dfg.io.read_graph(DATA / "lawn.bif")
    start = model.start()
    results = [
        dfg.plan(model),
        dfg.trace(model, iterations=2),
        dfg.update_belief(model, start[0][:, None] * start[1], action=0),
        dfg.solve(dfg.io.read_pomdp(DATA / "tiger.pomdp"), horizon=2),
        graph.infer(),
        graph.most_probable(),
        dfg.smooth([1], [[1]], [[0]]),
        dfg.infer_policy(**dfg.envs.tmaze.tables()),
    ]
    assert len(set(map(type, results))) == 8
    for result in results:
        assert np.all(result.ok)
        assert np.array_equal(result.converged, result.status == dfg.Status.OK)
