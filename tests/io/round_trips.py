"""Factored models for the tests of files, and what it means for two to be the same."""

import itertools

import numpy as np

import dfg
from benchmarks import factored_worlds
from dfg.io import factored_file
from dfg.model.factored.tables import Table
from tests.factored_models import built
from tests.io.dense_pomdpx import chances

WORLDS = {"rocks": (7, 8), "plant": (30,), "lake": (8,), "hunt": (10, 3), "ring": (20,)}


def world(name, *sizes):
    return built(getattr(factored_worlds, name)(*sizes))


def workshop(**changes):
    """With every kind of part. tests/data/model-4.dfg holds it."""
    places = [(0, "a"), (1, (2.5, None)), "out"]

    def walk(state, action):
        ahead = places[min(places.index(state["place"]) + 1, 2)]
        return {ahead: 0.75, places[0]: 0.25} if action == ("go", 1) else state["place"]

    def heat(state, action, after):
        return {True: 0.5, False: 0.5} if after["place"] == places[1] else state["hot"]

    wear = dfg.Dirichlet([[[3, 1], [0, 2]], [[1, 0], [5, 1]]])
    stated = {
        "variables": {
            "place": dfg.Variable(places, start=places[0], step=walk, seen=True),
            "hot": dfg.Variable([False, True], step=heat),
            "wear": dfg.Variable(
                2,
                start=dfg.Categorical([[0.9, 0.1], [0.5, 0.5]], given=["hot"]),
                step=dfg.Categorical(wear, given=[lambda action: int(action == "mend"), "wear"]),
            ),
            7: dfg.Variable([None, -1.5]),
        },
        "actions": {("go", 1): 0.5, "mend": 0.25, 3: 0.25},
        "start": {(7, "hot"): {(None, True): 0.5, (-1.5, True): 0.125, (-1.5, False): 0.375}},
        "sensors": {
            "touch": lambda state, action: None if action == 3 else state["hot"],
            "rattle": dfg.Categorical(
                [[[0.5, 0.5], [1, 0], [0.75, 0.25]], [[0.5, 0.5], [0, 1], [0.25, 0.75]]],
                given=["wear", "action"],
            ),
            "label": dfg.lookup([1, 0], 7),
        },
        "outcomes": {"rattle": ["soft", "loud & <clear>"]},
        "rewards": [
            lambda state, action, after, shown: 2.0 * (after["place"] == "out") - (shown["label"]),
            dfg.lookup([[0, -1], [0.5, -3]], "wear", "next hot"),
        ],
        "preferences": {"rattle": [0.25, -0.5]},
        "allowed": lambda state, action: action != "mend" or state["place"] == places[0],
        "terminal": dfg.lookup([[0, 0], [0, 1]], "hot", "wear"),
        "success": lambda state: state["place"] == "out",
        "cautious_goal": [lambda state: 1 + state["hot"], dfg.lookup([1, 2, 4], "place")],
        "filter_only": ["label"],
        "max_steps": 3,
        "horizon": 2,
        "discount": 0.9,
    }
    return dfg.FactoredModel(**stated | changes)


def assert_same_names(found, model):
    """By their text, since True == 1 == 1.0."""
    assert repr((found.values, found.outcomes)) == repr((model.values, model.outcomes))
    assert repr(found.actions) == repr(model.actions)
    assert (found.scope.seen, found.discount) == (model.scope.seen, model.discount)


def assert_identical(found, model):
    assert_same_names(found, model)
    for name in ("max_steps", "horizon", "filter_only", "start_order"):
        assert getattr(found, name) == getattr(model, name)
    assert np.array_equal(found.action_prior, model.action_prior)
    np.testing.assert_equal(_unpacked(found.parts), _unpacked(model.parts))


def _unpacked(part):
    if isinstance(part, Table):
        return part.holds, part.numbers, part.parents, part.controls, part.sizes, part.blank
    return [*map(_unpacked, part)] if isinstance(part, tuple) else part


def assert_same_functions(found, model):
    """Exactly and everywhere, in whichever order the diagrams read."""
    assert_same_names(found, model)
    for group in ("starts", "steps", "sensors", "rewards"):
        for a, b in zip(*(getattr(m.compiled, group) for m in (found, model)), strict=True):
            waiting = [(i, j, {}) for i, j in {*zip(a.roots, b.roots, strict=True)}]
            while waiting:
                i, j, read = waiting.pop()
                i, j = a.reached(i, read), b.reached(j, read)
                if (slot := int(a.slot[i] if a.slot[i] >= 0 else b.slot[j])) >= 0:
                    values = range(len(model.scope.values_at(slot)))
                    waiting += [(i, j, read | {slot: x}) for x in values]
                else:
                    assert a.target[a.entries(i)].tolist() == b.target[b.entries(j)].tolist()
                    assert a.weight[a.entries(i)].tolist() == b.weight[b.entries(j)].tolist()


def exercise(model):
    """Follow every diagram, as the kernels would, and check it as a saved one is."""
    factored_file.restored(*factored_file.stored(model))
    assert len(model.compiled.wiring.size) == len(model.values)
    axes = [range(len(x)) for x in (*model.scope.values * 2, *model.scope.outcomes)]
    for at in itertools.islice(itertools.product(*axes), 0, 300, 37):
        chances(model.compiled, model.n_actions - 1, at)
