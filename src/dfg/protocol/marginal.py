"""The records and primitives of look-ahead on marginals. They hold plain numbers, not logs.

A belief is a *context*, the joint value of some seen variables, and a marginal for each of the m
other variables, its *factors*. Slot i is factor i before an action, and m + i after it. The
marginals of one belief take D numbers, end to end.

As in `protocol.lookahead`, the primitives allocate nothing, and JAX does not have them.
"""

from typing import Any, NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.control import Control
from dfg.protocol.lookahead import fields

# A diagram's nodes are `members`, parents first. It reads `inputs`, and has `n_outcomes`.
FUNCTION = fields("first_member last_member first_input last_input n_outcomes")

# What an instruction does with its function.
PAY = 0  # add its expectation to the reward
STEP = 1  # make it the new marginal of factor `target`
GIVEN = 2  # go on only with its outcome `target`
READ = 3  # branch on its outcome, which is the new value of factor `target` unless that is NONE
LATER = 4  # the same, but in an episode only: look-ahead leaves it unread
INSTRUCTION = fields("kind function target")
NONE = -1

# One way for an action to go: the instructions from `first` up to `last`, and the next context.
MOVE = fields("first last context", "chance")

LANES = 8  # tangents are scored this many at a time, so K is a multiple of it
BOARD = fields("context n_rows count")


class Programs(NamedTuple):
    """Diagrams over the slots, with nodes as in a `Forest`."""

    index: Array  # of FUNCTION
    members: Array
    inputs: Array
    slot: Array
    start: Array
    target: Array
    weight: Array


class MarginalProcess(NamedTuple):
    """Row c · (A + 1) + a is action a in context c; the last of each c pays what all share."""

    functions: Programs
    first: Array  # (m + 1,) where each factor's values begin
    first_move: Array  # (rows + 1,) a row without moves is forbidden
    allowed: Array  # (rows,) the function that says so, or NONE
    moves: Array
    instructions: Array
    n_actions: int
    discount: float


class Tangents(NamedTuple):
    """For each of C contexts, up to K planes that each touched the value at its origin."""

    slopes: (
        Array  # (C, D + 1, K) float32; each factor's are 0 on average at the origin, then the value
    )
    count: Array  # (C,)
    doubt: float  # the charge for each product of two factors' effects


class Blackboard(NamedTuple):
    """What scoring one belief leaves for the next. Setting `state.context` to NONE forgets it."""

    state: Any
    row_of: Array  # for each place in the store of marginals
    owner: Array  # (rows,) the reverse
    shown: Array  # (m,) the row that each factor has in the sums
    rows: Array  # (rows + 4, K) float32: each marginal's effects, and four rows of sums


class MarginalBackend(Control, Protocol):
    """`store` holds marginals, and `at` says where each slot's begins."""

    @property
    def SLOWNESS(self) -> float: ...

    def outcome_chances(
        self, functions: Programs, f: int, at: Array, store: Array, flow: Array, out: Array
    ) -> None: ...
    def add_slopes(
        self,
        functions: Programs,
        f: int,
        at: Array,
        store: Array,
        flow: Array,
        worth: Array,
        slopes: Array,
        to: Array,
    ) -> None: ...
    def best_tangent(
        self,
        tangents: Tangents,
        context: int,
        first: Array,
        at: Array,
        store: Array,
        board: Blackboard,
    ) -> tuple[float, int]: ...
