"""Policy inference on a chain of TransitionMixture and GoalObservation nodes.

After Koudahl, van de Laar and de Vries (arXiv:2306.08014 and 2306.02733). The chain runs on the
planners' passes, with controls as actions and the goal nodes' messages g_t as local messages. A
goal node's rules take any number of steps at once, one in each row.
"""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.control import STEP_OVERHEAD
from dfg.protocol.messages import Backup, Kernel, Trellis
from dfg.protocol.policy import CuriousNode, Inferred, PolicyBackend, PolicyTask, Statistics, Trial
from dfg.schemes.messages.settling import larger

INFINITY = float("inf")
CURIOSITY_STEPS = 100  # each at least halves the error


class Goals(NamedTuple):
    """The goal nodes, with the statistics of A."""

    generalised: bool
    a: Statistics
    log_mean: Array  # log Ā
    preference: Array  # E log c
    outcomes: Array
    observed: Array


def outcome_belief(backend: PolicyBackend, goals: Goals, states: Array) -> Array:
    """x: what was observed; or else Āq if generalised, and σ(Λq + ℓ) under Bethe."""
    if goals.generalised:
        predicted = backend.log_matmul(states, goals.log_mean)
    else:
        fit = backend.expectation(states, goals.a.expected_log)
        predicted = backend.normalise(backend.multiply(fit, goals.preference))
    return backend.select_rows(goals.observed, goals.outcomes, predicted)


class Approach(NamedTuple):
    """On the way to s* = σ(log m + φ(s*)). Whole steps can swing; half steps always converge."""

    message: Array
    belief: Array
    residual: Array
    moving: Array


def _approach(backend: PolicyBackend, node: CuriousNode, state: Approach) -> Approach:
    message, belief, move = backend.half_step(node, state.belief)
    return Approach(message, belief, move, move > 0)


def message_to_state(
    backend: PolicyBackend, goals: Goals, states: Array, incoming: Array, old: Array
) -> tuple[Array, Array]:
    """One node's σ(Λᵀx), or σ(φ(s*)) if it is generalised and unobserved.

    Also a residual, which is 0 unless the steps to s* ran out. They start from the `old` message.
    """
    outcome = goals.outcomes if goals.generalised else outcome_belief(backend, goals, states)
    message, residual = backend.row_means(outcome, goals.a.expected_log).reshape(1, -1), 0.0
    if goals.generalised:
        liking = backend.row_means(goals.log_mean, goals.preference).reshape(1, -1)
        liking = backend.divide(liking, goals.a.entropy)
        node = CuriousNode(goals.a.mean, backend.transpose(goals.a.mean), liking, incoming)
        guess = backend.normalise(backend.restrict(backend.multiply(incoming, old), liking))
        start = Approach(old, guess, 0.0, moving=~goals.observed[0, 0])
        end, _ = backend.fixed_point(_approach, backend, node, start, CURIOSITY_STEPS, 1)
        message, residual = backend.select_rows(goals.observed, message, end.message), end.residual
    else:
        # Where no outcome fits the belief, the node has nothing to say.
        message = backend.multiply(message, backend.log_sum(outcome).reshape(1, 1))
    return backend.normalise(message), residual


def energy(backend: PolicyBackend, goals: Goals, states: Array, outcomes: Array) -> Array:
    """Each node's average energy, less the entropy of its outcome: (T, 1)."""
    fit = backend.row_means(outcomes, backend.expectation(states, goals.a.expected_log))
    if goals.generalised:
        fit = backend.select_rows(goals.observed, fit, -backend.row_means(states, goals.a.entropy))
    return -fit - backend.row_means(outcomes, backend.divide(goals.preference, outcomes))


def count_increment(backend: PolicyBackend, goals: Goals, states: Array, outcomes: Array) -> Array:
    """Σ_t q_t x_tᵀ, of shape (S, X). An unobserved generalised node adds nothing."""
    counted = goals.outcomes if goals.generalised else outcomes
    return backend.expectation(backend.transpose(states), backend.exponentiate(counted))


class Sweep(NamedTuple):
    """What one sweep reads."""

    task: PolicyTask
    goals: Goals
    kernel: Kernel
    beta: Array
    old: Array
    is_first: Array


class Front(NamedTuple):
    t: Array
    alpha: Array  # (T+1, S)
    messages: Array  # (T+1, S), flat at t = 0
    residual: Array  # the largest of the nodes' own


class Sweeping(NamedTuple):
    inferred: Inferred
    messages: Array
    beta: Array
    moving: Array


def _row(table: Array, t: Array) -> Array:
    return table[t].reshape(1, -1)


def _visit(backend: PolicyBackend, sweep: Sweep, front: Front) -> Front:
    """Carry α across one transition, and replace the goal node's message there."""
    t, goals, kernel = front.t, sweep.goals, sweep.kernel
    one_step = Kernel(kernel.by_row[t].reshape(1, -1, 1), kernel.by_kind, kernel.by_target)
    flat = backend.zeros((2, front.alpha.shape[1]))
    trellis = Trellis(sweep.task.edges, one_step, _row(front.messages, t), 1)
    alpha = _row(backend.forward(trellis, _row(front.alpha, t), flat, 1.0), 1)

    incoming, old = backend.multiply(alpha, _row(sweep.beta, t + 1)), _row(sweep.old, t + 1)
    belief = old  # a generalised node does not read it
    if not goals.generalised:
        guess = backend.restrict(_row(sweep.task.first_states, t), incoming)
        belief = backend.select(sweep.is_first, guess, backend.multiply(incoming, old))
        belief = backend.normalise(belief)
    preference, outcome = _row(goals.preference, t), _row(goals.outcomes, t)
    own = Goals(
        goals.generalised, goals.a, goals.log_mean, preference, outcome, _row(goals.observed, t)
    )
    message, residual = message_to_state(backend, own, belief, incoming, old)
    alphas = backend.put(front.alpha, t + 1, alpha)
    messages = backend.put(front.messages, t + 1, message)
    return Front(t + 1, alphas, messages, larger(backend, front.residual, residual))


def _kernel(backend: PolicyBackend, task: PolicyTask, trial: Trial, b: Array) -> Kernel:
    weights = backend.statistics(b, task.switches.learns_b).expected_log.reshape(1, -1)
    by_kind = backend.gather_sum(weights, task.entry)
    return Kernel(trial.control_priors, by_kind, backend.zeros(trial.start.shape))


def _backward(
    backend: PolicyBackend, task: PolicyTask, kernel: Kernel, messages: Array
) -> tuple[Array, Array, Array]:
    flat = backend.zeros(messages.shape)
    trellis = Trellis(task.edges, kernel, messages, len(messages) - 1)
    return backend.backward(
        trellis, flat[:1], Backup(1.0, 1.0, greedy=False, averages_logs=None), flat, 1.0
    )


def _learn(
    backend: PolicyBackend, learns: bool, prior: Array, old: Array, increment: Array
) -> tuple[Array, Array, Array]:
    """A table's new counts; the old ones' divergence from the prior; and the change."""
    if not learns:
        return prior, 0.0, 0.0
    new = prior + increment
    return new, backend.dirichlet_divergence(old, prior), backend.growth(old, new)


def step(backend: PolicyBackend, problem: tuple[PolicyTask, Trial], state: Sweeping) -> Sweeping:
    """One sweep through the goal nodes in order. In parallel they would not converge."""
    task, trial = problem
    on, old, shape = task.switches, state.inferred, state.messages.shape
    horizon, n_controls, _ = trial.control_priors.shape
    of_a, of_c = backend.statistics(old.a, on.learns_a), backend.statistics(old.c, on.learns_c)
    log_mean = backend.safe_log(of_a.mean)
    goals = Goals(on.generalised, of_a, log_mean, of_c.expected_log, trial.outcomes, trial.observed)
    kernel = _kernel(backend, task, trial, old.b)

    # Forward, renewing each goal node's message, and then backward
    sweep = Sweep(task, goals, kernel, state.beta, state.messages, old.sweeps == 0)
    front = Front(0, backend.put(backend.zeros(shape), 0, trial.start), backend.zeros(shape), 0.0)
    _, alpha, messages, unfinished = backend.repeat(_visit, backend, sweep, front, horizon)
    beta, values, log_scale = _backward(backend, task, kernel, messages)

    # Beliefs
    leaving = backend.multiply(alpha, messages)
    states = backend.normalise(backend.multiply(leaving, beta))
    sources = leaving[:-1].reshape(horizon, 1, -1)
    scores = backend.log_sum(backend.multiply(values, sources).reshape(-1, shape[1]))
    scores = scores.reshape(horizon, n_controls)
    controls, outcomes = backend.normalise(scores), outcome_belief(backend, goals, states[1:])

    # Counts
    to_b = old.b
    if on.learns_b:
        rows = backend.multiply(kernel.by_row, sources)
        arriving = backend.multiply(messages, beta)[1:]
        joint = backend.multiply(backend.sum_by_kind(task.edges, rows, arriving), kernel.by_kind)
        totals = backend.log_matmul(backend.zeros((1, horizon)), backend.normalise(joint))
        to_b = backend.exponentiate(backend.gather_sum(totals, task.kind)).reshape(old.b.shape)
    to_a = count_increment(backend, goals, states[1:], outcomes) if on.learns_a else old.a
    to_c = backend.exponentiate(outcomes)
    a, a_divergence, a_change = _learn(backend, on.learns_a, trial.a, old.a, to_a)
    b, b_divergence, b_change = _learn(backend, on.learns_b, trial.b, old.b, to_b)
    c, c_divergence, c_change = _learn(backend, on.learns_c, trial.c, old.c, to_c)
    divergence, change = a_divergence + b_divergence + c_divergence, a_change + b_change + c_change

    # F = Σ_t [q·log g_t + U_t] - log Z + the divergences
    log_z = backend.log_sum(scores)[0] + log_scale
    energies = energy(backend, goals, states[1:], outcomes).sum()
    free_energy = backend.row_means(states, messages).sum() + energies - log_z + divergence
    trace = backend.put(old.trace, old.sweeps, backend.zeros((1, 1)) + free_energy)
    residual = larger(backend, unfinished, backend.growth(old.states, states) + change)
    sweeps = old.sweeps + 1
    inferred = Inferred(controls, states, outcomes, a, b, c, free_energy, trace, residual, sweeps)
    return Sweeping(inferred, messages, beta, (residual > task.tolerance) & (log_z > -INFINITY))


def solve(backend: PolicyBackend, task: PolicyTask, trial: Trial) -> Inferred:
    horizon, n_controls, _ = trial.control_priors.shape
    flat = backend.zeros((horizon + 1, trial.start.shape[1]))
    beta, _, _ = _backward(backend, task, _kernel(backend, task, trial, trial.b), flat)
    nothing = backend.safe_log(flat)  # so that the first sweep counts as a change
    controls, trace = backend.zeros((horizon, n_controls)), backend.zeros(task.empty_trace.shape)
    a = trial.a + task.jitter
    start = Inferred(
        controls, nothing, trial.outcomes, a, trial.b, trial.c, INFINITY, trace, INFINITY, 0
    )
    work = float(horizon * (task.edges.row.size + trial.a.size + STEP_OVERHEAD))
    end, _ = backend.iterate(
        step, backend, (task, trial), Sweeping(start, flat, beta, True), len(trace), work
    )
    return end.inferred
