"""The named tuples of planning over beliefs. They hold plain numbers, not logs.

Axis letters: Z hidden states, A actions, O outcomes, B blocks. A block is a run of states that a
belief never straddles, because the agent sees or can deduce which block it is in.

A backup takes microseconds, so these primitives allocate nothing: they write into their arguments.
"""

from typing import Any, NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.control import Control

TRACE = 1e-30  # of the prediction, added to the branch of rare outcomes so that it is never empty
FORBIDDEN = -1e200  # the reward of an action that is not allowed; finite, so that 0 times it is 0
TIE = 1e-12  # relative: values of a sweep that are this close are equal
ABREAST, TOGETHER = 8, 4
LANES = 32  # columns of a table are read this many at a time, so one may be overrun by as many

Fields = tuple[tuple[str, str], ...]


def fields(integers: str, floats: str = "") -> Fields:
    """Those of a record in an array. They are attributes, both in Python and in compiled code."""
    return (*((n, "i8") for n in integers.split()), *((n, "f8") for n in floats.split()))


# A table inside a flat array: the entry of state z in column m is at origin + z · width + m. After
# its block's states come rows of notes about each column.
SHELF = fields("origin width count notes n_made")
LAST_USED, ACTION, N_NOTES = 0, 1, 3
GAIN, SUPPORT = 1, 2  # a point's: how far it lies below the corners, and its number of states

# The entries from `start` up to `end`. `column` is the vector to go on with after this branch.
BELIEF = fields("start end block outcome column", "chance")
OUTCOME = fields("size block place", "chance")


class Rows(NamedTuple):
    """A sparse matrix. Row i has the entries from start[i] up to start[i + 1].

    Its indices are unsigned, so that Numba tests for no wrap-around.
    """

    start: Array
    column: Array
    value: Array


class Sweeper(NamedTuple):
    """A decision process in *bundles* of ABREAST states and TOGETHER actions, for vector units.

    Some states' bundles come before the next states'. A bundle has the slots from its `start`, and
    a slot holds one next state for each state. The padding has no chances and the lowest rewards.
    """

    start: Array
    target: Array  # (slots, ABREAST)
    chance: Array  # (slots, TOGETHER, ABREAST)
    gains: Array  # (bundles, TOGETHER, 2, ABREAST) reward and progress, as in `Process`
    discounts: tuple[float, float]  # of those two
    ahead: Array  # (A, 2, ABREAST) where a backup leaves every action's value and progress


class Process(NamedTuple):
    """A partially observed decision process. Whatever a row of `moves` lacks ends the episode."""

    moves: Rows  # row z · A + a holds T(z' | z, a)
    sights: Rows  # row sensor[a] + z' holds O(o | z', a). Each outcome has one sensor and block
    sources: Rows  # the same numbers in a row for each outcome
    sensor: Array  # (A,)
    first: Array  # (B + 1,) each block's first state
    block_of: Array  # (Z,)
    reward: Array  # (Z, A)
    progress: Array  # (Z, A) what an agent that does not dawdle would rather do sooner
    haste: Array  # (stages,) its tiny weight, by the steps left; one stage if there is no horizon
    discount: float
    n_outcomes: int
    fan: float  # the mean number of entries in a row of `moves`
    rare: float  # outcomes that are no likelier than this share one branch in each block
    faint: float  # and so does each P(z', o) below this. Rows of `sights` then have to descend


class Beliefs(NamedTuple):
    """Sparse weights on states, each within one block. They need not add up to 1."""

    rows: Array  # of BELIEF
    state: Array
    weight: Array


class Scratch(NamedTuple):
    """Room to work in. `predicted` and `outcomes` are zero between calls."""

    predicted: Array  # (Z,)
    live: Array  # (Z,) integers
    outcomes: Array  # (O + B,) of OUTCOME
    seen: Array  # (O + B,) integers
    spare: Array  # (2 · LANES + 2 · Z,)


class SearchBackend(Control, Protocol):
    """Only the oracle and Numba have these, since their shapes change at every step."""

    @property
    def SLOWNESS(self) -> float: ...

    def bellman(
        self, sweeper: Sweeper, first: int, later: Array, now: Array, chosen: Array
    ) -> None: ...
    def branch(
        self,
        process: Process,
        beliefs: Beliefs,
        row: int,
        action: int,
        scratch: Scratch,
        out: Beliefs,
    ) -> int: ...
    def best_vector(
        self,
        values: Array,
        origin: int,
        width: int,
        count: int,
        beliefs: Beliefs,
        row: int,
        spare: Array,
    ) -> tuple[float, int]: ...
    def backup(
        self,
        process: Process,
        values: Array,
        shelves: Array,
        branches: Array,
        block: int,
        action: int,
        scratch: Scratch,
        out: Array,
    ) -> None: ...
    def sawtooth(
        self, values: Array, shelf: Any, beliefs: Beliefs, row: int, spare: Array
    ) -> tuple[float, int]: ...
