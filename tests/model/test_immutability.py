"""A model cannot be changed, and shares nothing with its caller."""

import copy
import pickle

import numpy as np
import pytest
from scipy import sparse

import dfg


def given():
    return {
        "transition": np.eye(2)[:, None, None, :] * np.ones((2, 2, 2, 2)),
        "observation": np.full((1, 2, 2, 2), 0.5),
        "goal": np.array([1.0, 2.0]),
        "action_prior": np.array([0.5, 0.5]),
    }, {
        "state_belief": np.array([1.0, 0.0]),
        "theta_belief": np.array([0.5, 0.5]),
        "reward": np.ones((2, 2, 2)),
        "terminal": np.zeros((2, 2)),
    }


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple | list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(part)
    elif hasattr(value, "__dict__"):
        yield from arrays_in(
            {k: v for k, v in vars(value).items() if k not in ("_prepared", "_model")}
        )


def a_model():
    tables, rules = given()
    return dfg.Model(**tables, rules=dfg.Rules(**rules, horizon=1)), (tables, rules)


def a_pomdp():
    tables = sparse.csr_array(np.eye(2)), np.ones((1, 2, 1)), np.ones((1, 2)), np.array([1.0, 0])
    return dfg.Pomdp(*tables[:3], start=tables[3]), tables


@pytest.mark.parametrize("make", [a_model, a_pomdp])
@pytest.mark.parametrize(
    "copied", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_every_array_is_private_and_locked(make, copied):
    made, inputs = make()
    dfg.solve(made, horizon=1)
    own = [*arrays_in(copied(made))]
    assert len(own) > 5
    assert not any(array.flags.writeable for array in own)
    for array in arrays_in(inputs):
        assert array.flags.writeable
        assert not any(np.shares_memory(array, other) for other in own)


def test_a_change_is_refused_and_plans_stay_right(backend):
    model, _ = a_model()
    assert dfg.plan(model).action == 1
    with pytest.raises(ValueError, match="read-only"):
        model.action_prior[:] = [1, 0]
    for owner, name in (model, "action_prior"), (model.dynamics, "edges"), (a_pomdp()[0], "start"):
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(owner, name, None)
    assert dfg.plan(model).action == 1


def test_a_dirichlet_keeps_its_own_counts():
    counts = np.ones(2)
    belief = dfg.Dirichlet(counts)
    counts[0] = 5
    assert belief.counts.tolist() == [1, 1]
