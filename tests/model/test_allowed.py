"""`allowed` in the builder, in `Rules` and in a `Pomdp`."""

import numpy as np
import pytest

import dfg
from tests.model.test_builder import corridor, walk


def flags_of(model):
    """With axes (x, u, θ)."""
    shape = model.n_states, model.n_actions, model.n_hypotheses
    return model.rules.permits(*np.indices(shape, sparse=True))


def no_retreat(x, action):
    return (x, action) != (3, "left")


def no_retreat_from_the_prize(x, action, prize):
    return (x, action, prize) != (3, "left", 4)


@pytest.mark.parametrize(
    ("rule", "prizes"), [(no_retreat, [0, 4]), (no_retreat_from_the_prize, [4])]
)
def test_the_builder_never_asks_about_a_forbidden_action(rule, prizes):
    asked = {"step": set(), "reward": set()}

    def step(x, action, prize):
        asked["step"].add((x, action, prize))
        return walk(x, action, prize)

    def reward(x, action, _, prize):
        asked["reward"].add((x, action, prize))
        return 1

    model, forbidden = corridor(allowed=rule, step=step, reward=reward), {*prizes}
    for calls in asked.values():
        assert {prize for *move, prize in calls if move == [3, "left"]} == {0, 4} - forbidden
    names = model.names
    found = [
        (names.states[x], names.actions[u], names.hypotheses[h])
        for x, u, h in np.argwhere(~flags_of(model))
    ]
    assert found == [("3", "left", str(prize)) for prize in prizes]


def test_what_only_a_forbidden_action_reaches_is_no_state():
    model = corridor(allowed=lambda x, action: (x, action) != (2, "left"))
    assert sorted(model.names.states) == ["2", "3", "4"]


def test_the_builder_does_not_ask_what_is_allowed_after_the_end():
    assert flags_of(corridor(allowed=lambda x, _: {1: True, 2: True, 3: True}[x])).all()


@pytest.mark.parametrize(
    ("rule", "message"), [(lambda x, action: None, "Is a return missing"), (True, "allowed")]
)
def test_a_bad_function_is_named(rule, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        corridor(allowed=rule)


def with_rule(allowed, **more):
    rules = dfg.Rules(allowed=allowed)
    return dfg.Model(next_state=np.zeros((3, 2, 4), int), goal=[1, 1, 1], rules=rules, **more)


def test_rules_take_a_table_or_a_function():
    table = np.random.default_rng(0).random((3, 2, 4)) > 0.5
    for rule in (table, 1.0 * table, lambda x, u, h: table[x, u, h]):
        assert np.array_equal(flags_of(with_rule(rule)), table)
    for rule in (table[:, :, 0], table[:, :, :1]):
        assert np.array_equal(flags_of(with_rule(rule)), table[:, :, [0] * 4])
    assert flags_of(with_rule(None)).all()


def test_open_actions_heed_the_rules_and_the_prior():
    model = with_rule([[1, 1], [0, 1], [1, 0]], action_prior=[1, 0])
    assert model.open_actions(np.arange(3), np.zeros(3, int)).tolist() == [[1, 0], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    "table",
    [
        *map(np.ones, [(), (3,), (2, 3), (3, 3), (3, 2, 2), (3, 2, 4, 1), (3, 0)]),
        [[np.nan] * 2] * 3,
    ],
    ids=lambda table: str(np.shape(table)),
)
def test_rules_refuse_a_bad_table(table):
    with pytest.raises(dfg.InvalidInputError, match=r"rules\.allowed"):
        with_rule(table)


def pomdp(allowed):
    """Action u leads to state u % 2."""
    transition = np.eye(2)[[[0, 0], [1, 1], [0, 0]]]
    return dfg.Pomdp(transition, np.ones((3, 2, 1)), np.zeros((3, 2)), allowed=allowed)


def test_a_pomdp_forbids_the_same_whatever_its_last_action():
    problem = pomdp([[1, 1], [0, 1], [1, 0]])
    assert flags_of(problem.to_model())[:, :, 0].tolist() == [[1, 0, 1], [1, 1, 0]] * 4
    plan = dfg.plan(problem, [[1, 0], [0, 1], [0.5, 0.5]], goal=[1, 1], horizon=2)
    assert (plan.action_probs > 0).tolist() == [[1, 0, 1], [1, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("shape", [(2, 3), (3,), (3, 2, 1)])
def test_a_pomdp_refuses_a_bad_shape(shape):
    with pytest.raises(dfg.InvalidInputError, match=r"allowed has shape .*\(action, state\)"):
        pomdp(np.ones(shape))
