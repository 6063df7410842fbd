"""The named tuples of policy inference. X counts outcomes, and K controls.

A table here has its distribution along axis 1. It holds probabilities, or Dirichlet counts.
"""

from typing import Any, NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.control import Record, Scheme
from dfg.protocol.messages import Edges, MessageBackend

CURIOSITY_TOLERANCE = 1e-13  # well within the sweeps' own, so that it never holds them up


class PolicySwitches(NamedTuple):
    generalised: bool
    learns_a: bool
    learns_b: bool
    learns_c: bool


class Statistics(NamedTuple):
    mean: Array  # not a log
    expected_log: Array
    entropy: Array  # (1, rows) the expected entropy of each row


class CuriousNode(NamedTuple):
    """An unobserved generalised node. Its message is φ(s) = liking - Āᵀ log Ās."""

    mean: Array  # (S, X) Ā, not a log
    by_outcome: Array  # its transpose
    liking: Array  # (1, S) Āᵀ E log c, less each state's entropy
    incoming: Array  # (1, S) m, the message from the rest of the graph


class PolicyTask(NamedTuple):
    """What every item of a batch shares."""

    switches: PolicySwitches
    edges: Edges  # each a kind of its own
    entry: Array  # (1, kinds) where each kind lies in b
    kind: Array  # (1, K · S · S) the reverse, if b is learned
    jitter: Array  # (S, X) added to the first counts of a
    first_states: Array  # (T, S) the log beliefs that the first sweep starts from
    empty_trace: Array  # (sweeps, 1), as long as the most sweeps
    tolerance: float


class Trial(NamedTuple):
    """One problem. In a batch each field gains a leading axis, N or 1."""

    a: Array  # (S, X)
    b: Array  # (K · S, S)
    c: Array  # (T, X)
    start: Array  # (1, S) log d
    control_priors: Array  # (T, K, 1) logs
    outcomes: Array  # (T, X) logs, one-hot where observed
    observed: Array  # (T, 1) booleans


class Inferred(NamedTuple):
    controls: Array  # (T, K) logs
    states: Array  # (T+1, S) logs
    outcomes: Array  # (T, X) logs
    a: Array
    b: Array
    c: Array
    free_energy: Array
    trace: Array
    residual: Array
    sweeps: Array


class PolicyBackend(MessageBackend, Protocol):
    def row_means(self, log_weights: Array, values: Array) -> Array: ...
    def statistics(self, table: Array, is_counts: bool) -> Statistics: ...
    def dirichlet_divergence(self, counts: Array, prior: Array) -> Array: ...
    def half_step(self, node: CuriousNode, belief: Array) -> tuple[Array, Array, Array]: ...
    def fixed_point(
        self, step: Scheme[Record], backend: Any, problem: Any, state: Record, limit: int, work: int
    ) -> tuple[Record, Array]:
        """`iterate`, for a contraction: its derivative does not depend on where it starts."""
