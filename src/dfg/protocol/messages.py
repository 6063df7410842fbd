"""The records and primitives of the message-passing planners.

Axis letters: T steps, S states, A actions, H hypotheses, K channels, E edges. Every array of
messages or weights holds logarithms, with -inf for zero. An axis written ``T|1`` has length one
when the values are the same all along it.
"""

from typing import NamedTuple, Protocol, SupportsFloat

from dfg.core import Array
from dfg.protocol.tables import TableBackend

HARDENING_DAMPING = 0.9  # the θ-prior planners' default, on which a contested limit can depend
HARDENING_ROUND = 16  # iterations between two looks at which tables have stopped
HARDENING_TOLERANCE = 1e-11  # a table has stopped once no log in its channel rises by more


class Edges(NamedTuple):
    """The non-zero transitions (x, u, x'). Edges with equal weights over θ share a *kind*.

    The first edge of every row comes first, in row order, then every second edge, and so on.
    """

    row: Array  # (E,) u * S + x
    target: Array  # (E,) x'
    kind: Array  # (E,)
    log_weights: Array  # (H|1, kinds) P(x' | x, θ, u)


class Kernel(NamedTuple):
    """A weight on every edge and step, held as a product of three smaller tables."""

    by_row: Array  # (T|1, A, S|1)
    by_kind: Array  # (T|1, kinds)
    by_target: Array  # (T|1, S)


class Trellis(NamedTuple):
    """The chain of states that the passes run along."""

    edges: Edges
    kernel: Kernel  # R_t
    local: Array  # (T+1|1, S) ℓ_t
    horizon: int


class Sensors(NamedTuple):
    """The distinct tables B_k(· | x, ·) that the planner sees, each with its distinct θ columns."""

    table_of: Array  # (K, S)
    log_columns: Array  # (columns, outcomes, tables), padded with zeros
    partition_of: Array  # (tables,) the table's row of `column_of`
    column_of: Array  # (partitions, H)
    log_limit: Array  # like log_columns: r(y | x, θ) shared among each column's likeliest outcomes
    contested: Array | None  # (tables,) where the channel may end elsewhere; None if nowhere


class Switches(NamedTuple):
    """What tells one planner from another."""

    action_channel: bool = False  # multiply the dynamics by r(u | x)
    dynamics_channel: bool = False  # divide them by r(x' | x, u)
    observation_channels: bool = False  # re-weigh the observations, and hold θ at its prior
    ambiguity: bool = False  # penalise noisy observations, and favour uncertain moves
    goal_informs_theta: bool = False
    greedy: bool = False  # back up the best action instead of the sum
    track_forward: bool = False  # for marginals: compute α where the action does not need it


class GoalUse(NamedTuple):
    """When a goal applies, and how it is averaged over θ."""

    every_step: bool
    cautious: bool  # Σ q log C instead of log Σ q C


class Backup(NamedTuple):
    """How one backward step sums over next states, then over actions."""

    temper: float  # Q = (Σ_x' weight^temper)^(1/temper)
    sharpness: float  # β = (Σ_u Q^sharpness)^(1/sharpness)
    greedy: bool  # β = max_u Q instead
    averages_logs: bool | None  # log Q = Σ_x' P̄ log ℓβ, at temper 1; None leaves it uncompiled


class Options(NamedTuple):
    """The numbers of one request. None of them is compiled in."""

    horizon: int
    iterations: int  # the most that may run
    damping: float
    sharpness: float
    tolerance: float  # a residual this small counts as converged
    stop_at: float  # a residual this small ends the iterations
    slack: float  # how much less the other messages count in the residual than q(u_0)
    tie: float  # log probabilities this close are tied


class Task(NamedTuple):
    """What every item of a batch shares."""

    switches: Switches
    goal_use: GoalUse
    options: Options
    edges: Edges
    sensors: Sensors
    log_action_prior: Array  # (1, A, 1); the `restricted` schemes make it (T|1, A, S)
    goal_column: Array  # (1, S) each state's column of `Query.log_goal`
    averages_logs: bool | None  # for a sweep's `Backup`


def _item(batch: tuple[Array, ...], index: int) -> list[Array]:
    return [field[index if len(field) > 1 else 0] for field in batch]


class Query(NamedTuple):
    """What one decision starts from. In a batch each field gains a leading axis, N or 1."""

    state_belief: Array  # (S,) probabilities
    theta_belief: Array  # (H,) probabilities
    log_goal: Array  # (H|1, goal columns)

    def item(self, index: int) -> "Query":
        """One query of a batch."""
        return Query(*_item(self, index))

    @property
    def batch_size(self) -> int:
        return max(map(len, self))


class RestrictedQuery(NamedTuple):
    """A `Query` to a model that forbids actions by state. It goes wherever one does."""

    state_belief: Array
    theta_belief: Array
    log_goal: Array
    log_open: Array  # (A,) 1 for each action that may come first, and 0 for the others
    log_share: Array  # (H|1, S) how much of the action prior each state allows

    def item(self, index: int) -> "RestrictedQuery":
        return RestrictedQuery(*_item(self, index))

    @property
    def batch_size(self) -> int:
        return max(map(len, self))


AnyQuery = Query | RestrictedQuery


class Extras(NamedTuple):
    """What only the iterations need."""

    theta_edges: Edges  # carry the messages to θ; for a greedy planner, maximised over u
    negentropy: Array  # (H, S) minus the entropy of the observations
    log_action_prior: Array  # (1, A, 1) p(u), whatever the state


class Decision(NamedTuple):
    """The outcome of planning. A failed one has zero probabilities and action -1."""

    action_probs: Array
    action: Array
    free_energy: Array
    residual: Array
    iterations: Array
    status: Array


class Channels(NamedTuple):
    """The conditional distributions that the iterations re-estimate."""

    action: Array  # (T, A, S) r(u | x)
    dynamics: Kernel  # r(x' | x, u) = by_kind · by_target / by_row
    observation: Array  # (columns, outcomes, tables) r(y | x, θ)
    outcome: Array  # (1, outcomes, tables) r(y | x)


class ThetaMessages(NamedTuple):
    """One distribution over θ for every factor: its message to θ, or its cavity."""

    dynamics: Array  # (T, H)
    observation: Array  # (T+1, H)
    preference: Array  # (T+1, H)


class Messages(NamedTuple):
    """Everything that one iteration hands to the next."""

    channels: Channels
    to_theta: ThetaMessages
    action_prior: Array  # (T, A) the part of p_t(u) that the ambiguity planner sets
    ambiguity: Array  # (T+1, S) its o_t
    local: Array  # (T+1|1, S) ℓ
    forward: Array  # (T+1, S) α
    backward: Array  # (T+1, S) β
    first_action: Array  # (1, A) q(u_0)


def value_tie(eps: SupportsFloat) -> float:
    """How close two log values must be to tie, in a precision with this machine epsilon."""
    return max(1e-9, 128 * float(eps))


class MessageBackend(TableBackend, Protocol):
    # theta
    def cavities(self, prior: Array, messages: ThetaMessages) -> tuple[ThetaMessages, Array]: ...

    # edges
    def sum_by_row(
        self, edges: Edges, by_kind: Array, by_target: Array, n_actions: int
    ) -> Array: ...
    def sum_by_kind(self, edges: Edges, by_row: Array, by_target: Array) -> Array: ...
    def successor_entropy(
        self, edges: Edges, by_source: Array, by_target: Array, cavity: Array, n_actions: int
    ) -> Array: ...

    # passes
    def sweep(self, trellis: Trellis, terminal: Array, backup: Backup) -> tuple[Array, Array]: ...
    def backward(
        self, trellis: Trellis, terminal: Array, backup: Backup, previous: Array, damping: float
    ) -> tuple[Array, Array, Array]: ...
    def forward(self, trellis: Trellis, start: Array, previous: Array, damping: float) -> Array: ...

    # actions
    def log_beliefs(self, state: Array, theta: Array) -> tuple[Array, Array, Array]: ...
    def best_actions(self, values: Array) -> Array: ...
    def first_action(self, values: Array, start: Array, sharpness: float) -> Array: ...
    def choose(self, scores: Array, tie: float) -> tuple[Array, Array, Array]: ...

    # sensing
    def column_masses(self, sensors: Sensors, theta: Array) -> Array: ...
    def update_observation(
        self, columns: Array, masses: Array, channel: Array, outcome: Array, damping: float
    ) -> tuple[Array, Array, Array]: ...
    def harden(
        self, columns: Array, masses: Array, limit: Array, contested: Array | None, rounds: int
    ) -> tuple[Array, Array, Array]: ...
