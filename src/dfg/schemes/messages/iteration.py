"""The published iterations of all eight planners (Nuijten et al., arXiv:2606.04935).

`step` is one iteration, numbered as in docs/planners.md. The dynamics channel stays a product of
a term in the edge's kind, one in x' and one in (x, u) under every update, so it is stored that
way, and nothing here has an entry for each edge.
"""

from collections.abc import Callable
from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.control import STEP_OVERHEAD
from dfg.protocol.messages import (
    Backup,
    Channels,
    Decision,
    Extras,
    Kernel,
    MessageBackend,
    Messages,
    Query,
    Task,
    ThetaMessages,
)
from dfg.schemes.messages.decision import Priors, average, decide, priors

INFINITY = float("inf")
SWING = 1e-2  # growth above this that fails to shrink is an oscillation
STILL = 1e-14  # growth below this is rounding, and further iterations would change nothing


class Problem(NamedTuple):
    """What stays fixed while iterating."""

    task: Task
    extras: Extras
    given: Priors
    masses: Array  # q(θ) summed over each observation column
    goal: Array  # (H|1, S) C, where the planner infers θ
    goal_by_state: Array  # its transpose
    weights_by_kind: Array  # (kinds, H|1) of the θ edges
    negentropy_by_state: Array


class Factors(NamedTuple):
    """The chain that the state messages run on, with θ summed out."""

    cavity: ThetaMessages
    kernel: Kernel  # R_t
    observation: Array  # o_t
    local: Array  # ℓ_t
    observation_channel: Array  # already updated: these two do not wait for the state messages
    outcome_channel: Array
    theta_log_z: Array  # what θ adds to the chain's log Z


class Progress(NamedTuple):
    messages: Messages
    residual: Array
    moving: Array
    theta_damping: Array  # 1 in the published iterations
    theta_growth: Array


def init(zeros: Callable[..., Array], task: Task, n_hypotheses: int, steps: int) -> Messages:
    """Flat messages and channels for `steps` steps, with one entry where a planner has no use."""
    on = task.switches
    n_actions, n_states = task.log_action_prior.shape[1], task.goal_column.shape[1]
    rows, states, unused = (steps, n_actions, n_states), (steps + 1, n_states), (1, 1, 1)
    weights, columns = task.edges.log_weights.shape, task.sensors.log_columns.shape
    kinds_vary = not on.observation_channels and weights[0] > 1
    local_varies = on.ambiguity or _goal_needs_cavity(task, n_hypotheses)
    dynamics = Kernel(
        zeros(rows if on.dynamics_channel else unused),
        zeros((steps if kinds_vary and on.dynamics_channel else 1, weights[1])),
        zeros((steps if on.dynamics_channel else 1, n_states)),
    )
    thetas = (steps + 1, n_hypotheses)
    return Messages(
        Channels(
            zeros(rows if on.action_channel else unused),
            dynamics,
            zeros(columns if on.observation_channels else unused),
            zeros((1, *columns[1:]) if on.observation_channels else unused),
        ),
        ThetaMessages(zeros((steps, n_hypotheses)), zeros(thetas), zeros(thetas)),
        zeros((steps, n_actions)),
        zeros(states if on.ambiguity else (1, n_states)),
        zeros(states if local_varies else (1, n_states)),
        zeros(states),
        zeros(states),
        zeros((1, n_actions)) - INFINITY,  # so that the first iteration counts as a change
    )


def _goal_needs_cavity(task: Task, n_hypotheses: int) -> bool:
    """Whether the preference factors take part in the loops through θ."""
    coupled = task.goal_use.every_step and not task.goal_use.cautious and n_hypotheses > 1
    return coupled and not task.switches.observation_channels


def _factors(backend: MessageBackend, problem: Problem, old: Messages) -> Factors:
    """Steps 1 to 3."""
    task, given, channels = problem.task, problem.given, old.channels
    on, n_actions = task.switches, task.log_action_prior.shape[1]

    # 1. θ cavities
    cavity, theta_log_z = ThetaMessages(given.theta, given.theta, given.theta), 0.0
    kinds = given.kinds
    if not on.observation_channels:
        cavity, theta_log_z = backend.cavities(given.theta, old.to_theta)
        kinds = average(backend, cavity.dynamics, task.edges.log_weights)

    # 2. Reduce: R = Σ_θ P cavity · p(u) r(u|x) / r(x'|x,u)
    by_row, by_target = task.log_action_prior, channels.dynamics.by_target
    if on.ambiguity:
        by_row = backend.multiply(old.action_prior.reshape(-1, n_actions, 1), by_row)
    if on.action_channel:
        by_row = backend.multiply(channels.action, by_row)
    if on.dynamics_channel:
        by_row = backend.multiply(channels.dynamics.by_row, by_row)
        kinds = backend.divide(kinds, channels.dynamics.by_kind)
        by_target = backend.divide(backend.zeros(by_target.shape), by_target)

    # 3. Local messages
    observation, channel, outcome = old.ambiguity, channels.observation, channels.outcome
    if on.observation_channels:
        by_table, channel, outcome = backend.update_observation(
            task.sensors.log_columns, problem.masses, channel, outcome, task.options.damping
        )
        observation = backend.gather_sum(by_table, task.sensors.table_of)
    preference = given.preference
    if _goal_needs_cavity(task, given.theta.shape[1]):
        preference = backend.log_matmul(cavity.preference, problem.goal)
    local = backend.multiply(observation, preference)
    kernel = Kernel(by_row, kinds, by_target)
    return Factors(cavity, kernel, observation, local, channel, outcome, theta_log_z)


def _backward(
    backend: MessageBackend, problem: Problem, factors: Factors, previous: Array, damping: float
) -> tuple[Array, Array, Kernel, Array, Array]:
    """Steps 4 and 6: β, Q, the kernel to go forward with, q(u_0) unnormalised, and β's scale."""
    task, kernel = problem.task, factors.kernel
    beta, values, log_scale = backend.backward(
        task.edges,
        kernel,
        factors.local,
        problem.given.terminal,
        Backup(1.0, 1.0, task.switches.greedy),
        previous,
        damping,
        task.options.horizon,
    )
    if task.switches.greedy:
        best = backend.best_actions(values)
        values = backend.multiply(values, best)
        kernel = Kernel(backend.multiply(best, kernel.by_row), kernel.by_kind, kernel.by_target)
    start = backend.multiply(problem.given.state, factors.local[:1])
    return beta, values, kernel, backend.first_action(values[0], start, 1.0), log_scale


def _to_theta(
    backend: MessageBackend,
    problem: Problem,
    factors: Factors,
    old: Messages,
    leaving: Array,
    arriving: Array,
    around: Array,
) -> ThetaMessages:
    """Step 7, from α_t ℓ_t, from what the edges arrive at, and from α_t β_t."""
    on, horizon = problem.task.switches, problem.task.options.horizon
    dynamics, observation, preference = old.to_theta
    if problem.weights_by_kind.shape[1] > 1:
        by_row = leaving.reshape(leaving.shape[0], 1, -1)
        if not on.greedy:
            by_row = backend.multiply(factors.kernel.by_row, by_row)
        kinds = backend.sum_by_kind(problem.extras.theta_edges, by_row, arriving)
        if on.dynamics_channel:
            kinds = backend.divide(kinds, old.channels.dynamics.by_kind)
        dynamics = backend.log_matmul(kinds, problem.weights_by_kind)
        dynamics = backend.within(backend.normalise(dynamics), horizon)
    if on.ambiguity:
        observation = backend.expectation(backend.normalise(around), problem.negentropy_by_state)
        observation = backend.within(backend.normalise(observation), horizon + 1)
    if on.goal_informs_theta and _goal_needs_cavity(problem.task, dynamics.shape[1]):
        seen = backend.multiply(around, factors.observation)
        preference = backend.log_matmul(seen, problem.goal_by_state)
        preference = backend.within(backend.normalise(preference), horizon + 1)
    return ThetaMessages(dynamics, observation, preference)


def _steadied(
    backend: MessageBackend, task: Task, progress: Progress, new: ThetaMessages
) -> tuple[ThetaMessages, Array, Array]:
    """The messages to θ, their damping from now on, and how much they rose.

    All T factors react to θ at once, so their messages can overshoot and swing for ever. When
    asked to settle, each swing that fails to shrink damps them more, which moves no fixed point.
    """
    old, growth = progress.messages.to_theta, 0.0
    for group in range(3):
        growth = _larger(backend, growth, backend.growth(old[group], new[group]))
    swinging = (
        (task.options.stop_at > 0) & (growth > SWING) & (growth > 0.9 * progress.theta_growth)
    )
    least = 0.5 / (task.options.horizon + 1)
    weight = _larger(backend, backend.select(swinging, 0.7, 1.0) * progress.theta_damping, least)
    dynamics = backend.blend(old.dynamics, new.dynamics, weight)
    observation = backend.blend(old.observation, new.observation, weight)
    preference = backend.blend(old.preference, new.preference, weight)
    return ThetaMessages(dynamics, observation, preference), weight, growth


def _channels(
    backend: MessageBackend,
    task: Task,
    factors: Factors,
    old: Channels,
    values: Array,
    arriving: Array,
) -> Channels:
    """Step 8: damp each channel towards its conditional in the region belief."""
    action, dynamics, damping = old.action, old.dynamics, task.options.damping
    if task.switches.action_channel:
        action = backend.normalise(backend.blend(action, values, damping))
    if task.switches.dynamics_channel:
        by_kind = backend.blend(dynamics.by_kind, factors.kernel.by_kind, damping)
        by_target = backend.blend(dynamics.by_target, arriving, damping)
        by_row = backend.sum_by_row(task.edges, by_kind, by_target, values.shape[1])
        dynamics = Kernel(by_row, by_kind, by_target)
    return Channels(action, dynamics, factors.observation_channel, factors.outcome_channel)


def _growth(backend: MessageBackend, old: Messages, new: Messages) -> Array:
    """The largest rise of any log message, but for those that `step` measures itself.

    Falls do not count: a hardening channel's losers fall for ever, long after they matter.
    """
    largest = 0.0
    for before, after in (
        (old.backward, new.backward),
        (old.action_prior, new.action_prior),
        (old.channels.dynamics.by_kind, new.channels.dynamics.by_kind),
        (old.channels.dynamics.by_target, new.channels.dynamics.by_target),
    ):
        largest = _larger(backend, largest, backend.growth(before, after))
    largest = _larger(backend, largest, backend.growth(old.channels.outcome, new.channels.outcome))
    hardening = backend.growth(old.channels.observation, new.channels.observation)
    return _larger(backend, largest, hardening)


def _larger(backend: MessageBackend, a: Array, b: Array) -> Array:
    return backend.select(a > b, a, b)


def step(backend: MessageBackend, problem: Problem, progress: Progress) -> Progress:
    """One iteration."""
    task, old = problem.task, progress.messages
    on, options = task.switches, task.options
    infers_theta = not on.observation_channels
    inertia = 1.0 if infers_theta else options.damping

    factors = _factors(backend, problem, old)
    local = factors.local

    # 4. Backward, and 6. Action
    beta, values, kernel, scores, _ = _backward(backend, problem, factors, old.backward, inertia)
    beta = backend.normalise(beta)
    arriving = backend.multiply(backend.multiply(beta, local)[1:], kernel.by_target)

    # 5. Forward
    alpha = old.forward
    if infers_theta or on.track_forward:
        alpha = backend.forward(
            task.edges, kernel, local, problem.given.state, alpha, inertia, options.horizon
        )

    # 7. Messages to θ
    to_theta, action_prior, ambiguity = old.to_theta, old.action_prior, old.ambiguity
    theta_damping, theta_growth = progress.theta_damping, 0.0
    if infers_theta:
        leaving, around = backend.multiply(alpha, local)[:-1], backend.multiply(alpha, beta)
        to_theta = _to_theta(backend, problem, factors, old, leaving, arriving, around)
        to_theta, theta_damping, theta_growth = _steadied(backend, task, progress, to_theta)

        # 8. Updates
        if on.ambiguity:
            ambiguity = backend.expectation(factors.cavity.observation, problem.extras.negentropy)
            entropy = backend.successor_entropy(
                task.edges, leaving, arriving, factors.cavity.dynamics, values.shape[1]
            )
            # Dividing by p(u) here replaces it when step 2 multiplies, and keeps its zeros.
            prior = task.log_action_prior.reshape(1, -1)
            allowed = backend.multiply(entropy, backend.divide(prior, prior))
            action_prior = backend.divide(backend.normalise(allowed), prior)
    channels = _channels(backend, task, factors, old.channels, values, arriving)

    first_action = backend.normalise(scores)
    new = Messages(channels, to_theta, action_prior, ambiguity, local, alpha, beta, first_action)
    growth = _larger(backend, _growth(backend, old, new), theta_growth)
    deciding = backend.growth(old.first_action, first_action)
    # Two actions a gap g apart part at rate g, which moves their state's value at rate g².
    parting = backend.growth(old.channels.action, channels.action)
    residual = _larger(backend, deciding, _larger(backend, growth, parting**2) / options.slack)
    still = (deciding <= STILL) & (growth <= STILL) & (parting <= STILL)
    moving = backend.select(still, False, residual > options.stop_at)
    return Progress(new, residual, moving, theta_damping, theta_growth)


def step_work(task: Task, n_hypotheses: int) -> float:
    """About how many edges one iteration visits, or their like in time."""
    visits = task.edges.row.size * (n_hypotheses if task.switches.ambiguity else 1)
    by_step = float(visits + task.edges.log_weights.size)
    return task.options.horizon * by_step + task.sensors.log_columns.size + STEP_OVERHEAD


def solve(
    backend: MessageBackend, task: Task, query: Query, extras: Extras, start: Messages
) -> tuple[Decision, Messages]:
    """Iterate from `start` until the messages settle or the iterations run out."""
    given = priors(backend, task, query)
    problem = Problem(
        task,
        extras,
        given,
        backend.column_masses(task.sensors, given.theta),
        query.log_goal,
        backend.transpose(query.log_goal),
        backend.transpose(extras.theta_edges.log_weights),
        backend.transpose(extras.negentropy),
    )
    end, count = backend.iterate(
        step,
        backend,
        problem,
        Progress(start, INFINITY, True, 1.0, INFINITY),
        task.options.iterations,
        step_work(task, given.theta.shape[1]),
    )
    # Bethe's log Z is the chain's, by an undamped pass over the current kernels, plus θ's part.
    factors = _factors(backend, problem, end.messages)
    _, _, _, scores, log_scale = _backward(backend, problem, factors, start.backward, 1.0)
    log_z = backend.log_sum(scores)[0] + log_scale + factors.theta_log_z
    scores = end.messages.first_action
    return decide(backend, task, given.valid, scores, log_z, end.residual, count), end.messages


def solve_for_action(
    backend: MessageBackend, task: Task, query: Query, extras: Extras, start: Messages
) -> Decision:
    """For a batch, which keeps no messages."""
    return solve(backend, task, query, extras, start)[0]
