import pickle
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dfg
from dfg import Categorical, FactoredModel, Variable, lookup
from tests.factored_models import Enumerated, built, chances, random_world


@pytest.mark.parametrize("seed", range(25))
def test_the_flat_form_is_what_the_functions_say(seed):
    world = random_world(seed, n_variables=3, n_static=seed % 2)
    model, oracle = built(world), Enumerated(world)
    flat, compiled = model.flatten(), model.compiled
    positions = np.array([[*state.values()] for state in oracle.states])
    x, theta, going = compiled.x.of(positions), compiled.theta.of(positions), oracle.goes_on()
    n_copies = flat.n_states // model.n_states
    transition = flat.dense_transition().reshape(
        n_copies, model.n_states, flat.n_states, -1, flat.n_actions
    )
    sights, rules = flat.dense_observation(), flat.rules
    np.testing.assert_allclose(rules.state_belief[x] * rules.theta_belief[theta], oracle.start())
    assert rules.ends(x, theta).tolist() == (~going).tolist()
    for u, action in enumerate(world["actions"]):
        (copy,) = np.flatnonzero(transition[..., u].any(axis=(1, 2, 3)))
        expected = np.where(going[:, None], oracle.moves(action), np.eye(len(x)))
        found = transition[copy, x, x[:, None], theta[:, None], u] * (theta == theta[:, None])
        np.testing.assert_allclose(found, expected, atol=1e-12)
        arrived = x + copy * model.n_states
        for name, outcomes in model.outcomes.items():
            for y, outcome in enumerate(outcomes):
                found = sights[flat.names.sensors.find(name), y, arrived, theta]
                np.testing.assert_allclose(found, oracle.fits({name: outcome}, action))
        allowed = [world["allowed"](state, action) for state in oracle.states]
        assert rules.permits(x, u, theta).tolist() == (allowed | ~going).tolist()
        i, j = np.nonzero(expected * going[:, None])
        now, later = world["rewards"]
        pairs = [(oracle.states[a], oracle.states[b]) for a, b in zip(i, j, strict=True)]
        paid = [now(s, action) + later(s, action, after) for s, after in pairs]
        np.testing.assert_allclose(rules.pays(x[i], 0 * i + u, arrived[j], theta[i]), paid)


def tiger(**changes):
    def listen(state, action):
        return {state["tiger"]: 0.85, 1 - state["tiger"]: 0.15} if action == "listen" else None

    def pay(state, action):
        return -1 if action == "listen" else -100 if action == state["tiger"] else 10

    step = lambda s, a: s["tiger"] if a == "listen" else {0: 0.5, 1: 0.5}  # noqa: E731
    parts = {
        "variables": {"tiger": Variable(2, step=step)},
        "actions": ["listen", 0, 1],
        "sensors": {"roar": listen},
        "rewards": [pay],
        "discount": 0.95,
    }
    return FactoredModel(**parts | changes)


def tiger_from_tables():
    moves, hears = np.full((2, 3, 2), 0.5), np.full((3, 2, 2), 0.5)
    moves[:, 0], hears[0] = np.eye(2), [[0.85, 0.15], [0.15, 0.85]]
    return tiger(
        variables={"tiger": Variable(2, step=Categorical(moves, given=["tiger", "action"]))},
        sensors={"roar": Categorical(hears, given=["action", "tiger"])},
        rewards=lookup([[-1, -100, 10], [-1, 10, -100]], "tiger", "action"),
    )


@pytest.mark.parametrize("make", [tiger, tiger_from_tables])
def test_the_tiger_has_its_published_value(make):
    model = make()
    assert model.outcomes["roar"] == (0, 1, None)
    assert dfg.solve(model).value == pytest.approx(19.3714, abs=1e-3)
    assert dfg.solve(model.flatten()).value == pytest.approx(19.3714, abs=1e-3)
    agent = dfg.Agent(model)
    assert [agent.step({"roar": shown}) for shown in (None, 0, 0)] == [0, 0, 2]
    assert agent.action_name == "1"
    assert agent.solution.act(agent.belief) == 2


def test_with_tables_calls_no_function_and_leaves_the_model_alone():
    calls = []
    base = tiger_from_tables()
    model = tiger(
        sensors={"roar": Categorical(np.eye(2), given=["tiger"])},
        rewards=lambda s, a: len(calls.append(a) or ()),
    )
    n_calls, sure = len(calls), np.array([[0.9, 0.1], [0.2, 0.8]])
    for given in (sure, dfg.Dirichlet(10 * sure), Categorical(sure, given=["tiger"])):
        changed = model.with_tables(sensors={"roar": given}, start={"tiger": [0.25, 0.75]})
        (agent := dfg.Agent(changed)).observe({"roar": 0})
        assert agent.marginals["tiger"] == pytest.approx([0.6, 0.4])
    assert len(calls) == n_calls
    assert model.flatten().dense_observation()[0, :, :, 0].tolist() == np.eye(2).tolist()
    still = base.with_tables(step={"tiger": np.eye(2)[:, None].repeat(3, 1)})
    assert (base.n_hypotheses, still.n_hypotheses) == (1, 2)
    with pytest.raises(dfg.InvalidInputError, match="step of tiger is not a table"):
        model.with_tables(step={"tiger": sure})
    with pytest.raises(dfg.InvalidInputError, match=r"Sensor roar has shape \(3, 3\)"):
        model.with_tables(sensors={"roar": np.eye(3)})


def test_a_table_may_be_traced():
    def evidence(sure):
        sensor = jnp.array([[sure, 1 - sure], [0.5, 0.5]])
        model = tiger(sensors={"roar": Categorical(sensor, given=["tiger"])})
        return dfg.update_belief(
            model, jnp.array([[0.25], [0.75]]), {"roar": 0}, "listen"
        ).log_evidence

    with dfg.use_backend("jax"):
        assert jax.jit(jax.grad(evidence))(0.9) == pytest.approx(0.25 / 0.6, rel=1e-5)


def test_traced_tables_filter_as_plain_ones_do(jax64):
    rng = np.random.default_rng(0)
    shapes = {
        "step": ((2, 3, 2, 3), ["key", "at", "action"]),
        "sensor": ((2, 3, 2, 4), ["action", "at", "key"]),
    }
    tables = {
        name: rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for name, (shape, _) in shapes.items()
    }
    model = FactoredModel(
        variables={
            "key": Variable(2),
            "at": Variable(3, step=Categorical(tables["step"][::-1], given=shapes["step"][1])),
        },
        actions=[0, 1],
        sensors={
            "s": Categorical(tables["sensor"][::-1], given=shapes["sensor"][1]),
            "t": lambda s, a: s["at"] > 0,
        },
        terminal=lambda state: state["at"] == state["key"],
    )

    def update(step, sensor):
        changed = model.with_tables(step={"at": step}, sensors={"s": dfg.Dirichlet(3 * sensor)})
        return dfg.update_belief(changed, np.full((3, 2), 1 / 6), [2, True], 1)

    for ours, theirs in zip(jax.jit(update)(**tables), update(**tables), strict=True):
        jax64.close(ours, theirs)


def test_preferences_and_rewards_on_outcomes_add_to_success():
    variables = {"at": Variable(2, start=0, step=lambda s, a: 1)}
    sensors = {"bell": lambda s, a: {"ring": 0.25, None: 0.75}}
    make = partial(
        FactoredModel, variables=variables, actions=[0], sensors=sensors, success=lambda s: s["at"]
    )
    by_function = [
        lambda s, a, after, shown: 8 * (shown["bell"] == "ring"),
        lambda s, a, n: n["at"],
    ]
    by_table = [lookup([8, 0], "bell"), lookup([0, 1], "next at")]
    for model in (
        make(preferences={"bell": {"ring": 8}}),
        make(rewards=by_function),
        make(rewards=by_table),
    ):
        assert dfg.solve(model).value == pytest.approx(3)
        assert {*dfg.experiments.play(model, 30).reward} == {1, 9}


def test_a_function_is_not_asked_for_what_cannot_happen():
    def sell(state, action):
        return state["stock"] - (action == "sell")

    model = FactoredModel(
        variables={
            "stock": Variable(3, start=2, step=sell, seen=True),
            "day": Variable(5, start=0, step=lambda s, a: s["day"] + 1),
        },
        actions=["keep", "sell"],
        allowed=lambda state, action: action == "keep" or state["stock"] > 0,
        terminal=lambda state: state["day"] == 4,
        rewards=lambda s, a, after, price={0: 0, 1: 5}: price[s["stock"] - after["stock"]],
    )
    assert dfg.solve(model).value == pytest.approx(10)


def test_a_state_is_a_read_only_mapping():
    def reads(state, action):
        assert "a" in state and "c" not in state and state.get("c", 3) == 3  # noqa: PT018
        assert [*state] == ["a", "b"] and len(state) == 2  # noqa: PT018
        assert state == dict(state) == {**state} == dict(state.items())
        return sum(state.values())

    variables = {"a": Variable(2), "b": Variable(3)}
    model = FactoredModel(variables=variables, actions=[0], sensors={"sum": reads})
    assert model.flatten().dense_observation()[0, :, 0].argmax(axis=0).tolist() == [
        0,
        1,
        2,
        1,
        2,
        3,
    ]


def assign(state, action):
    state["tiger"] = 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"rewards": [lambda s, a: 0, lambda s, a: 1 / (s["tiger"] - (a == 1))]},
            r"rewards\[1\], for the action 'listen', having read tiger = 0, raised ZeroDivision",
        ),
        ({"rewards": [assign]}, r"rewards\[0\] \(assign\).*read-only"),
        ({"rewards": [lambda s, a: s["lion"]]}, "KeyError: 'lion'. The variables are 'tiger'"),
        ({"rewards": [lambda s, a: float("nan")]}, "returned nan.* finite"),
        ({"rewards": [lambda s, a, b, c, d: 0]}, "requires 5 arguments"),
        ({"rewards": [Categorical([1.0])]}, "dfg.lookup"),
        ({"rewards": [lookup([1, 2, 3], "tiger")]}, r"shape \(3,\), but needs shape \(2,\).*tiger"),
        ({"rewards": [lookup([1, 2], "lion")]}, "given 'lion', which it cannot read"),
        ({"sensors": {"roar": lambda s, a: a[0]}}, "Sensor roar, for the action 0"),
        ({"actions": ["l"], "sensors": {"roar": lambda s, a: a[0]}}, "before the first action"),
        ({"sensors": {"roar": lambda s, a: {0: 0.5}}}, "sums to 0.5"),
        ({"sensors": {"roar": 3}}, "must be a function"),
        ({"preferences": {"roar": {"loud": 1}}}, "no outcome of sensor roar 'loud'"),
        ({"preferences": {"purr": [1]}}, "In preferences: There is no sensor 'purr'"),
        ({"allowed": lambda s, a: None}, "Is a return missing"),
        ({"terminal": lambda s: {True: 0.5, False: 0.5}}, "true or false"),
        (
            {"variables": {"tiger": Variable(2, step=lambda s, a: s["tiger"] + 1)}},
            "tiger = 1, returned 2. There is no value",
        ),
        (
            {"variables": {"tiger": Variable(2, step=lambda s, a, n: n["tiger"])}},
            "reads next tiger",
        ),
        ({"variables": {"tiger": Variable(2, start=3)}}, "start of tiger is 3"),
        ({"variables": {"tiger": Variable(2, start=lambda s: s["tiger"])}}, "circle"),
        ({"variables": {"tiger": Variable([0, 0])}}, "listed twice"),
        ({"variables": {"tiger": Variable([[0], [1]])}}, "hashable"),
        ({"variables": {"tiger": Variable({0, 1})}}, "fixed order"),
        ({"variables": {"tiger": Variable(10**12)}}, "pass the limit"),
        ({"variables": {"tiger": [0, 1]}}, "must be a dfg.Variable"),
        ({"variables": {"tiger": Variable(2), "roar": Variable(2, seen=True)}}, "both called"),
        (
            {"variables": {"tiger": Variable(2, start=0)}, "start": {("tiger",): [1, 0]}},
            "two starts",
        ),
        ({"goal": abs, "terminal_goal": abs}, "one goal"),
    ],
)
def test_errors_name_their_cause(changes, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        tiger(**changes)


def test_a_function_that_reads_too_much_is_refused_but_one_that_stops_early_is_not():
    make = partial(FactoredModel, variables={i: Variable(2) for i in range(40)}, actions=[0])
    assert len(make(terminal=lambda state: all(state.values())).compiled.terminal.slot) == 42
    with pytest.raises(dfg.TooLargeError, match=r"rewards\[0\].*40 variables at once.*Split it"):
        make(rewards=lambda state, action: sum(state.values()))


def test_what_is_too_large_to_list_is_refused_with_its_size():
    drifts = {i: Variable(4, step=lambda s, a: dict.fromkeys(range(4), 0.25)) for i in range(10)}
    with pytest.raises(dfg.TooLargeError, match="The moves"):
        FactoredModel(variables=drifts, actions=[0]).flatten()
    model = FactoredModel(
        variables={i: Variable(2) for i in range(62)}, actions=[0], success=lambda s: s[0]
    )
    with pytest.raises(dfg.TooLargeError, match="4,611,686,018,427,387,904"):
        dfg.Agent(model, method="loopy-bp", horizon=3)
    with pytest.raises(dfg.TooLargeError, match="marginals"):
        _ = dfg.Agent(model).belief


def test_none_may_be_a_value_and_a_start():
    model = FactoredModel(variables={"held": Variable(["key", None], start=None)}, actions=[0])
    assert dfg.Agent(model).marginals["held"].tolist() == [0, 1]


def test_a_model_is_frozen_and_goes_to_other_processes_without_its_functions():
    model = tiger()
    model.flatten()
    with pytest.raises(AttributeError, match="cannot be changed"):
        model.discount = 0.5
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.dense_transition(), model.dense_transition())
    assert repr(copy) == "<FactoredModel: 1 variables, 3 actions, 1 sensors, 2 joint values>"


@pytest.mark.parametrize("goal", [None, "goal", "terminal_goal"])
def test_playing_scores_what_solving_promises(goal):
    world = random_world(11, n_variables=3, restricts=False, goal=goal) | {"max_steps": 4}
    world[goal or "rewards"] = world[goal or "rewards"][: 1 if goal else 2]
    model = built(world)
    solution = dfg.solve(model)
    rewards = dfg.experiments.play(model, 2000, solution=solution).reward
    assert abs(rewards.mean() - solution.value) <= 4 * rewards.std() / 2000**0.5 + 1e-9
    frames = dfg.experiments.record(model, 3, solution=solution)
    for frame in frames:
        assert all(frame.marginals[name][value] > 0 for name, value in frame.values.items())
        assert frame.state_belief[frame.state] * frame.theta_belief[frame.theta] > 0
    assert frames[0].readings["s0"] in chances(world["sensors"]["s0"](frames[0].values, None))
