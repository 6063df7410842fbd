"""Whole planners from `dfg.ops` alone, by the steps of docs/planners.md, against `dfg.plan`."""

import numpy as np
import pytest

from dfg import ops
from tests.problems import random_problem

T, S, A, H = 3, 4, 3, 3
ITERATIONS, DAMPING = 4, 0.6


def update_channels(region, action, dynamics):
    """Step 8 for r(u|x) and r(x'|x,u)."""
    new_dynamics, pair = ops.compute_dyn_channels_and_pair_marginal(region)
    return (
        ops.damp_log_channel(action, pair, DAMPING, 2),
        ops.damp_log_channel(dynamics, new_dynamics, DAMPING, 2),
    )


def kernels_of(P, action, dynamics):
    """P · r(u|x) / r(x'|x,u), with axes (T, x_old, x_new, θ, u)."""
    weighted = P.swapaxes(0, 1)[None] + action[:, :, None, None]
    return ops.safe_log_div(weighted, dynamics[:, :, :, None])


def aif_mp(state, theta, P, B, C, prior):
    action, dynamics = np.zeros((T, S, A)), np.zeros((T, S, S, A))
    channel, outcome = np.zeros(B.shape), np.zeros(B.shape[:-1])
    beta = flat = np.zeros((T + 1, S))
    cavity = np.tile(theta, (T + 1, 1))
    for _ in range(ITERATIONS):
        kernels = kernels_of(P, action, dynamics)
        reduced = ops.compute_log_reduced(kernels, cavity[:-1])
        o, channel, outcome = ops.update_observation(B, theta, channel, outcome, DAMPING)
        local = o + ops.compute_pref_to_x_msgs(C, cavity)
        alpha = ops.forward_pass(reduced, state, prior, local)
        beta, actions = ops.backward_pass(
            reduced, alpha, flat[0], prior, local, log_previous=beta, damping=DAMPING
        )
        # α cancels in both conditionals, so a flat one defines them at every state.
        region = ops.compute_dyn_region_beliefs(kernels, flat, beta, local, cavity[:-1], prior)
        action, dynamics = update_channels(region, action, dynamics)
    return actions[0]


def dyn_channel(state, theta, P, B, C, prior):
    action, dynamics = np.zeros((T, S, A)), np.zeros((T, S, S, A))
    from_dynamics, flat = np.zeros((T, H)), np.zeros((T + 1, S))
    from_goal = silent = np.zeros((T + 1, H))
    for _ in range(ITERATIONS):
        cavity, _, goal_cavity = ops.compute_theta_cavities_extended(
            theta, from_dynamics, silent, from_goal
        )
        kernels = kernels_of(P, action, dynamics)
        reduced = ops.compute_log_reduced(kernels, cavity)
        local = ops.compute_pref_to_x_msgs(C, goal_cavity)
        alpha = ops.forward_pass(reduced, state, prior, local)
        beta, actions = ops.backward_pass(reduced, alpha, flat[0], prior, local)
        from_dynamics = ops.compute_dyn_to_theta_msgs(kernels, alpha, beta, local, prior)
        from_goal = ops.compute_pref_to_theta_msgs(C, alpha, beta, flat)
        region = ops.compute_dyn_region_beliefs(kernels, flat, beta, local, cavity, prior)
        action, dynamics = update_channels(region, action, dynamics)
    return actions[0]


@pytest.mark.parametrize("backend", ["reference", "numba"], indirect=True)
@pytest.mark.parametrize(("method", "rebuilt"), [("aif-mp", aif_mp), ("dyn-channel", dyn_channel)])
def test_a_planner_can_be_rebuilt(backend, method, rebuilt):
    for seed in range(3):
        problem = random_problem(seed, (S, A, H), every_step=True, zeros=0)
        plan = problem.plan(horizon=T, method=method, iterations=ITERATIONS, damping=DAMPING)
        backend.close(rebuilt(*map(ops.safe_log, problem)), plan.action_probs)
