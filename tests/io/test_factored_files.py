"""Version 4 of a saved model: factored ones."""

import json
import random
from enum import IntEnum

import numpy as np
import pytest

import dfg
from dfg.model.factored.diagram import DiagramBuilder
from tests.io.round_trips import WORLDS, assert_identical, exercise, workshop, world
from tests.model.test_builder import corridor
from tests.problems import DATA


@pytest.fixture
def reopened(tmp_path):
    def reopened(model):
        dfg.io.save_model(model, tmp_path / "m.dfg")
        return dfg.io.load_model(tmp_path / "m.dfg")

    return reopened


def members(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def loaded(path, header, arrays):
    np.savez(path, **arrays, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    return dfg.io.load_model(path)


def test_version_4_opens():
    assert members(DATA / "model-4.dfg")[0]["version"] == 4
    assert_identical(dfg.io.load_model(DATA / "model-4.dfg"), workshop())


def test_only_a_factored_model_needs_version_4(reopened, tmp_path):
    for model, version in ((corridor(), 3), (workshop(), 4)):
        assert isinstance(reopened(model), type(model))
        assert members(tmp_path / "m.dfg")[0]["version"] == version


@pytest.mark.parametrize("name", WORLDS)
def test_the_worlds_come_back(name, reopened):
    assert_identical(reopened(model := world(name, *WORLDS[name])), model)


def test_tables_stay_tables(reopened):
    changes = {
        "step": {"wear": dfg.Dirichlet(np.arange(1, 9).reshape(2, 2, 2))},
        "sensors": {"rattle": np.full((2, 3, 2), 0.5), "touch": dfg.Categorical([0.25, 0.75])},
        "start": {"wear": np.eye(2)},
        "preferences": {"touch": {True: 1}},
    }
    changed = workshop().with_tables(**changes)
    assert_identical(reopened(workshop()).with_tables(**changes), changed)
    assert_identical(reopened(changed), changed)


def test_a_variable_may_be_called_action(reopened):
    step = dfg.Categorical(np.full((3, 2, 2), 0.5), given=[lambda action: action, "action"])
    model = dfg.FactoredModel(variables={"action": dfg.Variable(2, step=step)}, actions=[0, 1])
    assert_identical(reopened(model), model)


def test_other_values_come_back_as_their_names(reopened):
    colour = IntEnum("Colour", "RED BLUE")
    values = [colour.RED, (colour.BLUE, np.int64(4)), frozenset("ba"), np.inf, np.False_, 10**30]
    model = dfg.FactoredModel(variables={colour.BLUE: dfg.Variable(values)}, actions=[None, ()])
    copy = reopened(model)
    assert repr({**copy.values}) == repr(
        {"BLUE": ("RED", ("BLUE", 4), "{a, b}", np.inf, False, 10**30)}
    )
    assert copy.actions == (None, ())


def _with(diagram, **changes):
    """With the (place, value) given for each field."""
    fields = {name: getattr(diagram, name).copy() for name in changes}
    for name, (place, value) in changes.items():
        fields[name][place] = value
    return diagram._replace(**fields)


@pytest.mark.parametrize(
    ("part", "changes", "fault"),
    [
        ("step", {"roots": (0, 9)}, "root that is not a node"),
        ("step", {"roots": (0, -1)}, "root that is not a node"),
        ("step", {"slot": (2, 1)}, "one child for each value"),
        ("step", {"slot": (2, -2)}, "slot that it cannot read"),
        ("step", {"target": (3, 2)}, "after its children"),
        ("step", {"target": (3, -1)}, "negative target"),
        ("step", {"target": (1, 2)}, "out of range"),
        ("step", {"target": (1, 0)}, "do not ascend"),
        ("step", {"weight": (0, 0.6)}, "does not sum to 1"),
        ("step", {"weight": (0, np.nan)}, "weight that it cannot have"),
        ("step", {"weight": (slice(2), [1.5, -0.5])}, "not positive"),
        ("step", {"slot": (4, 0), "start": (5, 10)}, "twice on one path"),
        ("step", {"start": (1, 0)}, "without entries"),
        ("sensor", {"slot": (2, 2)}, "slot that it cannot read"),
        ("terminal", {}, "not one value"),
        ("goal", {}, "out of range"),
    ],
)
def test_a_bad_diagram_is_refused(part, changes, fault, reopened):
    builder = DiagramBuilder()
    either, one = builder.leaf([(0, 0.5), (1, 0.5)]), builder.certain(1)
    middle = builder.branch(1, [builder.branch(0, [either, one]), one, one])
    bad = _with(builder.finished([builder.branch(3, [middle, one, one])]), **changes)
    bad = bad._replace(target=bad.target[: bad.start[-1]], weight=bad.weight[: bad.start[-1]])
    model = dfg.FactoredModel(
        variables={
            "a": dfg.Variable(2, step=bad if part == "step" else None),
            "b": dfg.Variable(3, seen=True),
        },
        actions=["wait"],
        sensors={"s": bad._replace(roots=bad.roots.repeat(2))} if part == "sensor" else {},
        outcomes={"s": 2} if part == "sensor" else {},
        terminal=_with(bad, slot=(4, 1), target=(8, 1)) if part == "terminal" else None,
        goal=[_with(bad, slot=(4, 1))] if part == "goal" else None,
    )
    with pytest.raises(dfg.FileFormatError, match=fault):
        reopened(model)


def test_a_model_too_large_to_load_is_refused(reopened, set_limit):
    set_limit("LOADING_BYTES", 1000)
    for attempt in (lambda: reopened(workshop()), lambda: dfg.io.load_model(DATA / "model-4.dfg")):
        with pytest.raises(dfg.TooLargeError, match="bytes of memory"):
            attempt()


def damaged(rng):
    header, arrays = members(DATA / "model-4.dfg")
    name, kind = rng.choice([*arrays]), rng.random()
    if kind < 0.4:
        odd = [np.nan, np.inf, 0.5, 1e308] if arrays[name].dtype.kind == "f" else [2**31 - 1]
        arrays[name][rng.randrange(len(arrays[name]))] = rng.choice([-2, -1, 0, 1, 2, 3, 5, *odd])
    elif kind < 0.5:
        own = arrays[name]
        arrays[name] = rng.choice([own[1:], own[None], own[0], own.astype("f4"), np.r_[own, own]])
    else:
        holder, key = header, rng.choice([*header])
        while isinstance(inner := holder[key], list | dict) and inner and rng.random() < 0.8:
            holder, key = (
                inner,
                rng.choice([*inner] if isinstance(inner, dict) else range(len(inner))),
            )
        odd = [None, True, -1, 0, 1, 2, 9, 10**12, 1.5, "", "hot", "counts", "flags", [], [0], {}]
        holder[key] = rng.choice(odd)
    return header, arrays


def test_a_damaged_file_is_refused_or_sound(tmp_path):
    rng, n_refused = random.Random(0), 0
    for _ in range(100):
        try:
            model = loaded(tmp_path / "m.npz", *damaged(rng))
        except dfg.FileFormatError:
            n_refused += 1
        else:
            exercise(model)
    assert n_refused > 50
