"""JAX's transformations, and how often it compiles."""

import os
import subprocess
import sys
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dfg
from tests import problems
from tests.problems import CASES, Problem

pytestmark = pytest.mark.usefixtures("jax64")


EVERY_SWITCH = "loopy-vbp", "dyn-channel", "nuijten-mp", "aif-mp"


def slope(function, point, direction, step=1e-6):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


def check_gradient(function, point):
    """Finite everywhere, and right along a direction that keeps the zeros."""
    direction = np.random.default_rng(0).normal(size=point.shape) * (point > 0)
    gradient = jax.jit(jax.grad(function))(point)
    assert np.isfinite(gradient).all()
    expected = slope(function, point, direction)
    assert float(np.sum(gradient * direction)) == pytest.approx(float(expected), rel=1e-4, abs=1e-7)


@pytest.mark.parametrize(
    "options",
    [{"method": method, "iterations": 3, "damping": 0.5} for method in EVERY_SWITCH]
    + [{"method": "aif-mp", "sharpness": 5}, {"sharpness": 5}, {"method": "loopy-bp"}],
    ids=str,
)
def test_gradients_of_a_plan_with_zeros(options):
    problem = Problem.from_case(CASES[4])
    model, goal = problem.model(), problem.goal * (np.arange(20).reshape(5, 4) != 7)

    def loss(packed):
        state, theta, goal = packed[:5], packed[5:9], packed[9:].reshape(5, 4)
        plan = dfg.plan(model, state, theta, goal=goal, horizon=3, **options)
        return plan.action_probs[0] + 0.1 * plan.free_energy

    check_gradient(loss, np.r_[0.5, 0, 0.3, 0.2, 0, problem.theta_belief, goal.ravel()])


def test_gradients_of_the_filter_with_zeros():
    problem = Problem.from_case(CASES[2])
    model = problem.model()

    def loss(belief):
        first = dfg.update_belief(model, belief, [0, 1])
        second = dfg.update_belief(model, first.belief, [2, 0], 1)
        return first.log_evidence + second.log_evidence + second.theta_belief[0]

    check_gradient(loss, np.outer([0.5, 0, 0.1, 0.2, 0.1, 0.1], [0.25, 0.25, 0.5]))


@pytest.mark.parametrize("options", [{}, {"method": "vbp-channel", "iterations": 3}])
def test_jit_and_vmap_return_whole_plans(options):
    problem = Problem.from_case(CASES[0])
    model, states = problem.model(), jnp.eye(4)

    def decide(state):
        return dfg.plan(model, state, problem.theta_belief, horizon=3, **options)

    expected = decide(states)
    assert isinstance(expected.action_probs, jax.Array)
    np.testing.assert_allclose(
        jax.jit(jax.vmap(decide))(states).action_probs, expected.action_probs
    )
    np.testing.assert_allclose(
        jax.jit(decide)(states[1]).state_marginals, expected.state_marginals[1]
    )
    np.testing.assert_allclose(
        jax.jit(lambda s: decide(s).free_energy)(states), expected.free_energy
    )


def test_under_jit_faults_become_statuses():
    model, start = problems.grid(1, 4, observation=np.eye(4)[None, :, :, None])
    status = jax.jit(lambda state, goal: dfg.plan(model, state, goal=goal, horizon=2).status)
    assert status(start, start) == dfg.Status.OK
    assert status(start, start[::-1]) == dfg.Status.UNREACHABLE_GOAL
    assert status(start, start - 1) == status(2 * start, start) == dfg.Status.INVALID_INPUT
    update = jax.jit(jax.vmap(lambda y, u: dfg.update_belief(model, start[:, None], y, u).status))
    assert update(jnp.array([1, 2, 9, 1]), jnp.array([4, 4, 4, -1])).tolist() == [0, 4, 3, 3]


def test_it_follows_the_callers_precision():
    model, start = problems.grid(1, 3)
    assert dfg.plan(model, start, horizon=2).action_probs.dtype == np.float64
    with jax.enable_x64(False):
        assert dfg.plan(model, start, horizon=2).action_probs.dtype == np.float32


def test_another_backend_says_how_to_trace():
    model, start = problems.grid(1, 3)
    with dfg.use_backend("numba"), pytest.raises(ValueError, match='set_backend\\("jax"\\)'):
        jax.jit(lambda state: dfg.plan(model, state, horizon=2).action)(start)


@contextmanager
def compilations():
    events, listening = [], True

    def listen(event, duration, **_):
        if listening and event == "/jax/core/compile/backend_compile_duration":
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    listening = False  # older versions of JAX cannot unregister a listener


@pytest.mark.parametrize("options", [{}, {"method": "dyn-channel", "iterations": 2}])
def test_new_models_and_a_receding_horizon_do_not_recompile(options):
    def decide(world, horizon):
        dfg.plan(
            world.model, world.state_belief(), world.theta_belief(), horizon=horizon, **options
        )

    with compilations() as first:
        decide(dfg.envs.Wumpus(size=4, hypotheses=9), 20)
    with compilations() as later:
        for seed in range(20):
            world = dfg.envs.Wumpus(size=4, hypotheses=9, layout_seed=seed)
            decide(world, 20)
        for horizon in range(19, 0, -1):
            decide(world, horizon)
    assert (len(first), len(later)) == (1, 0)


def test_an_agents_episode_does_not_recompile():
    agent = dfg.Agent(*problems.grid(50, 50), horizon=98, max_steps=98, joint=True)
    agent.step(), agent.step()
    with compilations() as later:
        for _ in range(20):
            agent.step()
    assert not later


def test_a_batch_runs_on_the_callers_default_device():
    script = """
import jax, numpy as np, dfg
from dfg.jax import control
dfg.set_backend("jax")
used, mapped = [], control._mapped
def watched(*arguments):
    decision, pause = mapped(*arguments)
    used.append(decision.action.device.id)
    return decision, pause
control._mapped = watched
model, thetas = dfg.envs.FrozenLake().model, np.random.default_rng(0).dirichlet(np.ones(15), 600)
for device in jax.devices():
    used.clear()
    with jax.default_device(device):
        plan = dfg.plan(model, None, thetas)
        print(len(used) > 1, {*used, plan.action.device.id, dfg.plan(model).action.device.id})
"""
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu", "DFG_NUM_THREADS": "2"}
    env["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # as in this process
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.splitlines() == ["True {0}", "True {1}"]
