import itertools
import math
from functools import partial

import numpy as np
import pytest

import dfg
from dfg.filtering import factored, first
from dfg.filtering.first import first_belief
from dfg.model.factored.simulator import FactoredSimulation
from tests.factored_models import Enumerated, built, random_world


def follow(world, seed, steps, leaves_out=0.0):
    agent, oracle = dfg.Agent(built(world)), Enumerated(world)
    for action, shown, place, belief in oracle.episode(seed, steps, leaves_out):
        agent.observe(shown, last_action=action)
        yield agent, oracle, place, belief


def cluster_sizes(agent):
    return sorted(agent._course.belief.items[0].clusters.shapes[::2])


def test_it_equals_enumeration(backend):
    for seed in range(60 if backend.name == "numba" else 8):
        world = random_world(seed, n_static=seed % 3)
        for agent, oracle, _, belief in follow(world, seed, 6, leaves_out=0.3 * (seed % 2)):
            assert agent.exact
            for ours, theirs in zip(
                agent.marginals.values(), oracle.marginals(belief), strict=True
            ):
                backend.close(ours, theirs, float32_atol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_it_equals_the_flat_filter(seed):
    world = random_world(seed, n_static=seed % 3)
    model = built(world)
    ours, theirs = dfg.Agent(model), dfg.Agent(model.flatten())
    for action, shown, _, _ in Enumerated(world).episode(seed, 6):
        ours.observe(shown, last_action=action)
        theirs.observe(shown, last_action=action)
        expected = theirs.belief.reshape(-1, *ours.belief.shape).sum(axis=0)
        np.testing.assert_allclose(ours.belief, expected, atol=1e-12)
        np.testing.assert_allclose(ours.state_belief, expected.sum(axis=1), atol=1e-12)
        np.testing.assert_allclose(ours.theta_belief, expected.sum(axis=0), atol=1e-12)


def ring(n):
    def runs(i, state, action):
        fails = 0.1 + 0.2 * state[i] + 0.3 * state[(i - 1) % n]
        return {0: fails, 1: 1 - fails}

    variables = {i: dfg.Variable(2, step=partial(runs, i)) for i in range(n)}
    sensors = {"light": lambda state, action: {state[0]: 0.8, 1 - state[0]: 0.2}}
    return dfg.FactoredModel(
        variables=variables, actions=[0], sensors=sensors, rewards=lambda s, a: 0
    )


def test_a_small_model_is_exact_even_where_a_step_outgrows_its_room(monkeypatch):
    calls, by_cases = [], factored._step_by_cases
    monkeypatch.setattr(factored, "_step_by_cases", lambda *a: calls.append(a) or by_cases(*a))
    for module in (factored, first):
        monkeypatch.setattr(module, "ROOM_IF_SMALL", 12_000)
    monkeypatch.setattr(factored, "ROOM", 10_000)
    ours, theirs = dfg.Agent(model := ring(10)), dfg.Agent(model.flatten())
    for agent, shown in itertools.product((ours, theirs), (0, 1, 1)):
        agent.observe({"light": shown}, last_action=0)
    assert calls
    assert ours.exact
    np.testing.assert_allclose(ours.belief, theirs.belief, rtol=1e-10)


def test_projection_keeps_the_true_state_and_agrees_across_backends(backend, monkeypatch):
    monkeypatch.setattr(first, "room_for", lambda model: 5)
    for seed in range(40 if backend.name == "numba" else 4):
        world = random_world(seed)
        with dfg.use_backend("reference"):
            expected = [agent.marginals for agent, *_ in follow(world, seed, 5)]
        for (agent, oracle, place, _), theirs in zip(follow(world, seed, 5), expected, strict=True):
            for name, value in oracle.states[place].items():
                assert agent.marginals[name][value] > 0
                backend.close(agent.marginals[name], theirs[name], float32_atol=1e-4)


def coins(n, **parts):
    variables = {i: dfg.Variable([0, 1], start=[0.7, 0.3]) for i in range(n)}
    return dfg.FactoredModel(variables=variables, actions=["wait"], **parts)


def test_one_projection_gives_the_exact_marginals_and_says_that_it_is_one():
    agent = dfg.Agent(coins(40, sensors={"any": lambda state, _: any(state.values())}))
    agent.observe({"any": True})
    assert not agent.exact
    for marginal in agent.marginals.values():
        assert marginal[1] == pytest.approx(0.3 / (1 - 0.7**40), rel=1e-10)


def test_an_observation_that_ties_nothing_stays_exact_however_much_it_reads():
    agent = dfg.Agent(coins(300, sensors={"any": lambda state, _: any(state.values())}))
    agent.observe({"any": False})
    assert agent.exact
    assert all(marginal.tolist() == [1, 0] for marginal in agent.marginals.values())


def test_clusters_join_and_part():
    def compare(state, action):
        if action in (None, "middle"):
            return action and state["hub"]
        a, b = action
        return {True: 0.9, False: 0.1} if state[a] ^ state[b] == state["hub"] else False

    variables = {name: dfg.Variable(2, start=[0.6, 0.4]) for name in ("hub", *"abcd")}
    model = dfg.FactoredModel(
        variables=variables, actions=["ab", "cd", "middle"], sensors={"same": compare}
    )
    agent = dfg.Agent(model)
    agent.observe({"same": False}, last_action="ab")
    assert cluster_sizes(agent) == [1, 1, 3]
    agent.observe({"same": False}, last_action="cd")
    assert cluster_sizes(agent) == [5]
    agent.observe({"same": 1}, last_action="middle")
    assert cluster_sizes(agent) == [2, 2]


def test_a_tie_that_no_pair_shows_is_kept():
    variables = {name: dfg.Variable(2) for name in "abc"}
    sensors = {"parity": lambda s, a: sum(s.values()) % 2}
    agent = dfg.Agent(dfg.FactoredModel(variables=variables, actions=[0], sensors=sensors))
    agent.observe({"parity": 1})
    assert agent.theta_belief * 4 == pytest.approx([0, 1, 1, 0, 1, 0, 0, 1])


def test_long_evidence_can_be_reversed():
    def noisy(state, action):
        return {state["x"]: 1 - 1e-100, 1 - state["x"]: 1e-100}

    drift = dfg.Variable(
        2, step=lambda s, a: {s["y"]: 0.5 + s["x"] / 4, 1 - s["y"]: 0.5 - s["x"] / 4}
    )
    variables = {"x": dfg.Variable(2), "y": drift}
    agent = dfg.Agent(dfg.FactoredModel(variables=variables, actions=[0], sensors={"s": noisy}))
    for shown in [0] * 20:
        agent.observe({"s": shown}, last_action=0)
    assert agent.marginals["x"][1] > 0
    for shown in [1] * 20:
        agent.observe({"s": shown}, last_action=0)
    assert agent.marginals["x"] == pytest.approx([0.5, 0.5], rel=1e-9)


def test_a_ring_of_65536_joint_values_is_exact():
    agent, up = dfg.Agent(ring(16)), 0.5
    for _ in range(2):
        agent.observe(last_action=0)
        up = 0.9 - 0.5 * up
    assert agent.exact
    assert cluster_sizes(agent) == [16]
    assert agent.marginals[7][1] == pytest.approx(up, rel=1e-12)


def test_observations_are_read_by_value_and_checked():
    variables = {"at": dfg.Variable([(0, 1), (2, 3)], seen=True), "key": dfg.Variable([5, 0])}
    model = dfg.FactoredModel(
        variables=variables, actions=["go"], sensors={"n": lambda s, a: s["key"] + s["at"][0] // 2}
    )
    for shown in (
        {"at": (2, 3), "n": 1},
        {"at": np.array([2, 3]), "n": np.array([1])},
        [(2, 3), 1],
    ):
        (agent := dfg.Agent(model)).observe(shown)
        assert agent.marginals["key"].tolist() == [0, 1]
    for shown, error, message in [
        ({"at": 1}, dfg.InvalidInputError, "no value of at '1'"),
        ({"key": 5}, dfg.InvalidInputError, "key is hidden"),
        ({"m": 5}, dfg.InvalidInputError, "no seen variable or sensor 'm'"),
        ([1], dfg.InvalidInputError, "list all of"),
        ({"at": (0, 1)}, dfg.ImpossibleObservationError, r"at = \(0, 1\) has probability zero"),
    ]:
        with pytest.raises(error, match=message):
            agent.observe(shown)
        assert agent.marginals["at"].tolist() == [0, 1]


def test_other_starts():
    model = built(random_world(3, n_static=2))
    agent = dfg.Agent(
        model, {"v0": 1, "v1": {0: 0.25, 1: 0.75}}, {"v3": np.eye(len(model.values["v3"]))[0]}
    )
    assert [agent.marginals[name][1] for name in ("v0", "v1", "v3")] == [1, 0.75, 0]
    rng = np.random.default_rng(0)
    state, theta = (
        rng.dirichlet(np.ones(model.n_states)),
        rng.dirichlet(np.ones(model.n_hypotheses)),
    )
    np.testing.assert_allclose(dfg.Agent(model, state, theta).belief, np.outer(state, theta))
    with pytest.raises(dfg.InvalidInputError, match=r"start of v0.* sums to 2"):
        dfg.Agent(model, {"v0": np.ones(len(model.values["v0"]))[:] * 2 / len(model.values["v0"])})


def test_a_joint_start_and_a_start_with_parents():
    variables = {
        "echo": dfg.Variable(2, start=lambda state: {state["b"]: 0.75, 1 - state["b"]: 0.25}),
        "a": dfg.Variable(["x", "y"]),
        "b": dfg.Variable(2),
    }
    joint = {("x", 0): 0.5, ("y", 0): 0.125, ("y", 1): 0.375}
    for given in (joint, [[0.5, 0], [0.125, 0.375]]):
        model = dfg.FactoredModel(variables=variables, actions=[0], start={("a", "b"): given})
        expected = [
            joint.get((a, b), 0) * (0.75 if echo == b else 0.25)
            for echo, a, b in itertools.product((0, 1), "xy", (0, 1))
        ]
        assert first_belief(model).theta_marginals()[0] == pytest.approx(expected)
        assert model.flatten().rules.theta_belief == pytest.approx(expected)


def simulated(model, n):
    episodes = FactoredSimulation(model, [*map(np.random.default_rng, range(n))])
    episodes.act(np.arange(n), np.ones(n, int))
    return episodes.states


@pytest.mark.parametrize("seed", range(6))
def test_the_simulator_draws_from_the_model(seed):
    world, n = random_world(seed), 4000
    model, oracle = built(world), Enumerated(world)
    states, after = simulated(model, n), oracle.start() @ oracle.moves("b")
    places = np.ravel_multi_index(states[:, :4].T, oracle.shape)
    for y, outcome in enumerate(model.outcomes["s0"]):
        expected = after * oracle.fits({"s0": outcome}, "b")
        counts = np.bincount(places[states[:, 4] == y], minlength=len(expected))
        assert not counts[expected == 0].any()
        assert (abs(counts - n * expected) <= 4.5 * np.sqrt(n * expected) + 2).all()


def test_every_backend_draws_alike(fast_backend):
    for seed in range(3):
        model = built(random_world(seed))
        with dfg.use_backend("reference"):
            expected = simulated(model, 20)
        np.testing.assert_array_equal(simulated(model, 20), expected)


def test_the_evidence_is_the_chance_of_the_observation():
    world = random_world(5)
    model, oracle = built(world), Enumerated(world)
    _, shown, _, _ = next(oracle.episode(0, 1))
    belief = first_belief(model)
    evidence = belief.advanced(None, belief.read(shown)[0][None])[1][0]
    assert math.exp(evidence) == pytest.approx(oracle.start() @ oracle.fits(shown, None))
