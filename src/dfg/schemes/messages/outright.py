"""The limit of the three θ-prior planners, in one backward sweep.

With θ held at its prior the graph is a chain. The observation channels harden on their own, the
dynamics channel settles at r(x'|x,u) ∝ √(P̄ ℓβ), and the action channel sharpens into a soft max.
"""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.messages import (
    AnyQuery,
    Backup,
    Channels,
    Decision,
    Kernel,
    MessageBackend,
    Options,
    Switches,
    Task,
    Trellis,
)
from dfg.schemes.messages.decision import Priors, decide, priors

HARDENING_ROUNDS = 1250  # 20,000 iterations, as many as a planner has to settle by default


class Reduced(NamedTuple):
    """The chain that is left once θ is summed out."""

    given: Priors
    trellis: Trellis
    backup: Backup
    observation_channel: Array
    masses: Array
    residual: Array  # 0, unless an observation channel has not finished hardening


class Swept(NamedTuple):
    """All of a plan that does not depend on q(x_0)."""

    values: Array  # (A, S) Q_0
    local: Array
    log_scale: Array
    sharpness: Array
    residual: Array


def sharpness_of(on: Switches, options: Options) -> float:
    return options.sharpness if on.action_channel else 1.0


def reduce(backend: MessageBackend, task: Task, query: AnyQuery) -> Reduced:
    given, sensors, on = priors(backend, task, query), task.sensors, task.switches
    masses = backend.column_masses(sensors, given.theta)
    by_table, observation_channel, residual = backend.harden(
        sensors.log_columns, masses, sensors.log_limit, sensors.contested, HARDENING_ROUNDS
    )
    local = backend.multiply(backend.gather_sum(by_table, sensors.table_of), given.preference)
    kernel = Kernel(task.log_action_prior, given.kinds, backend.zeros(local.shape))
    temper, sharpness = 0.5 if on.dynamics_channel else 1.0, sharpness_of(on, task.options)
    backup = Backup(temper, sharpness, greedy=False, averages_logs=task.averages_logs)
    trellis = Trellis(task.edges, kernel, local, task.options.horizon)
    return Reduced(given, trellis, backup, observation_channel, masses, residual)


def sweep(backend: MessageBackend, task: Task, query: AnyQuery) -> Swept:
    """It keeps no messages, so its memory does not grow with the horizon."""
    chain = reduce(backend, task, query)
    values, log_scale = backend.sweep(chain.trellis, chain.given.terminal, chain.backup)
    return Swept(values, chain.trellis.local, log_scale, chain.backup.sharpness, chain.residual)


def first_scores(backend: MessageBackend, query: AnyQuery, swept: Swept) -> tuple[Array, Array]:
    """log q(u_0) up to a constant, and whether the beliefs are valid."""
    state, _, valid = backend.log_beliefs(query.state_belief, query.theta_belief)
    start = backend.multiply(state, swept.local)
    return backend.first_action(swept.values, start, swept.sharpness), valid


def finish(backend: MessageBackend, task: Task, query: AnyQuery, swept: Swept) -> Decision:
    (first, valid), residual = first_scores(backend, query, swept), swept.residual
    return decide(backend, task.options, valid, first, swept.log_scale, residual == 0, residual, 1)


def solve(backend: MessageBackend, task: Task, query: AnyQuery) -> Decision:
    return finish(backend, task, query, sweep(backend, task, query))


def scores(backend: MessageBackend, task: Task, query: AnyQuery) -> Array:
    """log q(u_0) less the free energy, (1, A), which no underflow can lose."""
    swept = sweep(backend, task, query)
    return first_scores(backend, query, swept)[0] + swept.log_scale


@Form.STRAIGHT
def explain(
    backend: MessageBackend, task: Task, query: AnyQuery, flat: Array
) -> tuple[Array, Channels]:
    """The state marginals and the channels. `flat` is zero, with the marginals' shape."""
    given, trellis, backup, observation, masses, _ = reduce(backend, task, query)
    edges, _, local, horizon = trellis
    beta, values, _ = backend.backward(trellis, given.terminal, backup, flat, 1.0)
    policy = backend.normalise(backup.sharpness * backend.normalise(values))
    by_kind, by_target = given.kinds, flat[1:]  # an expectation takes the moves as they come
    if backup.averages_logs is None:
        by_kind = backup.temper * given.kinds
        by_target = backup.temper * backend.multiply(beta[1:], local)
    by_row = backend.sum_by_row(edges, by_kind, by_target, values.shape[1])
    posterior = Kernel(backend.divide(policy, by_row), by_kind, by_target)
    start = backend.normalise(given.state + local + beta[:1])
    marginals = backend.forward(Trellis(edges, posterior, flat, horizon), start, flat, 1.0)

    claims = task.sensors.log_columns + 2 * observation + masses
    outcome = 0.5 * backend.log_sum(claims.reshape(1, claims.shape[0], -1))
    outcome = backend.normalise(outcome.reshape(1, claims.shape[1], -1))
    return marginals, Channels(policy, Kernel(by_row, by_kind, by_target), observation, outcome)
