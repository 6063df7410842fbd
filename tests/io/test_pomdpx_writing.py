"""Writing POMDPX: the tables state the same problem, and dfg reads back the same model."""

import math
import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import dfg
from dfg.io import factored_file
from tests.factored_models import built, random_world
from tests.io.dense_pomdpx import Dense, chances, row
from tests.io.round_trips import WORLDS, assert_identical, workshop, world
from tests.model.test_allowed import pomdp
from tests.model.test_builder import corridor
from tests.problems import DATA


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.pomdpx"


def written(model, path):
    dfg.io.write_pomdpx(model, path)
    return path.read_text("utf-8")


def tables_alone(model, path):
    text = re.sub("<Description>.*</Description>", "", written(model, path), flags=re.S)
    path.write_text(text, "utf-8")
    return dfg.io.read_pomdpx(path)


def value(model, **options):
    solution = dfg.solve(model, tolerance=1e-9, **options)
    assert solution.converged
    return solution.value


@pytest.mark.parametrize("name", WORLDS)
def test_the_worlds_come_back(name, path):
    text = written(model := world(name, *WORLDS[name]), path)
    assert_identical(dfg.io.read_pomdpx(path), model)
    assert len(text) < 1_000_000
    assert text.count("<ActionVar") == 1
    assert "uniform" not in text
    assert tables_alone(model, path).n_actions == model.n_actions


def test_every_kind_of_part_comes_back(tmp_path):
    dfg.io.write_pomdpx(workshop(), tmp_path / "x.pomdpx.gz")
    assert (tmp_path / "x.pomdpx.gz").read_bytes().startswith(b"\x1f\x8b")
    assert_identical(dfg.io.read_pomdpx(tmp_path / "x.pomdpx.gz"), workshop())


@pytest.mark.parametrize(
    "make",
    [
        lambda: workshop(terminal=None),
        lambda: workshop(max_steps=2, actions={("go", 1): 0, "mend": 0.5, 3: 0.5}),
        lambda: world("rocks", 2, 2),
        lambda: world("lake", 2),
        lambda: world("hunt", 2, 2),
        lambda: world("plant", 2),
        lambda: world("ring", 2),
    ],
)
def test_the_tables_alone_have_the_same_value(make, path):
    model = make()
    expected = value(model, horizon=model.max_steps or 4)
    assert value(tables_alone(model, path), horizon=4) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(8))
def test_random_worlds_come_back_and_keep_their_value(seed, path):
    written(model := built(random_world(seed, n_variables=3, n_static=seed % 2)), path)
    assert_identical(dfg.io.read_pomdpx(path), model)
    expected = value(model, horizon=2)
    assert value(tables_alone(model, path), horizon=2) == pytest.approx(expected, abs=1e-7)


def random_model(rng):
    """From tables with few distinct rows, so that the writer finds much in common."""
    sizes = dict(zip("abc", rng.integers(2, 5, 3).tolist(), strict=True)) | {"action": 3}

    def lookup(choices, names="abc", *more):
        given = rng.permutation([*names, *more]).tolist()[: rng.integers(1, 4)]
        return dfg.lookup(
            rng.choice(choices, [sizes[name[-1:]] if name != "action" else 3 for name in given]),
            *given,
        )

    def step(name):
        other = rng.choice([x for x in "abc" if x != name]).item()
        table = np.broadcast_to(np.arange(sizes[name]), (3, sizes[other], sizes[name]))
        table = np.where(rng.random(table.shape) < 0.3, 0, table)
        return dfg.lookup(table, "action", other, name)

    return dfg.FactoredModel(
        variables={name: dfg.Variable(sizes[name], step=step(name)) for name in "abc"},
        actions=range(3),
        rewards=[lookup([0, 1, 1, 2], "abc", "action", "next a")],
        terminal=lookup([0, 1]),
        success=lookup([0, 0, 1]),
    )


def test_an_ending_is_absorbing_and_pays_nothing(path):
    for seed in range(10):
        model, rng = random_model(np.random.default_rng(seed)), random.Random(seed)
        compiled = model.compiled
        dense = Dense(written(model, path))
        for _ in range(80):
            u, old = rng.randrange(3), [*map(rng.randrange, compiled.sizes)]
            has_ended = any(
                1 in row(flag, 0, old) for flag in (compiled.terminal, compiled.success)
            )
            new = old if has_ended else [min(row(step, u, old)) for step in compiled.steps]
            where = dense.actions()[u] | dict(zip(dense.by_slot(3), old + new, strict=True))
            assert math.prod(dense.each("Sta", where)) == 1
            paid = 0 if has_ended else chances(compiled, u, old + new)[-1]
            assert sum(dense.each("Rew", where)) == paid


def test_any_text_makes_a_name(path):
    values = ["a b", "a_b", "*", "-", "", "null", "<&\"'>]]>", "\0\n\ud800", "é"]
    model = dfg.FactoredModel(
        variables={name: dfg.Variable(values, start="*") for name in values},
        actions=values,
        sensors={"a_b_0": lambda state, action: action and state["-"], "action": lambda *_: None},
        rewards=lambda state, action: float(state["<&\"'>]]>"] == action),
    )
    words = ElementTree.fromstring(written(model, path)).findtext("*/StateVar/ValueEnum").split()
    assert len({*words} - {"*", "-", "null"}) == len(values)
    assert_identical(dfg.io.read_pomdpx(path), model)
    assert len(tables_alone(model, path).values) == len(values)


def test_edited_tables_win_with_a_warning(path):
    text = written(workshop(), path)
    path.write_text(text.replace("\n", "\r\n  ").replace("<Variable>", "<!-- x --><Variable>"))
    assert_identical(dfg.io.read_pomdpx(path), workshop())
    for old, new in [
        (">0.9<", ">0.8<"),
        (">-3<", ">-4<"),
        ('7_1" fullyObs="false', '7_1" fullyObs="true'),
        ("UEsD", "UEsE"),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.warns(UserWarning, match="edited after dfg wrote it"):
            assert dfg.io.read_pomdpx(path).max_steps is None


def test_a_newer_saved_model_leaves_the_tables(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(factored_file, "VERSION", 99)
        written(workshop(), path)
    with pytest.warns(UserWarning, match="Install a newer dfg"):
        assert "time" in dfg.io.read_pomdpx(path).values


def test_a_goal_alone_is_kept_with_a_warning(path):
    model = workshop(rewards=None, preferences=None, success=None)
    with pytest.warns(UserWarning, match="no cautious_goal"):
        written(model, path)
    assert_identical(dfg.io.read_pomdpx(path), model)


def test_a_pomdp_is_written_with_one_variable(path):
    seen = dfg.Pomdp([np.eye(2), np.eye(2)[::-1]], None, [[1, 0], [0, 2]], discount=0.5)
    for problem in (dfg.io.read_pomdp(DATA / "tiger.pomdp"), pomdp([[1, 1], [0, 1], [1, 0]]), seen):
        written(problem, path)
        expected = dfg.solve(problem, horizon=3).value
        assert value(dfg.io.read_pomdpx(path), horizon=3) == pytest.approx(expected)


def test_a_refusal_leaves_the_old_file(path, set_limit):
    path.write_text("old")
    with pytest.raises(dfg.InvalidInputError, match="save_model takes any model"):
        written(corridor(), path)
    with pytest.raises(dfg.TooLargeError, match="counting to max_steps"):
        written(workshop(max_steps=10**9), path)
    set_limit("POMDPX_ELEMENTS", 30)
    with pytest.raises(dfg.TooLargeError, match=r"the table of .* elements"):
        written(workshop(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
