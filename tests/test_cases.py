"""Kinds of fault that other libraries have had, each wherever it could occur here.

Those about time are in benchmarks/compare.py, and those about compiling in test_jax.py and
test_numba.py.
"""

import itertools
import math
import random

import jax
import numpy as np
import pytest

import dfg
from benchmarks import compare_graphs
from tests.problems import grid, in_float64

EYE, SWAP, UNIFORM = np.eye(2), np.eye(2)[::-1], [0.5, 0.5]
NOISY = np.array([[0.9, 0.1], [0.1, 0.9]])


def chain_graph(start, transition, log_likelihoods):
    g = compare_graphs.chain_graph(start, transition, log_likelihoods)
    return g, g["x"]


def by_graph(*tables, method="auto"):
    g, x = chain_graph(*tables)
    result = g.infer(method=method, damping=1)
    return result[x].probs, result.pair_probs(x[:-1], x[1:]), result.log_z


def by_function(*tables):
    return dfg.smooth(*tables, pairs=True)[:3]


exact_chains = pytest.mark.parametrize("infer", [by_graph, by_function])
all_chains = pytest.mark.parametrize(
    "infer", [by_graph, by_function, lambda *tables: by_graph(*tables, method="loopy")]
)


def still(likelihood, **more):
    """Two states that never change, with one sensor."""
    sensor = np.asarray(likelihood)[:, :, None]
    return dfg.Model(next_state=[[[0]], [[1]]], observation=[sensor], goal=[1, 1], **more)


def policy(**changes):
    tables = {"A": EYE, "B": [EYE, SWAP], "d": [1, 0], "goals": [UNIFORM] * 2}
    return dfg.infer_policy(**tables | changes)


@all_chains
def test_an_unreachable_state_stays_exactly_zero(backend, infer):
    moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    probs, pairs, log_z = infer([1, 0, 0], moves, np.zeros((3, 3)))
    expected = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.5, 0.25]])
    for found, wanted in (probs, expected), (pairs, expected[:2, :, None] * moves), (log_z, 0):
        backend.close(found, wanted)
    assert ((np.asarray(pairs) == 0) == (expected[:2, :, None] * moves == 0)).all()


def test_an_unreachable_state_in_a_plan_and_a_policy(backend):
    moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]).T
    model = dfg.Model(transition=moves[:, :, None, None], goal=[1, 1, 1])
    expected = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.5, 0.25]])
    backend.close(dfg.plan(model, [1, 0, 0], horizon=2).state_marginals, expected)
    blind = {"A": np.ones((1, 3)), "goals": np.ones((2, 1))}
    backend.close(policy(**blind, B=[moves], d=[1, 0, 0]).state_probs, expected[1:])


@all_chains
def test_a_very_rare_observation(backend, infer):
    probs, pairs, log_z = infer([1, 0], EYE, [[0, 0], [-800, 0]])
    assert (np.asarray(probs).tolist(), np.ravel(pairs).tolist()) == ([[1, 0]] * 2, [1, 0, 0, 0])
    backend.close(log_z, -800)


def test_a_very_rare_observation_in_the_filter(backend):
    sensor = np.array([[math.exp(-80), 1], [1, 0]])[:, :, None]
    model = dfg.Model(next_state=[[[0]], [[1]]], observation=[sensor] * 10)
    update = dfg.update_belief(model, [[1], [0]], [0] * 10)
    backend.close([*update.state_belief, update.log_evidence], [1, 0, -800])


@exact_chains
def test_a_state_that_underflows_and_returns(backend, infer):
    probs, pairs, log_z = infer(UNIFORM, EYE, np.log(NOISY)[[0] * 400 + [1] * 401])
    backend.close(probs, [[0.1, 0.9]] * 801)
    backend.close(pairs, [np.diag([0.1, 0.9])] * 800)
    backend.close(log_z, -963.871391)


def test_rounding_does_not_pile_up_in_log_z(backend):
    steps = 2000 if backend.name == "reference" else 100_000
    tables = UNIFORM, NOISY, np.full((steps, 2), math.log(0.25))
    found = [chain_graph(*tables)[0].infer().log_z, dfg.smooth(*tables).log_z]
    if backend.name == "jax":
        found.append(jax.jit(lambda logs: dfg.smooth(UNIFORM, NOISY, logs).log_z)(tables[2]))
    np.testing.assert_allclose(found, steps * math.log(0.25), rtol=1e-6)


@in_float64
def test_impossible_evidence_is_named(backend):
    evidence = np.array([[0, 0], [-np.inf, 0], [0, 0]])
    calls = {
        r"x\[1\]": lambda: chain_graph([1, 0], EYE, evidence)[0].infer(),
        "step 1": lambda: dfg.smooth([1, 0], EYE, evidence),
        "step 0.*channel 0": lambda: dfg.Agent(still(EYE), [1, 0], horizon=1).step(1),
        "channel 0": lambda: dfg.update_belief(still(EYE), [[1], [0]], 1),
        "1 at step 1": lambda: policy(B=[EYE], outcomes=[1, None]),
        "Outcome 1": lambda: dfg.Pomdp([EYE], [EYE], [[0, 0]]).update([1, 0], 0, 1),
    }
    for message, call in calls.items():
        with pytest.raises(dfg.ImpossibleObservationError, match=message):
            call()


def test_impossible_evidence_in_a_batch_is_flagged(backend):
    def smoothed(evidence):
        return dfg.smooth([1, 0], EYE, evidence, pairs=True)

    evidence = np.array([[[0, 0], [-np.inf, 0]], [[0, 0], [0, -np.inf]]])
    result = (jax.jit(smoothed) if backend.name == "jax" else smoothed)(evidence)
    update = dfg.update_belief(still(EYE), [[[1], [0]]] * 2, [1, 0])
    for status, log_z in (result.status, result.log_z), (update.status, update.log_evidence):
        assert status.tolist() == [dfg.Status.IMPOSSIBLE_OBSERVATION, dfg.Status.OK]
        assert log_z.tolist() == [-np.inf, 0]
    assert result.probs.tolist() == [[[0, 0]] * 2, [[1, 0]] * 2]
    assert result.pair_probs.sum(axis=(1, 2, 3)).tolist() == [0, 1]


def pair_graph(table):
    g = dfg.Graph()
    x, y = g.discrete("x"), g.discrete("y")
    g.factor([x, y], table)
    return g, x, y


@pytest.mark.parametrize("method", ["exact", "loopy"])
def test_hard_zeros_in_a_graph(backend, method):
    g, x, y = pair_graph([[1, 3], [2, 2]])
    g.factor([x], log_table=[0, -np.inf])
    result = g.infer(method=method)
    assert result[x].probs.tolist() == [1, 0]
    backend.close(result[y].probs, [0.25, 0.75], 1e-7)
    backend.close(result.pair_probs(y, x), [[0.25, 0], [0.75, 0]], 1e-7)


CHOICE = {"next_state": [[[0], [1]], [[0], [1]]]}


@pytest.mark.parametrize("method", ["precise-info-seeking", "loopy-bp", "lookahead"])
def test_a_forbidden_outcome_is_avoided(backend, method):
    agent = dfg.Agent(
        dfg.Model(**CHOICE, goal=[0, 1]), [1, 0], horizon=1, max_steps=1, method=method
    )
    assert (agent.step(), agent.action_probs.tolist()) == (1, [0, 1])


def test_zero_log_zero_in_the_free_energy(backend):
    prior, g = [0, 0.25, 0.75], dfg.Graph()
    g.define(x := g.discrete("x", values=3), dfg.Categorical(prior))
    g.observe(x, 1)
    model = dfg.Model(next_state=np.arange(3)[:, None, None], goal=[0, 1, 0])
    seen = policy(A=np.eye(3), B=[np.eye(3)], d=prior, goals=[[0, 1, 0]], outcomes=[1])
    planned = dfg.plan(model, prior, horizon=1, method="loopy-bp")
    energies = -g.infer().log_z, -g.infer(method="loopy").log_z, planned.free_energy
    backend.close([*energies, seen.free_energy], math.log(4))


@pytest.mark.parametrize("method", ["exact", "loopy"])
def test_the_best_assignment_is_joint(backend, method):
    g, x, y = pair_graph([[4, 0], [3, 3]])
    best = g.most_probable(method=method)
    assert (best[x], best[y]) == (0, 0)
    backend.close(g.infer()[x].probs, [0.4, 0.6])
    g, x, y = pair_graph([[0, 1], [1, 0]])
    best = g.most_probable(method=method)
    assert best[x] != best[y]


def test_ties_and_seeds(backend):
    model, start = grid()
    plan = dfg.plan(model, np.eye(32)[22], horizon=2)  # one step up and left of the goal
    backend.close(plan.action_probs, [0, 0, 0.5, 0, 0.5])
    assert plan.action == 2
    assert dfg.Agent(model, start, max_steps=10, method="lookahead").step() == 2
    world, runs = dfg.envs.World(grid(rules=dfg.Rules(state_belief=start, max_steps=10))[0]), []
    for disturbance in (1, 2):
        np.random.seed(disturbance)
        before = np.random.get_state()[1].tolist(), random.getstate()
        runs.append([frame.state for frame in dfg.experiments.record(world, joint=True)])
        assert before == (np.random.get_state()[1].tolist(), random.getstate())
    assert runs[0] == runs[1] == [0, 1, 2, 3, 4, 12, 13, 21, 22, 30, 31]


@pytest.mark.parametrize("horizon", [12, 48])
@pytest.mark.parametrize("method", ["precise-info-seeking", "lookahead"])
def test_a_long_horizon_starts_towards_the_goal(backend, method, horizon):
    model, start = grid()
    assert dfg.Agent(model, start, horizon=horizon, max_steps=horizon, method=method).step() in (
        2,
        4,
    )


@in_float64
def test_a_batch_axis_is_not_taken_for_another(backend):
    model, goals = dfg.Model(**CHOICE), np.exp([[0, 1], [1, 0]])
    batch = dfg.plan(model, EYE, horizon=2, goal_per_item=goals, sharpness=1)
    alone = [dfg.plan(model, EYE[i], horizon=2, goal=goals[i], sharpness=1) for i in range(2)]
    backend.close(batch.free_energy, [plan.free_energy for plan in alone])
    backend.close(batch.action_probs, [plan.action_probs for plan in alone])
    with pytest.raises(dfg.InvalidInputError, match="2 hypotheses on its last axis"):
        dfg.plan(model, EYE, horizon=2, goal=goals)
    evidence = np.log(np.arange(1.0, 9).reshape(2, 2, 2))
    together = dfg.smooth(UNIFORM, NOISY, evidence).probs
    backend.close(together, [dfg.smooth(UNIFORM, NOISY, own).probs for own in evidence])
    with pytest.raises(dfg.InvalidInputError, match="transition has shape"):
        dfg.smooth(UNIFORM, [NOISY, NOISY], evidence)


PRIOR_TAKERS = [
    lambda prior: dfg.smooth(prior, EYE, np.zeros((2, 2))),
    lambda prior: chain_graph(prior, EYE, np.zeros((2, 2))),
    lambda prior: dfg.plan(still(EYE), prior, horizon=1),
    lambda prior: dfg.Agent(still(EYE), prior, horizon=1),
    lambda prior: dfg.update_belief(still(EYE), np.array(prior)[:, None]),
    lambda prior: dfg.Pomdp([EYE], None, [[0, 0]], start=prior),
    lambda prior: policy(d=prior),
]
# Each takes a table with axes (from, to), and the name that it gives it.
TABLE_TAKERS = {
    "transition": lambda table: dfg.smooth(UNIFORM, table, np.zeros((2, 2))),
    "probs of x": lambda table: chain_graph(UNIFORM, table, np.zeros((2, 2))),
    r"transition\[": lambda table: dfg.Model(transition=table.T[:, :, None, None]),
    "observation": lambda table: still(table.T),
    r"observation\[": lambda table: dfg.Pomdp([EYE], [table], [[0, 0]]),
    "A": lambda table: policy(A=table.T),
    "B": lambda table: policy(B=[table.T]),
}


def test_bad_tables_are_blamed_by_name(backend):
    priors = {"sums to 4": [3, 1], r"\[1.* is -0.2": [1.2, -0.2], "NaN": [np.nan, 1]}
    for take, (message, prior) in itertools.product(PRIOR_TAKERS, priors.items()):
        with pytest.raises(dfg.InvalidInputError, match=message):
            take(prior)
    transposed = np.array([[0.9, 0.1], [0.3, 0.7]]).T
    tables = {"sums to 2": 2 * EYE, "NaN": EYE * [np.nan, 1], "sums to 1.2.*transpose": transposed}
    for (name, take), (message, table) in itertools.product(TABLE_TAKERS.items(), tables.items()):
        with pytest.raises(dfg.InvalidInputError, match=f"{name}.*{message}"):
            take(table)


@pytest.mark.parametrize("outcome", [7, -1, 0.5])
def test_an_observation_out_of_range(backend, outcome):
    g, x, _ = pair_graph(NOISY)
    for call in (
        lambda: g.observe(x, outcome),
        lambda: g.infer(evidence={x: outcome}),
        lambda: dfg.update_belief(still(EYE), [[1], [0]], outcome),
        lambda: dfg.Agent(still(EYE), [1, 0], horizon=1).step(outcome),
        lambda: policy(outcomes=[outcome, None]),
        lambda: dfg.Pomdp([EYE], [EYE], [[0, 0]]).update([1, 0], 0, outcome),
    ):
        with pytest.raises(dfg.InvalidInputError, match="0 to 1"):
            call()


def test_an_approximation_says_so(backend):
    g = dfg.Graph()
    s = g.discrete("s", 3)
    g.factor([s, s[[1, 2, 0]]], [[2, 1], [1, 2]])
    g.factor([s[0]], [3, 1])
    exact, loopy = g.infer(), g.infer(method="loopy")
    backend.close([*exact[s[:2]].probs[:, 0], exact.log_z], [0.75, 17 / 28, math.log(56)])
    backend.close(exact.pair_probs(s[0], s[1]), np.array([[30, 12], [4, 10]]) / 56)
    backend.close(loopy.pair_probs(s[[1, 2, 0]], s).sum(axis=1), loopy[s].probs, 1e-7)
    assert (exact.exact, loopy.exact, "approximate" in repr(loopy)) == (True, False, True)


def test_frustrated_spins_swing_unless_damped(backend):
    g = dfg.Graph()
    s, spin = g.discrete("s", 4), np.array([-1, 1])
    first, second = np.triu_indices(4, 1)
    g.factor([s[first], s[second]], log_table=-2 * np.outer(spin, spin))
    g.factor([s], log_table=0.1 * spin)
    assert not g.infer(method="loopy", iterations=200, damping=1).converged
    assert g.infer(method="loopy", iterations=200, damping=0.5).converged
    assert g.infer(method="loopy").converged


@all_chains
@in_float64
def test_tables_that_vary_with_time(backend, infer):
    probs, pairs, _ = infer([1, 0], [EYE, SWAP], np.zeros((3, 2)))
    assert np.asarray(probs).tolist() == [[1, 0], [1, 0], [0, 1]]
    assert np.asarray(pairs).tolist() == [[[1, 0], [0, 0]], [[0, 1], [0, 0]]]
    with pytest.raises(dfg.InvalidInputError, match="shape"):
        infer([1, 0], [EYE, SWAP, EYE], np.zeros((3, 2)))


def test_too_few_rows_of_preferences(backend):
    with pytest.raises(dfg.InvalidInputError, match="horizon"):
        policy(horizon=3)


LENGTHS = [1, 3, 5]
MISSING = np.arange(5) == np.array([[-1], [-1], [2]])
PADDED = np.log(np.random.default_rng(0).random((3, 5, 2)))
PADDED[MISSING | (np.arange(5) >= np.c_[LENGTHS])] = np.nan


def test_padding_and_missing_steps(backend):
    batch = dfg.smooth(UNIFORM, NOISY, PADDED, lengths=LENGTHS, missing=MISSING, pairs=True)
    for i, length in enumerate(LENGTHS):
        probs, pairs, log_z = by_graph(UNIFORM, NOISY, np.nan_to_num(PADDED[i, :length]))
        backend.close(batch.probs[i], np.pad(probs, ((0, 5 - length), (0, 0))))
        backend.close(batch.pair_probs[i], np.pad(pairs, ((0, 5 - length), (0, 0), (0, 0))))
        backend.close(batch.log_z[i], log_z)
    with pytest.raises(dfg.InvalidInputError, match=r"log_likelihoods\[2, 2, 0\] is nan"):
        dfg.smooth(UNIFORM, NOISY, PADDED, lengths=LENGTHS)
    update = dfg.update_belief(still(NOISY), np.full((2, 2, 1), 0.5), [np.nan, 1], missing=[1, 0])
    backend.close(update.state_belief, [UNIFORM, [0.1, 0.9]])


def test_gradients_ignore_padding_and_survive_zeros(jax64):
    def smoothed(start, transition, evidence):
        return dfg.smooth(start, transition, evidence, lengths=LENGTHS, missing=MISSING, pairs=True)

    tables = np.array([1.0, 0.0]), np.array([[0.5, 0.5], [0.0, 1.0]]), PADDED
    expected = smoothed(*tables)
    slopes = jax.jit(jax.grad(lambda *a: smoothed(*a).log_z.sum(), (1, 2)))(*tables)
    jax64.close(slopes[1], np.where(np.isnan(PADDED), 0, expected.probs))
    slopes = jax.jit(jax.grad(lambda *a: smoothed(*a).pair_probs[..., 0, 1].sum(), (0, 1, 2)))(
        *tables
    )
    assert all(np.isfinite(slope).all() for slope in slopes)


def test_a_grid_too_wide_for_memory_is_refused(backend):
    g = dfg.Graph()
    s = g.discrete("s", (40, 40))
    g.factor([s[1:], s[:-1]], NOISY)
    g.factor([s[:, 1:], s[:, :-1]], NOISY)
    with pytest.raises(dfg.TooLargeError, match=r'about .* GiB.*method="loopy"'):
        g.infer(method="exact")


@pytest.mark.parametrize("method", ["precise-info-seeking", "lookahead"])
@in_float64
def test_a_sparse_model_works_everywhere(backend, method, tmp_path):
    n = 200 if backend.name == "reference" else 20_000
    states = np.arange(n)
    next_state = ((states[:, None] + [0, -1, 1, -7, 7]) % n)[:, :, None]
    parts = {"goal": states == 15, "observation": [dfg.Shared(NOISY[:, :, None], states % 2)]}
    dfg.io.save_model(dfg.Model(next_state=next_state, **parts), tmp_path / "m")
    models = [dfg.io.load_model(tmp_path / "m")]
    if n == 200:
        models.append(dfg.Model(transition=np.eye(n)[next_state].transpose(3, 0, 2, 1), **parts))
    for model in models:
        agent = dfg.Agent(model, states == 0, horizon=3, max_steps=3, method=method)
        assert sorted(agent.step(outcome) for outcome in (0, 1, 0)) == [2, 4, 4]
