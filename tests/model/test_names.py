"""One rule for names and positions, and whatever dfg returns means the same when handed back."""

import copy
import json
import pickle

import jax
import numpy as np
import pytest

import dfg
from dfg.model.names import Axis
from tests.problems import on_each_backend


@pytest.mark.parametrize(
    ("names", "value", "position"),
    [
        ([1, 2, 3], 1, 0),
        (["1", "2", "3"], np.int64(2), 1),
        ([1, 2, 3], 2.0, 1),
        ([1.0, 2.0], 1, 0),
        ([1, 2, 3], np.array([3]), 2),
        ([1, 0], True, 0),
        (["TRUE", "FALSE"], True, 0),
        ([None, True, False], np.False_, 2),
        (["low", "high"], 1, 1),
        ([0.5, 1.5], 1, 1),
        ([(0, 1), (1, 0)], np.array([1, 0]), 1),
        ([(1,), (0,)], [1], 0),
        (None, True, 1),
    ],
)
def test_a_value_is_a_name_unless_it_can_only_be_a_position(names, value, position):
    assert Axis("state", len(names or "ab"), names).find(value) == position


@pytest.mark.parametrize(
    ("names", "value"),
    [([1, 2, 3], 0), (["yes", "no"], True), (["a", "b"], 0.5), (["a", "b"], -1), (None, "1e999")],
)
def test_any_other_value_is_refused(names, value):
    with pytest.raises(dfg.InvalidInputError, match="There is no state"):
        Axis("state", len(names or "ab"), names).find(value)


def line(actions):
    return dfg.build_model(
        start=2,
        actions=actions,
        step=lambda x, u, _: min(max(x + int(u), 0), 4),
        success=lambda x, _: x == 0,
        max_steps=3,
    )


# JAX's precisions take turns, so both meet two actions, and only one compiles for three.
@on_each_backend("actions", [[1, -1], [-1, 1], [2, 1, -1], [1.0, -1.0]])
def test_actions_mean_the_same_when_handed_back(backend, actions):
    model = line(actions)
    start, left = np.outer(*model.start()), model.names.states.find(1)
    plan, batch = dfg.plan(model), dfg.plan(model, np.tile(start[:, 0], (2, 1)))
    assert plan.action == actions.index(-1)
    returned = [plan.action, plan.action.item(), batch.action[1], batch[0].action, *batch.action]
    returned += [dfg.Agent(model).step(), dfg.experiments.record(model)[0].action, -1]
    if backend.name == "numba":
        solution = dfg.solve(model)
        returned += [solution.action, solution.act(start), batch.action.tolist()[0]]
        returned += [copy.deepcopy(plan.action), pickle.loads(pickle.dumps(batch.action))[0]]
        assert json.dumps(plan.action) == str(actions.index(-1))
    if backend.name == "jax":
        returned = [action for action in returned if action is not returned[1]]  # a bare int
        returned += [jax.jit(lambda belief: dfg.plan(model, belief).action)(start[:, 0])]
    for action in returned:
        assert dfg.update_belief(model, start, action=action).state_belief[left] == 1
        agent = dfg.Agent(model)
        agent.observe(last_action=action)
        assert agent.state_belief[left] == 1
    assert dfg.update_belief(model, np.stack([start] * 2), action=batch.action).belief[1, left] == 1


def test_states_mean_the_same_when_handed_back():
    model = line([1, -1])
    frames = dfg.experiments.record(model)
    assert [model.names.states[frame.state] for frame in frames] == ["2", "1", "0"]
    for belief in frames[1].state, {frames[1].state: 1.0}, 1, "1":
        assert model.start(belief)[0].tolist() == frames[1].state_belief.tolist()
    assert model.names.states.find(dfg.experiments.play(model, 1).last_state[0]) == frames[2].state


def test_a_tuple_that_names_a_state_is_not_read_as_probabilities():
    names = dfg.Names(states=[(0, 1), (1, 0)])
    model = dfg.Model(next_state=[[[0]], [[1]]], goal=[1, 1], names=names)
    assert model.start((0, 1))[0].tolist() == [1, 0]
    assert model.start([0, 1])[0].tolist() == [0, 1]


def test_a_pomdp_takes_back_its_solutions_actions():
    swap = np.eye(2)[::-1]
    pomdp = dfg.Pomdp([np.eye(2), swap], None, [[0, 1], [1, 0]], start=[1, 0], actions=[1, 0])
    solution = dfg.solve(pomdp, horizon=1)
    assert solution.action_name == "0"
    assert pomdp.update(pomdp.start, solution.action, 1).tolist() == [0, 1]


def test_outcomes_keep_their_names_beside_missing():
    names = dfg.Names(outcomes=[["dark", "light"]])
    model = dfg.Model(next_state=[[[0]], [[1]]], observation=[np.eye(2)[:, :, None]], names=names)
    for missing, expected in (False, [0, 1]), (True, [0.5, 0.5]):
        update = dfg.update_belief(model, [[0.5], [0.5]], "light", missing=missing)
        assert update.state_belief.tolist() == expected
