"""What `dfg.infer_policy` returns."""

from typing import NamedTuple

from dfg.core import Array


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
    converged: Array
    iterations: Array
    residual: Array
    status: Array
    A_counts: Array | None  # the posterior counts of each Dirichlet table
    B_counts: Array | None
    goal_counts: Array | None
    policies: Array | None = None  # if clamped: those compared, (P, T)
    policy_free_energies: Array | None = None  # (P,), without the control prior
