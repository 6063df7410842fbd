"""The named tuples that general factor graphs pass to a backend.

A discrete variable's values lie side by side in flat arrays of *beliefs*; its *position* is where
they start. Gaussians are held as precision τ and η = τ · mean.
"""

from typing import NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.tables import TableBackend


class Chain(NamedTuple):
    """N chains that differ only in `unary`."""

    start: Array  # (K,) logs, on the first step
    unary: Array  # (N, T, K) logs
    tables: Array  # (M, K, K) logs, [from, to]
    table_of: Array  # (T-1,)


class Buckets(NamedTuple):
    """An elimination order, as a recipe over one flat store of tables and messages.

    Bucket b multiplies its inputs into a clique whose first axis is the variable it eliminates,
    and sums that axis into its message. Each `*_start` has one entry more than there are buckets.
    """

    axis_start: Array
    shape: Array  # each clique's shape, end to end
    variable: Array  # each clique's variables, by the number of their own buckets
    input_start: Array
    offset: Array  # where each input begins in the store
    child: Array  # the bucket whose message the input is, or -1 for a factor
    stride_start: Array
    strides: Array  # for each input, one for each axis of its clique; 0 where it lacks the axis
    message_start: Array
    marginal_start: Array

    def recipe(self, bucket: int) -> tuple[Array, Array, Array, Array]:
        """One clique's shape, and its inputs' offsets, strides (inputs, axes) and children."""
        shape = self.shape[self.axis_start[bucket] : self.axis_start[bucket + 1]]
        inputs = slice(self.input_start[bucket], self.input_start[bucket + 1])
        strides = self.strides[self.stride_start[bucket] : self.stride_start[bucket + 1]]
        return shape, self.offset[inputs], strides.reshape(-1, len(shape)), self.child[inputs]

    def separator(self, bucket: int) -> Array:
        """The clique's variables after the first."""
        return self.variable[self.axis_start[bucket] + 1 : self.axis_start[bucket + 1]]


class FactorGroup(NamedTuple):
    """F discrete factors whose tables have one shape."""

    tables: Array  # (entries, F|1) logs
    shape: Array  # (arity,)
    position: Array  # (arity, F)


class LinearGroup(NamedTuple):
    """F factors N(Σ a x; b, v) of one arity."""

    variable: Array  # (arity, F)
    coefficient: Array  # (arity, F)
    mean: Array  # (F,)
    variance: Array  # (F,)


class SparseRows(NamedTuple):
    """Rows of a sparse matrix, each with its columns in ascending order."""

    start: Array
    column: Array


class GraphBackend(TableBackend, Protocol):
    # chains
    def smooth(self, chain: Chain) -> tuple[Array, Array]: ...
    def filter_chain(self, chain: Chain) -> tuple[Array, Array]: ...
    def best_path(self, chain: Chain) -> tuple[Array, Array]: ...

    # buckets; these consume the store
    def new_store(self, tables: Array, size: int) -> Array: ...
    def send_up(
        self, buckets: Buckets, store: Array, bucket: int, maximise: bool
    ) -> tuple[Array, Array]: ...
    def send_down(self, buckets: Buckets, store: Array, bucket: int) -> Array: ...
    def best_value(
        self, buckets: Buckets, store: Array, bucket: int, assignment: Array
    ) -> Array: ...

    # factors
    def factor_messages(
        self, group: FactorGroup, beliefs: Array, old: Array, damping: float, maximise: bool
    ) -> tuple[Array, Array]: ...
    def add_messages(self, group: FactorGroup, beliefs: Array, messages: Array) -> Array: ...

    # gaussians and least_squares, which are not in logs
    def linear_messages(
        self, group: LinearGroup, beliefs: Array, old: Array, damping: float
    ) -> Array: ...
    def add_gaussians(self, variable: Array, beliefs: Array, messages: Array) -> Array: ...
    def sweep_maxima(
        self, maxima: Array, beliefs: Array, messages: Array
    ) -> tuple[Array, Array, Array]: ...
    def triangularise(
        self, pattern: SparseRows, rows: SparseRows, values: Array, targets: Array
    ) -> tuple[Array, Array, Array]: ...
    def moments(self, pattern: SparseRows, r: Array, d: Array) -> tuple[Array, Array]: ...
