"""What version 3 of a saved model adds: `allowed`, and whether its goal was derived."""

import json
import pickle

import numpy as np
import pytest

import dfg
from tests.model.test_allowed import flags_of, no_retreat, no_retreat_from_the_prize, pomdp
from tests.model.test_builder import assert_same, corridor
from tests.problems import DATA


def reopened(model, path, version=3, **changes):
    """Through a file of that version."""
    dfg.io.save_model(model, path)
    with np.load(path) as archive:
        arrays = dict(archive) | changes
    header = json.loads(arrays["header"].tobytes()) | {"version": version}
    if version < 3:
        del header["goal_is_derived"]
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays | {"header": np.array(json.dumps(header).encode())})
    return dfg.io.load_model(path)


@pytest.mark.parametrize("rule", [no_retreat, no_retreat_from_the_prize])
def test_allowed_is_kept(rule, tmp_path):
    model = corridor(allowed=rule)
    for copy in (reopened(model, tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(flags_of(copy), flags_of(model))
        assert_same(copy, model)


def test_a_pomdp_keeps_allowed_and_a_model_without_it_gains_none(tmp_path):
    problem = pomdp([[1, 1], [0, 1], [1, 0]])
    assert np.array_equal(flags_of(reopened(problem, tmp_path / "m")), flags_of(problem.to_model()))
    assert reopened(corridor(), tmp_path / "m").rules.allowed is None


@pytest.mark.parametrize("shape", [(5, 2, 1), (4, 3, 1), (5, 3, 3), (5,)])
def test_a_bad_table_of_allowed_is_refused(shape, tmp_path):
    with pytest.raises(dfg.FileFormatError, match="allowed"):
        reopened(corridor(), tmp_path / "m", allowed=np.ones(shape, bool))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_goal_stays_derived_or_stated(version, tmp_path):
    def is_derived(**changes):
        return reopened(corridor(**changes), tmp_path / "m", version).goal.is_derived

    assert is_derived()
    assert not is_derived(terminal_goal=lambda x, prize: 0.1 + (x == prize))
    assert not is_derived(success=None, terminal_goal=lambda x, prize: x == prize)
    # An older file cannot tell a stated goal that equals the table of success from a derived one.
    assert is_derived(terminal_goal=lambda x, prize: x == prize) == (version < 3)


def test_the_stored_files_of_older_versions():
    assert dfg.io.load_model(DATA / "model-1.dfg").goal.is_derived
    assert not dfg.io.load_model(DATA / "model-2.dfg").goal.is_derived


def test_version_3_opens():
    stored, model = (
        dfg.io.load_model(DATA / "model-3.dfg"),
        corridor(allowed=no_retreat_from_the_prize),
    )
    assert_same(stored, model)
    assert stored.goal.is_derived
    assert np.array_equal(flags_of(stored), flags_of(model))
    assert dfg.plan(stored, "3").action_probs[0] == 0
