"""Actions that are forbidden by state, in every message-passing method."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfg
from dfg.filtering.first import first_belief
from dfg.planning import make_planner
from dfg.planning.messages import request
from tests.jax.test_jax import check_gradient
from tests.problems import THETA_PRIOR, in_float64, on_each_backend, random_problem, seeds

EVERY_WAY = [{"method": method} for method in dfg.METHODS]
EVERY_WAY += [{"method": method, "iterations": 30} for method in THETA_PRIOR]
BOTH_SCHEMES = [{"sharpness": 3}, {"method": "dyn-channel", "iterations": 3}]


def way(options):
    return "-".join(map(str, options.values()))


def restricted(seed, by_theta=True, **more):
    """A random problem, its flags (x, u, θ), and its model. Action 0 is allowed everywhere."""
    problem = random_problem(seed, **more)
    problem = problem._replace(action_prior=(problem.action_prior + 0.1) / 1.3)
    allowed = np.random.default_rng(seed).random((4, 3, 3 if by_theta else 1)) > 0.2
    allowed[:, 0] = True
    return problem, allowed, problem.model(rules=dfg.Rules(allowed=allowed))


def shortcut():
    """0 → 1 → 2 → 3 by walking. A jump would reach the goal at once, but is allowed only there."""
    walk, jump, stay = [1, 2, 3, 3], [3] * 4, range(4)
    allowed = np.ones((4, 3), bool)
    allowed[:3, 0] = False
    next_state = np.transpose([jump, stay, walk])[:, :, None]
    return dfg.Model(next_state=next_state, goal=np.eye(4)[3], rules=dfg.Rules(allowed=allowed))


@on_each_backend("options", EVERY_WAY, way)
def test_no_step_of_a_plan_takes_a_forbidden_action(backend, options):
    model, start = shortcut(), np.eye(4)[0]
    plan = dfg.plan(model, start, horizon=3, **options)
    assert plan.action_probs.tolist() == [0, 0, 1]
    backend.close(plan.state_marginals, np.eye(4))
    if plan.channels.action is not None:
        assert not np.asarray(plan.channels.action)[:, :3, 0].any()
    with pytest.raises(dfg.UnreachableGoalError):
        dfg.plan(model, start, horizon=2, **options)


@pytest.mark.parametrize("options", EVERY_WAY, ids=way)
def test_the_number_of_allowed_actions_attracts_nobody(options):
    """Two corridors lead to the goal. Every action moves on, but one corridor allows only one."""
    next_state = np.array([[1, 2, 0], [3] * 3, [4] * 3, [5] * 3, [5] * 3, [5] * 3])[:, :, None]
    allowed = np.ones((6, 3), bool)
    allowed[[1, 3], 1:] = False
    model = dfg.Model(next_state=next_state, goal=np.eye(6)[5], rules=dfg.Rules(allowed=allowed))
    plan = dfg.plan(model, np.eye(6)[0], horizon=3, **options)
    greedy = options["method"] == "loopy-vbp"  # it breaks ties for the lowest
    np.testing.assert_allclose(plan.action_probs, [1, 0, 0] if greedy else [0.5, 0.5, 0])
    either = dfg.plan(model, [0, 0.5, 0.5, 0, 0, 0], horizon=2, **options)
    np.testing.assert_allclose(either.state_marginals[0, 1:3], 0.5)


@given(seed=seeds, horizon=st.integers(1, 4))
def test_sum_product_is_exact_for_a_prior_that_is_conditioned_on_the_state(seed, horizon):
    problem, allowed, _ = restricted(seed, by_theta=False)
    problem = problem._replace(
        transition=problem.transition[:, :, :1], observation=None, theta_belief=np.ones(1)
    )
    moves, allowed = problem.transition[:, :, 0], allowed[:, :, 0]
    prior, value = allowed * problem.action_prior, problem.goal
    for _ in range(horizon - 1):
        value = np.einsum("yxu,y,xu->x", moves, value, prior) / prior.sum(axis=1)
    first = problem.action_prior * allowed[problem.state_belief > 0].all(axis=0)
    weights = np.einsum("yxu,y,x,u->u", moves, value, problem.state_belief, first / first.sum())
    model = problem.model(rules=dfg.Rules(allowed=allowed))
    plan = dfg.plan(model, problem.state_belief[None], horizon=horizon, method="loopy-bp")
    np.testing.assert_allclose(np.exp(-plan.free_energy[0]) * plan.action_probs[0], weights)


@pytest.mark.parametrize("options", EVERY_WAY, ids=way)
def test_allowing_everything_changes_nothing(options):
    problem = random_problem(3, every_step=True)
    everywhere = problem.model(rules=dfg.Rules(allowed=np.ones((4, 3))))
    plans = [problem.plan(model, horizon=3, **options) for model in (everywhere, None)]
    for field in ("action_probs", "free_energy", "state_marginals"):
        np.testing.assert_allclose(*(getattr(plan, field) for plan in plans), atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"method": method, "iterations": 4, "damping": 0.5} for method in dfg.METHODS]
    + [{"method": method, "sharpness": 7} for method in THETA_PRIOR],
    ids=way,
)
@pytest.mark.parametrize("backend", ["numba", "jax"], indirect=True)
@settings(max_examples=10)
@given(seed=seeds, horizon=st.integers(3, 4))  # JAX compiles for each
def test_the_backends_agree_with_the_oracle(backend, options, seed, horizon):
    problem, allowed, model = restricted(seed, every_step=True)
    beliefs = problem.state_belief[None], problem.theta_belief
    plan = dfg.plan(model, *beliefs, horizon=horizon, **options)
    with dfg.use_backend("reference"):
        expected = dfg.plan(model, *beliefs, horizon=horizon, **options)
    backend.close(plan.action_probs, expected.action_probs, 1e-7)
    backend.close(plan.free_energy, expected.free_energy, 1e-7)
    if backend.name == "numba" or "sharpness" in options:
        backend.close(plan.state_marginals, expected.state_marginals, 1e-7)
    is_open = allowed[problem.state_belief > 0][:, :, problem.theta_belief > 0].all(axis=(0, 2))
    assert not np.asarray(plan.action_probs)[0, ~is_open].any()


def doors(**changes):
    """Each door is allowed only if it is the unlocked one, which a look reveals."""
    parts = {
        "start": "hall",
        "actions": ["left", "right", "look"],
        "hypotheses": ["left", "right"],
        "step": lambda x, action, _: "looking" if action == "look" else "out",
        "sensors": {"sign": lambda x, unlocked: unlocked if x == "looking" else None},
        "allowed": lambda x, action, unlocked: action in ("look", unlocked),
        "success": lambda x, _: x == "out",
        "max_steps": 2,
    }
    return dfg.build_model(**parts | changes)


@pytest.mark.parametrize("method", dfg.METHODS)
def test_a_plan_counts_on_an_action_under_the_hypotheses_that_allow_it(method):
    assert dfg.plan(doors(), method=method).action_name == "look"
    agent = dfg.Agent(doors(), method=method)
    assert (agent.step([None]), agent.step(["right"])) == (2, 1)


@on_each_backend("options", BOTH_SCHEMES, way)
def test_the_faintest_possibility_closes_an_action(backend, options):
    model = doors()
    sure, nearly = [1, 0], [1, 1e-300]
    assert dfg.plan(model, "hall", sure, **options).action_probs[0] > 0
    assert dfg.plan(model, "hall", nearly, **options).action_probs.tolist() == [0, 0, 1]
    batch = dfg.plan(model, "hall", [sure, nearly], **options)
    assert (np.asarray(batch.action_probs)[:, 0] > 0).tolist() == [True, False]
    assert dfg.plan(shortcut(), [1e-300, 0, 0, 1], horizon=3, **options).action_probs[0] == 0


@on_each_backend("options", BOTH_SCHEMES, way)
def test_no_open_action_is_an_error_or_a_status(backend, options):
    model = doors(actions=["left", "right"])
    cause = "No action is open.* left in state hall under hypothesis right; right in state hall"
    with pytest.raises(dfg.UnreachableGoalError, match=cause):
        dfg.plan(model, "hall", [1, 1e-300], **options)
    with pytest.raises(dfg.UnreachableGoalError, match=cause):
        dfg.Agent(model, method="precise-info-seeking").step([None])
    with pytest.raises(dfg.InvalidInputError, match="theta_belief"):
        dfg.plan(model, "hall", [2, 2], **options)
    batch = dfg.plan(model, "hall", [[0.5, 0.5], [0, 1], [2, 2], [np.nan, 1]], **options)
    names = [dfg.Status(code).name for code in batch.status.tolist()]
    assert names[0] == "NO_OPEN_ACTION"
    assert names[2:] == ["INVALID_INPUT"] * 2
    assert (batch.action.tolist(), batch.ok.tolist()) == ([-1, 1, -1, -1], [0, 1, 0, 0])
    assert batch.action_probs.tolist() == [[0, 0], [0, 1], [0, 0], [0, 0]]
    assert batch.free_energy[0] == np.inf


def test_an_episode_that_has_ended_forbids_nothing():
    def model(**rules):
        rules = dfg.Rules(allowed=[[1, 0], [0, 0]], **rules)
        return dfg.Model(next_state=np.ones((2, 2, 1), int), goal=[0, 1], rules=rules)

    assert dfg.plan(model(terminal=[[0], [1]]), [0.5, 0.5], horizon=3).action == 0
    with pytest.raises(dfg.UnreachableGoalError, match="No action is open"):
        dfg.plan(model(), [0.5, 0.5], horizon=3)


def test_an_action_with_no_prior_is_not_open():
    rules = dfg.Rules(allowed=[[0, 1]])
    model = dfg.Model(next_state=[[[0], [0]]], goal=[1], action_prior=[1, 0], rules=rules)
    with pytest.raises(dfg.UnreachableGoalError, match=r"forbids action 0 in state 0\."):
        dfg.plan(model, [1], horizon=1)


@pytest.mark.parametrize("joint", [True, False])
@on_each_backend("method", ["loopy-bp", "precise-info-seeking"])
def test_an_agent_judges_what_is_open_on_its_whole_joint_belief(backend, method, joint):
    """Action 0 is the best in state 0 and forbidden in state 1. Action 1 is forbidden only at a
    pair that the marginals hold possible, and the joint belief does not."""
    allowed = np.ones((4, 3, 2), bool)
    allowed[1, 0] = allowed[0, 1, 1] = False
    next_state = np.array([[3, 2, 0], [3, 2, 1], [2] * 3, [3] * 3])[:, :, None]
    model = dfg.Model(next_state=next_state, goal=[0, 0, 1, 9], rules=dfg.Rules(allowed=allowed))
    belief = first_belief(model, [0.5, 0.5, 0, 0], [0.5, 0.5])
    logs = np.full((3, 4, 2), -np.inf)
    logs[:, 0, 0], logs[:, 1, 1] = 0, [0, -2000, -np.inf]
    planner = make_planner(method, model, {"horizon": 1, "joint": joint}, {})
    choice = planner.choose(belief.with_joint(logs), 1)
    assert choice.action.tolist() == [1, 1, 0]
    assert not choice.action_probs[:2, 0].any()


@pytest.mark.parametrize("method", ["vbp-channel", "nuijten-mp", "aif-mp"])
def test_a_warm_start_opens_and_closes_actions(method):
    model, options = doors(), {"method": method, "iterations": 200}
    sure = dfg.plan(model, "hall", "left", **options)
    unsure = dfg.plan(model, warm_start=sure, **options)
    assert unsure.action_probs.tolist() == [0, 0, 1]
    again = dfg.plan(model, "looking", "right", horizon=1, warm_start=unsure, **options)
    assert again.action_probs.tolist() == [0, 1, 0]


def test_a_trace_ends_at_the_plan():
    problem, _, model = restricted(5)
    options = {"horizon": 3, "method": "dyn-channel", "iterations": 5}
    course = dfg.trace(model, problem.state_belief, problem.theta_belief, **options)
    np.testing.assert_allclose(course.action_probs[-1], problem.plan(model, **options).action_probs)


@in_float64
def test_items_that_share_a_sweep_keep_their_own_open_actions(backend, monkeypatch):
    model, states = restricted(2)[2], np.eye(4)[[0, 1, 2, 3, 1, 0]]
    thetas = np.array([[1, 0, 0], [0.2, 0.3, 0.5]])[[0, 1, 1, 0, 0, 1]]
    apart = dfg.plan(model, states, thetas, horizon=3, sharpness=2)
    monkeypatch.setattr(request, "WORTH_SHARING", 0)
    monkeypatch.setattr(request, "GROUP_OVERHEAD", 0)
    monkeypatch.setattr(apart._request, "schemes", apart._request.schemes._replace(solve=None))
    shared = dfg.plan(model, states, thetas, horizon=3, sharpness=2)
    for field in ("action_probs", "free_energy", "status"):
        backend.close(getattr(shared, field), np.asarray(getattr(apart, field)))


@pytest.mark.parametrize("options", BOTH_SCHEMES, ids=way)
def test_jit_vmap_and_grad(jax64, options):
    model = restricted(2)[2]

    def decide(state, theta):
        return dfg.plan(model, state, theta, horizon=3, **options)

    states, theta = np.eye(4), np.array([0.4, 0, 0.6])
    mapped = jax.jit(jax.vmap(lambda state: decide(state, theta)))(states)
    np.testing.assert_allclose(mapped.action_probs, decide(states, theta).action_probs)
    assert (mapped.action_probs == 0).any()

    def loss(packed):
        plan = decide(packed[:4], packed[4:])
        return plan.action_probs[0] + 0.1 * plan.free_energy

    check_gradient(loss, np.r_[0.7, 0, 0.3, 0, theta])
    stuck = doors(actions=["left", "right"])
    status = jax.jit(lambda theta: dfg.plan(stuck, "hall", theta, **options).status)
    assert status(np.array([0.5, 0.5])) == dfg.Status.NO_OPEN_ACTION
