"""The TransitionMixture and GoalObservation nodes. Everything here is in probabilities.

Any of the tables may be a `dfg.Dirichlet`. An *increment* is what a message adds to its counts.
"""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.errors import ImpossibleObservationError
from dfg.model.dirichlet import is_generalised, read_table
from dfg.ops.call import Call
from dfg.protocol.policy import Statistics
from dfg.schemes import policy


class MixtureMessages(NamedTuple):
    to_out: Array
    to_in: Array
    to_control: Array
    joint: Array  # (control, out, in); also the increment to B
    energy: Array
    entropy: Array


class GoalMessages(NamedTuple):
    to_state: Array
    outcome_belief: Array  # also the increment to c
    increment_to_A: Array  # zero for an unobserved generalised node: see `goal_message_to_A`
    energy: Array
    fixed_point: Array  # the incoming message times `to_state`
    column_entropy: Array


def _statistics(call: Call, name: str, given: Any, axes: str, axis: int) -> Statistics:
    """Of the table with its distribution moved to the last axis, and the others made one."""
    values, is_counts, _ = read_table(call.backend, name, given, axes, axis)
    call.bind(name, values.shape, axes)
    rows = call.xp.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])
    return call.backend.statistics(call.contiguous(rows), is_counts)


def _require(call: Call, logs: Array, message: str) -> None:
    if not call.backend.is_traced(logs) and logs.max() == -np.inf:
        raise ImpossibleObservationError(message)


def transition_mixture(B: Any, m_in: Any, m_out: Any, m_control: Any) -> MixtureMessages:
    """Sum-product through B[control, out, in], or through exp E log B for a Dirichlet."""
    call = Call()
    logs = _statistics(call, "B", B, "control, out, in", -2).expected_log
    logs = logs.reshape(call.length("control"), call.length("in"), -1).mT
    incoming = [
        call.logs_of("m_control", m_control, "control")[:, None, None],
        call.logs_of("m_out", m_out, "out")[None, :, None],
        call.logs_of("m_in", m_in, "in")[None, None, :],
    ]

    def to(axis: int) -> Array:
        first, second = (other for other in range(3) if other != axis)
        sums = call.sum(logs + incoming[first] + incoming[second], first, second)
        return call.xp.exp(call.normalise(sums, 0))

    joint = call.normalise((logs + sum(incoming)).reshape(1, -1), 1)
    _require(call, joint, "The three messages leave no transition of B possible.")
    energy = -call.backend.row_means(joint, call.contiguous(logs).reshape(1, -1))[0, 0]
    entropy = -call.backend.row_means(joint, joint)[0, 0]
    probabilities = call.xp.exp(joint).reshape(logs.shape)
    return MixtureMessages(to(1), to(2), to(0), probabilities, energy, entropy)


def _goal_node(
    call: Call, A: Any, c: Any, q_s: Any, outcome: Any, generalised: bool
) -> tuple[policy.Goals, Array]:
    a = _statistics(call, "A", A, "outcome, state", -2)
    preference = _statistics(call, "c", c, "outcome", -1).expected_log
    seen = np.full(preference.shape, -np.inf)
    if outcome is not None:
        seen[0, checks.count("outcome", outcome, 0, seen.size - 1)] = 0
    observed = np.array([[outcome is not None]])
    goals = policy.Goals(generalised, a, call.backend.safe_log(a.mean), preference, seen, observed)
    return goals, call.normalise(call.logs_of("q_s", q_s, "state")[None], 1)


def goal_observation(
    A: Any,
    c: Any,
    q_s: Any,
    m_s: Any = None,
    *,
    outcome: int | None = None,
    objective: str = "generalised",
) -> GoalMessages:
    """The messages and average energy of the node A[outcome, state] · c[outcome].

    `q_s` is the current belief over the state, and `m_s` the message from the rest of the graph,
    flat by default.
    """
    call = Call()
    backend, exp = call.backend, call.xp.exp
    goals, belief = _goal_node(call, A, c, q_s, outcome, is_generalised(objective))
    flat = call.xp.zeros_like(belief)
    incoming = flat if m_s is None else call.logs_of("m_s", m_s, "state")[None]
    message, _ = policy.message_to_state(backend, goals, belief, incoming, flat)
    _require(
        call, message, "No state and outcome fit this node. Try a Dirichlet A, or give A a floor."
    )
    outcomes = policy.outcome_belief(backend, goals, belief)
    return GoalMessages(
        exp(message[0]),
        exp(outcomes[0]),
        policy.count_increment(backend, goals, belief, outcomes).T,
        policy.energy(backend, goals, belief, outcomes)[0, 0],
        exp(call.normalise(incoming + message, 1)[0]),
        goals.a.entropy[0],
    )


def goal_message_to_A(probe: Any, A: Any, c: Any, q_s: Any) -> Array:
    """An unobserved generalised node's log message to A, up to a constant, at the table `probe`.

    It is (probe q)·(E log c - log Āq) - q·h(probe), which is not a Dirichlet.
    """
    call = Call()
    backend, (goals, belief) = call.backend, _goal_node(call, A, c, q_s, None, True)
    at = _statistics(call, "probe", probe, "outcome, state", -2)
    surprise = backend.divide(goals.preference, policy.outcome_belief(backend, goals, belief))
    predicted = backend.log_matmul(belief, backend.safe_log(at.mean))
    message = backend.row_means(predicted, surprise) - backend.row_means(belief, at.entropy)
    return call.out(message)[0, 0]
