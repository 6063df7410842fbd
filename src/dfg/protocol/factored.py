"""The records and primitives of factored models.

A function of the state is a decision diagram. Each inner node reads one *slot*: of V variables,
slot v is a value before the action, V + v the value after it, and 2V + k sensor k's outcome.
"""

from typing import Any, NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.tables import TableBackend

LEAF = UNKNOWN = -1


class Forest(NamedTuple):
    """All of a model's diagrams. A node comes after its children.

    An inner node has an entry for each value of its slot, whose target is a child. A leaf has one
    for each outcome that it can give, ascending, with its probability as the weight. A leaf that
    is a number has one entry, with that weight.
    """

    slot: Array  # (nodes,) or LEAF
    start: Array  # (nodes + 1,) where each node's entries begin
    target: Array
    weight: Array
    log_weight: Array


class Wiring(NamedTuple):
    """Which diagram does what. The rows of `steps` are the actions, the start and doing nothing."""

    size: Array  # (V,)
    steps: Array  # (A + 2, V) roots
    readings: Array  # (A + 1, K + 2) the roots of the sensors, `terminal` and `success`
    order: Array  # (2, V) in which to take the steps: after an action, and at the start
    last_use: Array  # (V,) the last place in that order where an old value may be read
    idle: Array  # (V,) the node of a step that can be skipped, or UNKNOWN
    lowest: Array  # (2V + K + 2,) the first node of each step, each start and each reading


class Clusters(NamedTuple):
    """A belief: known values, and independent tables over the other variables, end to end.

    A cluster of m variables lists the n joint values that are possible.
    """

    known: Array  # (V,) a value, or UNKNOWN
    shapes: Array  # (2 · clusters,) m, n, m, n, …
    members: Array  # m for each
    values: Array  # m × n for each
    logs: Array  # n for each


class FactoredBackend(TableBackend, Protocol):
    """Shapes change at every step, so each primitive gives NumPy arrays, on every backend."""

    def descend(
        self, forest: Forest, nodes: Array, known: Array, row_of: Array, values: Array
    ) -> Array: ...
    def log_chances(self, forest: Forest, leaves: Array, outcome: int) -> Array: ...
    def carry(
        self, forest: Forest, leaves: Array, group: Array, logs: Array, size: int
    ) -> tuple[Array, Array, Array]: ...
    def draw(self, forest: Forest, leaves: Array, uniforms: Array) -> Array: ...
    def group_sums(self, group: Array, logs: Array, n_groups: int) -> Array: ...
    def covariance(self, values: Array, logs: Array) -> Array: ...
    def path_masses(
        self, source: Array, target: Array, log_weights: Array, ends: Array
    ) -> Array: ...

    # bookkeeping
    def integers(self, length: int, value: int) -> Array: ...
    def positions(self, values: Array, above: float) -> Array: ...
    def picked(self, values: Array, index: Array) -> Array: ...
    def pairs(self, n_left: int, n_right: int) -> tuple[Array, Array]: ...
    def stacked(
        self, upper: Array, rows: Array, columns: Array, lower: Array, lower_columns: Array
    ) -> Array: ...
    def grouped(self, values: Array, rows: Array) -> tuple[Array, Array]: ...
    def joined(self, pieces: list[Any]) -> Array: ...
