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
    AnyQuery,
    Backup,
    Channels,
    Decision,
    Extras,
    Kernel,
    MessageBackend,
    Messages,
    Task,
    ThetaMessages,
    Trellis,
)
from dfg.schemes.messages.decision import Priors, average, decide, priors
from dfg.schemes.messages.settling import Settling, measure, steadied

INFINITY = float("inf")
HYPOTHESES_PER_VISIT = 8  # the entropy's sum over θ needs no exp, and vectorises


class Invariants(NamedTuple):
    """What stays fixed while iterating."""

    task: Task
    extras: Extras
    given: Priors
    masses: Array  # q(θ) summed over each observation column
    goal: Array  # (H|1, S) C, where the planner infers θ
    goal_by_state: Array  # its transpose
    weights_by_kind: Array  # (kinds, H|1) of the θ edges
    negentropy_by_state: Array


class Reduction(NamedTuple):
    """The chain that the state messages run on, with θ summed out."""

    cavity: ThetaMessages
    trellis: Trellis
    observation: Array  # o_t
    observation_channel: Array  # step 8's, already: these two follow from the same κ as o_t
    outcome_channel: Array
    theta_log_z: Array  # what θ adds to the chain's log Z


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


def step(backend: MessageBackend, fixed: Invariants, state: Settling) -> Settling:
    """One iteration."""
    task, old = fixed.task, state.messages
    on, options = task.switches, task.options
    infers_theta = not on.observation_channels
    inertia = 1.0 if infers_theta else options.damping

    # 1. Cavities, 2. Reduce, 3. Local messages
    chain = _reduce(backend, fixed, old)
    local = chain.trellis.local

    # 4. Backward
    beta, values, trellis, _ = _backward(backend, fixed, chain.trellis, old.backward, inertia)
    beta = backend.normalise(beta)

    # 5. Forward
    alpha = old.forward
    if infers_theta or on.track_forward:
        alpha = backend.forward(trellis, fixed.given.state, alpha, inertia)

    # 6. Action
    first_action = backend.normalise(_scores(backend, fixed.given.state, local, values))

    # 7. Messages to θ
    arriving = backend.multiply(backend.multiply(beta, local)[1:], trellis.kernel.by_target)
    to_theta, theta_damping, theta_growth = old.to_theta, state.theta_damping, 0.0
    if infers_theta:
        to_theta = _to_theta(backend, fixed, chain, old, alpha, beta, arriving)
        to_theta, theta_damping, theta_growth = steadied(backend, options, state, to_theta)

    # 8. Updates
    channels = _channels(backend, task, chain, old.channels, values, arriving)
    action_prior, ambiguity = old.action_prior, old.ambiguity
    if infers_theta and on.ambiguity:
        ambiguity = backend.expectation(chain.cavity.observation, fixed.extras.negentropy)
        leaving = backend.multiply(alpha, local)[:-1]
        prior = fixed.extras.log_action_prior.reshape(1, -1)
        entropy = backend.successor_entropy(
            task.edges, leaving, arriving, chain.cavity.dynamics, prior.size
        )
        # Step 2 multiplies by p(u), so dividing by it here replaces it.
        action_prior = backend.divide(backend.normalise(backend.restrict(entropy, prior)), prior)

    new = Messages(channels, to_theta, action_prior, ambiguity, local, alpha, beta, first_action)
    residual, moving = measure(backend, options, old, new, theta_growth)
    return Settling(new, residual, moving, theta_damping, theta_growth)


def _reduce(backend: MessageBackend, fixed: Invariants, old: Messages) -> Reduction:
    task, given, channels = fixed.task, fixed.given, old.channels
    on, n_actions = task.switches, task.log_action_prior.shape[1]

    # 1. Cavities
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

    # 3. Local messages: ℓ = o · Σ_θ C cavity
    observation, channel, outcome = old.ambiguity, channels.observation, channels.outcome
    if on.observation_channels:
        by_table, channel, outcome = backend.update_observation(
            task.sensors.log_columns, fixed.masses, channel, outcome, task.options.damping
        )
        observation = backend.gather_sum(by_table, task.sensors.table_of)
    preference = given.preference
    if _goal_needs_cavity(task, given.theta.shape[1]):
        preference = backend.log_matmul(cavity.preference, fixed.goal)
    local = backend.multiply(observation, preference)
    trellis = Trellis(task.edges, Kernel(by_row, kinds, by_target), local, task.options.horizon)
    return Reduction(cavity, trellis, observation, channel, outcome, theta_log_z)


def _backward(
    backend: MessageBackend, fixed: Invariants, trellis: Trellis, previous: Array, damping: float
) -> tuple[Array, Array, Trellis, Array]:
    """Step 4: β, Q, the trellis to go forward on, and the scale that Q_0 has lost."""
    edges, kernel, local, horizon = trellis
    terminal, backup = fixed.given.terminal, Backup(1.0, 1.0, fixed.task.switches.greedy, None)
    beta, values, log_scale = backend.backward(trellis, terminal, backup, previous, damping)
    if fixed.task.switches.greedy:
        best = backend.best_actions(values)
        values = backend.multiply(values, best)
        kernel = Kernel(backend.multiply(best, kernel.by_row), kernel.by_kind, kernel.by_target)
    return beta, values, Trellis(edges, kernel, local, horizon), log_scale


def _scores(backend: MessageBackend, state: Array, local: Array, values: Array) -> Array:
    """Step 6: Σ_x q(x_0) ℓ_0 Q_0."""
    return backend.first_action(values[0], backend.multiply(state, local[:1]), 1.0)


def _to_theta(
    backend: MessageBackend,
    fixed: Invariants,
    chain: Reduction,
    old: Messages,
    alpha: Array,
    beta: Array,
    arriving: Array,
) -> ThetaMessages:
    """Step 7. `arriving` is all that an edge meets at its target."""
    on, horizon = fixed.task.switches, fixed.task.options.horizon
    dynamics, observation, preference = old.to_theta
    if fixed.weights_by_kind.shape[1] > 1:
        leaving = backend.multiply(alpha, chain.trellis.local)[:-1].reshape(len(arriving), 1, -1)
        if not on.greedy:
            leaving = backend.multiply(chain.trellis.kernel.by_row, leaving)
        kinds = backend.sum_by_kind(fixed.extras.theta_edges, leaving, arriving)
        if on.dynamics_channel:
            kinds = backend.divide(kinds, old.channels.dynamics.by_kind)
        dynamics = backend.log_matmul(kinds, fixed.weights_by_kind)
        dynamics = backend.within(backend.normalise(dynamics), horizon)
    around = backend.multiply(alpha, beta)
    if on.ambiguity:
        observation = backend.expectation(backend.normalise(around), fixed.negentropy_by_state)
        observation = backend.within(backend.normalise(observation), horizon + 1)
    if on.goal_informs_theta and _goal_needs_cavity(fixed.task, dynamics.shape[1]):
        seen = backend.multiply(around, chain.observation)
        preference = backend.log_matmul(seen, fixed.goal_by_state)
        preference = backend.within(backend.normalise(preference), horizon + 1)
    return ThetaMessages(dynamics, observation, preference)


def _channels(
    backend: MessageBackend, task: Task, chain: Reduction, old: Channels, Q: Array, arriving: Array
) -> Channels:
    """Step 8: damp each channel towards its conditional in the region belief."""
    action, dynamics, damping = old.action, old.dynamics, task.options.damping
    if task.switches.action_channel:
        action = backend.normalise(backend.blend(action, Q, damping))
    if task.switches.dynamics_channel:
        by_kind = backend.blend(dynamics.by_kind, chain.trellis.kernel.by_kind, damping)
        by_target = backend.blend(dynamics.by_target, arriving, damping)
        by_row = backend.sum_by_row(task.edges, by_kind, by_target, Q.shape[1])
        dynamics = Kernel(by_row, by_kind, by_target)
    return Channels(action, dynamics, chain.observation_channel, chain.outcome_channel)


def step_work(task: Task, n_hypotheses: int) -> float:
    """About how many edges one iteration visits, or their like in time."""
    over_theta = n_hypotheses // HYPOTHESES_PER_VISIT if task.switches.ambiguity else 0
    visits = task.edges.row.size * (1 + over_theta)
    by_step = float(visits + task.edges.log_weights.size)
    return task.options.horizon * by_step + task.sensors.log_columns.size + STEP_OVERHEAD


def solve(
    backend: MessageBackend, task: Task, query: AnyQuery, extras: Extras, start: Messages
) -> tuple[Decision, Messages]:
    """Iterate from `start` until the messages settle or the iterations run out."""
    given = priors(backend, task, query)
    fixed = Invariants(
        task,
        extras,
        given,
        backend.column_masses(task.sensors, given.theta),
        query.log_goal,
        backend.transpose(query.log_goal),
        backend.transpose(extras.theta_edges.log_weights),
        backend.transpose(extras.negentropy),
    )
    options, work = task.options, step_work(task, given.theta.shape[1])
    state = Settling(start, INFINITY, moving=True, theta_damping=1.0, theta_growth=INFINITY)
    end, count = backend.iterate(step, backend, fixed, state, options.iterations, work)

    # Bethe's log Z is the chain's, by an undamped pass over the current kernels, plus θ's part.
    chain = _reduce(backend, fixed, end.messages)
    _, values, _, log_scale = _backward(backend, fixed, chain.trellis, start.backward, 1.0)
    log_z = backend.log_sum(_scores(backend, given.state, chain.trellis.local, values))[0]
    log_z = log_z + log_scale + chain.theta_log_z
    scores, settled = end.messages.first_action, end.residual <= options.tolerance
    decision = decide(backend, options, given.valid, scores, log_z, settled, end.residual, count)
    return decision, end.messages


def solve_for_action(
    backend: MessageBackend, task: Task, query: AnyQuery, extras: Extras, start: Messages
) -> Decision:
    """For a batch, which keeps no messages."""
    return solve(backend, task, query, extras, start)[0]
