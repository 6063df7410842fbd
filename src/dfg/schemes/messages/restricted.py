"""The planners for a model that forbids actions by state: the same schemes, with another prior.

The edges already have weight zero where their action is forbidden. Left at that, a planner that
sums over actions would shun states that allow few, so each state's prior is scaled back up to what
it would be with all of them. The first step's prior is on the open actions only.
"""

from dfg.core import Array
from dfg.core.status import Status
from dfg.protocol.control import Form
from dfg.protocol.messages import (
    Channels,
    Decision,
    Extras,
    MessageBackend,
    Messages,
    RestrictedQuery,
    Task,
)
from dfg.schemes.messages.decision import UNREACHABLE_GOAL, average
from dfg.schemes.messages.iteration import solve as plain_iterate
from dfg.schemes.messages.outright import Swept, first_scores, sharpness_of
from dfg.schemes.messages.outright import explain as plain_explain
from dfg.schemes.messages.outright import finish as plain_finish
from dfg.schemes.messages.outright import sweep as plain_sweep

NO_OPEN_ACTION, ZERO = int(Status.NO_OPEN_ACTION), float("-inf")


def _first_prior(
    backend: MessageBackend, task: Task, query: RestrictedQuery, softness: float
) -> Array:
    """p_0(u), (1, A, 1). `softness` is 1 for a sum over actions, and falls to 0 for a maximum."""
    prior = backend.multiply(task.log_action_prior.reshape(1, -1), query.log_open.reshape(1, -1))
    share = backend.log_sum(prior)[0]
    return (prior - softness * backend.select(share > ZERO, share, 0.0)).reshape(1, -1, 1)


def _later_prior(
    backend: MessageBackend, task: Task, query: RestrictedQuery, softness: float
) -> Array:
    """p_t(u | x), (1, A, S), wherever u is allowed."""
    _, theta, valid = backend.log_beliefs(query.state_belief, query.theta_belief)
    share = backend.select(valid, average(backend, theta, query.log_share), query.log_share[:1])
    return backend.divide(task.log_action_prior, softness * share.reshape(1, 1, -1))


def _prior_by_step(
    backend: MessageBackend, task: Task, query: RestrictedQuery, softness: float, steps: int
) -> Array:
    later = _later_prior(backend, task, query, softness)
    first = backend.multiply(
        _first_prior(backend, task, query, softness), backend.zeros(later.shape)
    )
    rows = backend.multiply(backend.zeros((steps, 1)), later.reshape(1, -1))
    return backend.put(rows, 0, first.reshape(1, -1)).reshape(steps, later.shape[1], -1)


def _with_prior(task: Task, prior: Array) -> Task:
    switches, goal_use, options, edges, sensors, _, goal_column, averages_logs = task
    return Task(switches, goal_use, options, edges, sensors, prior, goal_column, averages_logs)


def _with_cause(backend: MessageBackend, query: RestrictedQuery, decision: Decision) -> Decision:
    probabilities, action, free_energy, residual, iterations, status = decision
    is_closed = backend.log_sum(query.log_open.reshape(1, -1))[0] == ZERO
    status = backend.select(is_closed & (status == UNREACHABLE_GOAL), NO_OPEN_ACTION, status)
    return Decision(probabilities, action, free_energy, residual, iterations, status)


def sweep(backend: MessageBackend, task: Task, query: RestrictedQuery) -> Swept:
    """Q_0 comes without a prior, since which actions are open depends on q(x_0)."""
    prior = _later_prior(backend, task, query, 1 / sharpness_of(task.switches, task.options))
    values, local, scale, sharpness, residual = plain_sweep(
        backend, _with_prior(task, prior), query
    )
    return Swept(backend.divide(values, prior[0]), local, scale, sharpness, residual)


def _opened(backend: MessageBackend, task: Task, query: RestrictedQuery, swept: Swept) -> Swept:
    values, local, scale, sharpness, residual = swept
    values = backend.multiply(values, _first_prior(backend, task, query, 1 / sharpness)[0])
    return Swept(values, local, scale, sharpness, residual)


def finish(backend: MessageBackend, task: Task, query: RestrictedQuery, swept: Swept) -> Decision:
    decision = plain_finish(backend, task, query, _opened(backend, task, query, swept))
    return _with_cause(backend, query, decision)


def scores(backend: MessageBackend, task: Task, query: RestrictedQuery) -> Array:
    swept = _opened(backend, task, query, sweep(backend, task, query))
    return first_scores(backend, query, swept)[0] + swept.log_scale


def solve(backend: MessageBackend, task: Task, query: RestrictedQuery) -> Decision:
    return finish(backend, task, query, sweep(backend, task, query))


@Form.STRAIGHT
def explain(
    backend: MessageBackend, task: Task, query: RestrictedQuery, flat: Array
) -> tuple[Array, Channels]:
    prior = _prior_by_step(
        backend, task, query, 1 / sharpness_of(task.switches, task.options), len(flat) - 1
    )
    return plain_explain(backend, _with_prior(task, prior), query, flat)


def iterate(
    backend: MessageBackend, task: Task, query: RestrictedQuery, extras: Extras, start: Messages
) -> tuple[Decision, Messages]:
    # An action channel sums to 1 over the allowed actions already.
    softness = 0.0 if task.switches.action_channel or task.switches.greedy else 1.0
    prior = _prior_by_step(backend, task, query, softness, len(start.backward) - 1)
    decision, messages = plain_iterate(backend, _with_prior(task, prior), query, extras, start)
    return _with_cause(backend, query, decision), messages


def iterate_for_action(
    backend: MessageBackend, task: Task, query: RestrictedQuery, extras: Extras, start: Messages
) -> Decision:
    return iterate(backend, task, query, extras, start)[0]
