"""What `dfg.infer_policy` returns."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.status import Status, has_converged, is_ok
from dfg.planning.policy.problem import PolicyProblem
from dfg.protocol.messages import value_tie
from dfg.protocol.policy import Inferred

TOLERANCE = 1e-11  # a residual this small has converged, even if the caller asked for less


class Policy(NamedTuple):
    """Beliefs about steps 1 … T. In a batch every field gains a leading axis.

    An item that failed has zero probabilities, infinite free energy, and a `status` that says why.
    """

    control_probs: Array  # (T, controls)
    state_probs: Array  # (T, states)
    initial_state_probs: Array  # (states,)
    outcome_probs: Array  # (T, outcomes)
    controls: Array  # (T,) the likeliest, the lowest of any within 1e-9; -1 on failure
    free_energy: Array
    free_energy_trace: Array  # after each sweep; in a batch or a trace, padded with the last
    iterations: Array
    residual: Array
    status: Array
    A_counts: Array | None  # the posterior counts of each Dirichlet table
    B_counts: Array | None
    goal_counts: Array | None
    policies: Array | None = None  # if clamped: those compared, (P, T)
    policy_free_energies: Array | None = None  # (P,), without the control prior

    ok = property(is_ok)  # type: ignore[misc]
    converged = property(has_converged)  # type: ignore[misc]


def lowest_best(xp: Any, scores: Array) -> Array:
    tie = value_tie(np.finfo(scores.dtype).eps)
    return xp.argmax(scores >= scores.max(axis=-1, keepdims=True) - tie, axis=-1)


def as_policy(xp: Any, problem: PolicyProblem, inferred: Inferred, one_hot: bool) -> Policy:
    """The scheme's logs as a batch of results."""
    on, ok = problem.task.switches, problem.valid & (inferred.free_energy < np.inf)
    beliefs = inferred.controls, inferred.states, inferred.outcomes
    controls, states, outcomes = (xp.where(ok[:, None, None], xp.exp(q), 0.0) for q in beliefs)
    best, n_controls = xp.where(ok[:, None], lowest_best(xp, controls), -1), controls.shape[2]
    if one_hot:
        controls = (best[:, :, None] == np.arange(n_controls)[None, None]).astype(controls.dtype)
    free_energy = xp.where(ok, inferred.free_energy, np.inf)
    done = np.arange(inferred.trace.shape[1])[None] < inferred.sweeps[:, None]
    settled = inferred.residual <= max(problem.task.tolerance, TOLERANCE)
    status = xp.where(settled, int(Status.OK), int(Status.NOT_CONVERGED))
    status = xp.where(ok, status, int(Status.IMPOSSIBLE_OBSERVATION))
    return Policy(  # type: ignore[call-arg]
        controls,
        states[:, 1:],
        states[:, 0],
        outcomes,
        best,
        free_energy,
        xp.where(done, inferred.trace[:, :, 0], free_energy[:, None]),
        inferred.sweeps,
        inferred.residual,
        xp.where(problem.valid, status, int(Status.INVALID_INPUT)),
        inferred.a.mT if on.learns_a else None,
        inferred.b.reshape(len(ok), n_controls, states.shape[2], -1).mT if on.learns_b else None,
        inferred.c if on.learns_c else None,
    )
