"""How every planner begins and ends: from beliefs to fixed messages, from scores to an action."""

from typing import NamedTuple

from dfg.core import Array
from dfg.core.status import Status
from dfg.protocol.messages import AnyQuery, Decision, MessageBackend, Options, Task

OK, NOT_CONVERGED = int(Status.OK), int(Status.NOT_CONVERGED)
UNREACHABLE_GOAL, INVALID_INPUT = int(Status.UNREACHABLE_GOAL), int(Status.INVALID_INPUT)


class Priors(NamedTuple):
    """The messages that follow from the beliefs alone."""

    state: Array  # (1, S) q(x_0)
    theta: Array  # (1, H) q(θ)
    kinds: Array  # (1, kinds) Σ_θ q(θ) P
    preference: Array  # (1, S) the goal's part of every ℓ_t
    terminal: Array  # (1, S) β_T
    valid: Array


def average(backend: MessageBackend, theta: Array, table: Array) -> Array:
    """Σ_θ q(θ) table(θ, ·), for a table that may ignore θ."""
    return table if table.shape[0] == 1 else backend.log_matmul(theta, table)


def priors(backend: MessageBackend, task: Task, query: AnyQuery) -> Priors:
    state, theta, valid = backend.log_beliefs(query.state_belief, query.theta_belief)
    if task.goal_use.cautious and query.log_goal.shape[0] > 1:
        goal = backend.expectation(theta, query.log_goal)
    else:
        goal = average(backend, theta, query.log_goal)
    goal = backend.gather_sum(goal, task.goal_column)
    flat = backend.zeros(goal.shape)
    preference, terminal = (goal, flat) if task.goal_use.every_step else (flat, goal)
    kinds = average(backend, theta, task.edges.log_weights)
    return Priors(state, theta, kinds, preference, terminal, valid)


def decide(
    backend: MessageBackend,
    options: Options,
    valid: Array,
    scores: Array,
    log_z: Array,
    settled: Array,
    residual: Array,
    iterations: Array,
) -> Decision:
    """The decision for the unnormalised log q(u_0) in `scores`, whose sum adds to `log_z`."""
    probabilities, action, log_total = backend.choose(scores, options.tie)
    status = backend.select(settled, OK, NOT_CONVERGED)
    status = backend.select(action < 0, UNREACHABLE_GOAL, status)
    status = backend.select(valid, status, INVALID_INPUT)
    return Decision(probabilities, action, -(log_z + log_total), residual, iterations, status)
