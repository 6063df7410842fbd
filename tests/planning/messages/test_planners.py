"""The planners against published values, enumeration, the dense equations and the oracle."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfg
from benchmarks import dense_baseline
from dfg.model.observations import sensors
from dfg.schemes.messages import outright
from tests import problems
from tests.problems import (
    CASES,
    THETA_PRIOR,
    Problem,
    in_float64,
    on_each_backend,
    random_problem,
    seeds,
)

SIZES = st.sampled_from([(4, 3, 3), (1, 1, 1), (3, 1, 2), (1, 2, 3), (5, 2, 1), (7, 4, 5)])
cases = pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
published = on_each_backend("case", CASES, lambda case: case["name"])
# JAX compiles for each case and method. Every method meets two cases in each precision, and later
# tests reuse the code for CASES[2] in float64 and CASES[3] in float32.
EVEN, ODD = dfg.METHODS[::2], dfg.METHODS[1::2]
JAX_METHODS = [ODD, EVEN, dfg.METHODS, dfg.METHODS, EVEN, ODD]


@published
def test_published_iterations(backend, case):
    problem = Problem.from_case(case)
    model = problem.model()
    methods = JAX_METHODS[CASES.index(case)] if backend.name == "jax" else dfg.METHODS
    for run in case["runs"]:
        options = {"iterations": run["iterations"], "damping": run["damping"]}
        assert run["action_probs"].keys() == set(dfg.METHODS)
        for method in methods:
            plan = problem.plan(model, horizon=case["horizon"], method=method, **options)
            backend.close(plan.action_probs, run["action_probs"][method], 1e-8)
            assert plan.iterations == run["iterations"] or plan.residual <= 1e-14


@published
def test_published_one_sweep(backend, case):
    problem = Problem.from_case(case)
    model = problem.model()
    for run in case["one_sweep"]:
        for method, expected in run["action_probs"].items():
            options = {"method": method, "sharpness": run["sharpness"]}
            plan = problem.plan(model, horizon=case["horizon"], **options)
            backend.close(plan.action_probs, expected, 1e-6)
            assert plan.converged


def agrees_with_the_oracle(setup, problem, **options):
    model = problem.model()
    try:
        with dfg.use_backend("reference"):
            expected = problem.plan(model, **options)
    except dfg.UnreachableGoalError:
        with pytest.raises(dfg.UnreachableGoalError):
            problem.plan(model, **options)
        return
    plan = problem.plan(model, **options)
    setup.close(plan.action_probs, expected.action_probs, 1e-7)
    setup.close(plan.free_energy, expected.free_energy, 1e-7)
    assert np.array_equal(
        np.asarray(plan.action_probs)[problem.action_prior == 0],
        [0] * sum(problem.action_prior == 0),
    )
    if setup.name == "numba" or options.get("iterations") is None:
        setup.close(plan.state_marginals, expected.state_marginals, 1e-7)


@on_each_backend("method", dfg.METHODS, others=["numba"])
@given(data=st.data(), seed=seeds, horizon=st.integers(1, 5), iterations=st.integers(1, 6))
def test_iterations_agree_with_the_oracle(backend, method, data, seed, horizon, iterations):
    if backend.name == "numba":
        problem = random_problem(seed, data.draw(SIZES), data.draw(st.booleans()))
    else:  # each shape is a compilation, so each method takes its own
        turn = dfg.METHODS.index(method)
        turn += turn // 4  # so that each shape meets both precisions
        problem = random_problem(
            seed, [(4, 3, 3), (3, 1, 2), (1, 2, 3), (3, 2, 1)][turn % 4], turn % 3 > 0
        )
    damping = data.draw(st.sampled_from([0.25, 0.5, 1.0]))
    options = {"horizon": horizon, "iterations": iterations, "damping": damping}
    agrees_with_the_oracle(backend, problem, method=method, **options)


@on_each_backend(
    "setting",
    [(m, (4, 3, 3), i == 1) for i, m in enumerate(THETA_PRIOR)] + [("aif-mp", (1, 1, 1), True)],
    others=["numba"],
)
@settings(max_examples=12)
@given(seed=seeds, horizon=st.integers(1, 6), sharpness=st.sampled_from([1.0, 7.0, 100.0]))
def test_one_sweep_agrees_with_the_oracle(backend, setting, seed, horizon, sharpness):
    method, sizes, every_step = setting
    problem = random_problem(seed, sizes, every_step)
    agrees_with_the_oracle(backend, problem, method=method, horizon=horizon, sharpness=sharpness)


@pytest.mark.parametrize("method", dfg.METHODS)
@pytest.mark.parametrize("world", ["frozen-lake", "wumpus"])
def test_the_papers_worlds_agree_with_the_dense_equations(world, method):
    world = dfg.envs.make(world, size=3, layout_seed=7)
    model, rng = world.model, np.random.default_rng(0)
    beliefs = world.state_belief(), rng.dirichlet(np.ones(model.n_hypotheses))
    observation = model.dense_observation()[list(model.planner_channels)]
    tables = (model.dense_transition(), observation, model.dense_goal(), model.action_prior)
    with jax.enable_x64(True):
        expected = dense_baseline.plan(method, *beliefs, *tables, 4, 20, 0.25)
    plan = dfg.plan(model, *beliefs, horizon=4, method=method, iterations=20, damping=0.25)
    np.testing.assert_allclose(plan.action_probs, expected, atol=1e-8)


@on_each_backend("every_step", [True, False])
@given(seed=seeds, horizon=st.integers(1, 3))
def test_loopy_bp_with_one_hypothesis_is_exact(backend, every_step, seed, horizon):
    problem = random_problem(seed, (3, 2, 1), every_step)
    total, first_action, marginals = problems.enumerate_paths(problem, horizon)
    if total == 0:
        with pytest.raises(dfg.UnreachableGoalError):
            problem.plan(horizon=horizon, method="loopy-bp")
        return
    plan = problem.plan(horizon=horizon, method="loopy-bp")
    assert plan.converged
    backend.close(plan.action_probs, first_action)
    backend.close(plan.state_marginals, marginals)
    backend.close(plan.free_energy, -np.log(total))


@given(seed=seeds)
def test_the_bethe_free_energy_is_exact_on_a_tree(seed):
    """With one step and a terminal goal, θ closes no loop."""
    problem = random_problem(seed, zeros=0)
    factors = (problem.transition, problem.state_belief, problem.theta_belief, problem.action_prior)
    total = np.einsum("yxhu,x,h,u,y->", *factors, problem.goal)
    assert problem.plan(horizon=1, method="loopy-bp").free_energy == pytest.approx(-np.log(total))


@pytest.mark.parametrize("method", dfg.METHODS)
@pytest.mark.parametrize("backend", ["reference", "numba", "jax32"], indirect=True)
def test_a_dense_table_and_next_states_agree(backend, method):
    problem = Problem.from_case(CASES[3])
    next_state = problem.transition.argmax(axis=0).transpose(0, 2, 1)
    indexed = problem.model(transition=None, next_state=next_state)
    options = {"horizon": 4, "method": method, "iterations": 5}
    backend.close(
        problem.plan(indexed, **options).action_probs, problem.plan(**options).action_probs
    )


@cases
@pytest.mark.parametrize("method", THETA_PRIOR)
def test_the_sweep_is_the_limit_of_the_iterations(case, method):
    problem, options = Problem.from_case(case), {"horizon": case["horizon"], "method": method}
    swept = problem.plan(sharpness=1e6, **options)
    iterated = problem.plan(iterations=50_000, damping=0.9, **options)
    np.testing.assert_allclose(swept.action_probs, iterated.action_probs, atol=1e-5)
    np.testing.assert_allclose(swept.state_marginals, iterated.state_marginals, atol=1e-5)
    assert swept.free_energy == pytest.approx(iterated.free_energy, abs=1e-4)


@given(
    one=st.floats(0.52, 0.999),
    other=st.floats(0.001, 0.48),
    mass=st.sampled_from([1e-9, 1e-3, 0.5, 1 - 1e-6]),
)
def test_opposed_columns_end_where_the_iterations_do(one, other, mass):
    observation = np.array([[one, other], [1 - one, 1 - other]]).reshape(1, 2, 1, 2)
    model = dfg.Model(next_state=[[[0]]], observation=observation, goal=[1])
    assert sensors(model.channels, 1, 2)[0].contested is None
    swept, iterated = (
        dfg.plan(model, [1], [mass, 1 - mass], horizon=1, iterations=n) for n in (None, 5000)
    )
    assert swept.free_energy == pytest.approx(iterated.free_energy, abs=1e-8)


@cases
@pytest.mark.parametrize("method", dfg.METHODS[:5])
def test_iterating_until_settled(case, method):
    problem, options = Problem.from_case(case), {"horizon": case["horizon"], "method": method}
    settled = problem.plan(**options)
    # The one exception creeps towards its fixed point as 1 / iterations.
    assert settled.converged == ((method, case["name"]) != ("dyn-channel", "zeros in the tables"))
    tolerance = 2e-6 if (method, case["name"]) == ("vbp-channel", "zeros in the tables") else 1e-7
    long_run = problem.plan(iterations=30_000, **options)
    gap = np.abs(settled.action_probs - long_run.action_probs).max()
    assert gap <= (tolerance if settled.converged else 1e-3)


def test_a_channel_that_has_not_finished_hardening_is_reported(monkeypatch):
    close_calls = np.array([[0.50001, 0.50002], [0.49999, 0.49998]]).reshape(1, 2, 1, 2)
    model = dfg.Model(next_state=[[[0]]], observation=close_calls, goal=[1])
    with dfg.use_backend("reference"):  # the others would keep the patched constant
        finished = dfg.plan(model, [1], [0.5, 0.5], horizon=1)
        monkeypatch.setattr(outright, "HARDENING_ROUNDS", 1)
        plan = dfg.plan(model, [1], [0.5, 0.5], horizon=1)
    assert (finished.converged, finished.residual) == (True, 0)
    assert (plan.ok, plan.converged, plan.status) == (True, False, dfg.Status.NOT_CONVERGED)
    assert plan.residual > 1e-3


@in_float64
def test_running_out_of_iterations_is_reported(backend):
    plan = Problem.from_case(CASES[0]).plan(horizon=3, method="vbp-channel", max_iterations=3)
    assert (plan.converged, plan.iterations) == (False, 3)
    assert plan.status == dfg.Status.NOT_CONVERGED
    assert plan.residual > 1e-3


def test_swinging_messages_settle_but_the_published_iterations_swing():
    world, theta = dfg.envs.FrozenLake(), np.full(15, 1e-9)
    theta[3] = 1 - 14e-9
    options = {"horizon": 15, "method": "dyn-channel"}
    wild = dfg.plan(world.model, world.state_belief(), theta, iterations=2000, **options)
    assert wild.residual > 1
    assert wild.action_probs.sum() == pytest.approx(1)
    calm = dfg.plan(world.model, world.state_belief(), theta, max_iterations=2000, **options)
    assert calm.residual < 1e-2


def test_the_default_planner_plays_a_slippery_lake_as_well_as_value_iteration():
    lake, transition = "SFFFFHFHFFFHHFFG", np.zeros((16, 16, 4))
    neighbours = dfg.envs.grid.neighbours(4)
    for cell, action, turn in np.ndindex(16, 4, 3):
        target = cell if lake[cell] in "HG" else neighbours[(action + turn - 1) % 4, cell]
        transition[target, cell, action] += 1 / 3
    start, goal = np.eye(16)[[0, 15]]
    model = dfg.Model(transition=transition[:, :, None], goal=goal)
    best = problems.best_success(transition, start, goal, 100)
    assert best == pytest.approx(0.744, abs=1e-3)
    assert problems.planner_success(model, transition, start, goal, 100) > best - 0.01


def test_ties_go_to_the_lowest_action(backend):
    model, start = problems.grid(4, 4)
    for options in ({}, {"method": "loopy-bp"}, {"method": "aif-mp", "iterations": 30}):
        plan = dfg.plan(model, start, horizon=8, **options)
        backend.close(plan.action_probs[2], plan.action_probs[4])
        assert plan.action == 2


def test_rounding_noise_is_not_information(backend):
    """State 1's coin differs between hypotheses only in the last place of a float32."""
    coin = np.full((1, 2, 2, 2), 0.5)
    coin[0, :, 1, 1] += [6e-8, -6e-8]
    model = dfg.Model(next_state=[[[0], [1]]] * 2, observation=coin, goal=[1, 1])
    for iterations in (None, 200):
        plan = dfg.plan(model, [1, 0], [0.5, 0.5], horizon=1, iterations=iterations)
        backend.close(plan.action_probs, [0.5, 0.5])


@pytest.mark.parametrize("options", [{}, {"method": "loopy-bp"}])
def test_values_a_thousand_nats_apart_are_kept(backend, options):
    """State 0 is far better than 1 and 2, which only the start's action can choose between."""
    transition = np.zeros((4, 4, 1, 2))
    transition[[0, 1, 2], [0, 1, 2]] = 1
    transition[1:3, 3, 0] = [[0.75, 0.25], [0.25, 0.75]]
    model = dfg.Model(transition=transition, goal=[[1], [1e-30], [1.01e-30], [1]])
    plan = dfg.plan(model, [0, 0, 0, 1], horizon=30, sharpness=1, **options)
    scores = np.array([0.75, 0.25]) + np.array([0.25, 0.75]) * 1.01**30
    backend.close(plan.action_probs, scores / scores.sum())
    backend.close(plan.free_energy, 900 * np.log(10) - np.log(scores.mean()))


def test_the_scale_of_a_goal_does_not_matter(backend):
    problem = Problem.from_case(CASES[1])
    expected = problem.plan(horizon=4, sharpness=2).action_probs
    for scale in (1e-200, 1e200):
        plan = problem.plan(horizon=4, sharpness=2, goal=problem.goal * scale)
        backend.close(plan.action_probs, expected)


@in_float64
def test_terminal_and_cautious_goals_average_over_theta(backend):
    problem, options = Problem.from_case(CASES[1]), {"horizon": 3, "sharpness": 2}
    goal, theta = problem.goal, problem.theta_belief
    for stated, meant in (
        ({"terminal_goal": goal}, goal @ theta),
        ({"cautious_goal": goal}, np.exp(np.log(goal) @ theta)[:, None]),
    ):
        plan, expected = problem.plan(**stated, **options), problem.plan(goal=meant, **options)
        backend.close(plan.action_probs, expected.action_probs)
        backend.close(plan.free_energy, expected.free_energy)


@pytest.mark.parametrize("iterations", [None, 4])
@in_float64
def test_channels_are_conditional_distributions(backend, iterations):
    problem = Problem.from_case(CASES[0])
    channels = problem.plan(horizon=3, method="aif-mp", iterations=iterations).channels
    backend.close(channels.action.sum(axis=2), np.ones((3, 4)))
    backend.close(channels.dynamics.dense().sum(axis=2), np.ones((3, 4, 3)))
    backend.close(channels.observation.sum(axis=1), np.ones((2, 4, 3)))
    backend.close(channels.outcome.sum(axis=1), np.ones((2, 4)))


def test_after_one_undamped_iteration_the_observation_channel_is_the_table():
    problem = Problem.from_case(CASES[2])
    channels = problem.plan(horizon=2, iterations=1, damping=1).channels
    np.testing.assert_allclose(channels.observation, problem.observation, atol=1e-12)
    np.testing.assert_allclose(channels.outcome, problem.observation @ problem.theta_belief)
    assert channels.dynamics is None


@pytest.mark.parametrize("method", dfg.METHODS)
@in_float64
def test_a_warm_start_continues_the_iterations(backend, method):
    problem = Problem.from_case(CASES[2])
    options = {"model": problem.model(), "horizon": 4, "method": method, "damping": 0.5}
    resumed = problem.plan(
        iterations=3, warm_start=problem.plan(iterations=2, **options), **options
    )
    backend.close(resumed.action_probs, problem.plan(iterations=5, **options).action_probs)


def test_a_warm_start_settles_sooner_on_a_shorter_horizon():
    problem = Problem.from_case(CASES[1])
    options = {"model": problem.model(), "method": "vbp-channel"}
    cold = problem.plan(horizon=3, **options)
    warm = problem.plan(horizon=3, warm_start=problem.plan(horizon=4, **options), **options)
    np.testing.assert_allclose(warm.action_probs, cold.action_probs, atol=1e-6)
    assert warm.iterations < cold.iterations


@pytest.mark.parametrize("method", dfg.METHODS)
def test_a_warm_start_forgets_what_the_old_goal_ruled_out(method):
    model, start = problems.grid(1, 5)
    options = {"horizon": 2, "method": method, "iterations": 200}
    right = dfg.plan(model, np.roll(start, 2), **options)
    left = dfg.plan(model, np.roll(start, 2), goal=start, warm_start=right, **options)
    assert (right.action, left.action) == (4, 3)


@in_float64
def test_iterations_is_the_number_that_ran(backend):
    model = dfg.Model(next_state=[[[0], [1]], [[0], [1]]], goal=[1, 2])
    assert dfg.plan(model, [1, 0], horizon=3, method="loopy-bp", iterations=1000).iterations == 2
    assert dfg.plan(model, [1, 0], horizon=3, method="vbp-channel", iterations=7).iterations == 7


def test_messages_that_would_not_fit_are_refused(backend):
    model, start = problems.grid(50, 50)
    with pytest.raises(dfg.TooLargeError, match=r"limit .* 75,000,000"):
        dfg.plan(model, start, horizon=20_000, method="aif-mp", iterations=1)
