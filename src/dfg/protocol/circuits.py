"""The records and primitives of expected free energy and learning. They hold plain numbers.

A belief is a table for each *group* of variables, end to end: S numbers. Whatever is linear in it
is a circuit, whose shape depends on no table's numbers, so that JAX can trace them.
"""

from typing import NamedTuple, Protocol

from dfg.core import Array
from dfg.protocol.messages import MessageBackend

ONE = 0  # the parameter, and the gate, that is always 1
SOFT = -2  # in an observation: the sensor's gates hold a likelihood
# What a circuit gives for each action, after the S numbers of the next belief. Then come the
# chances of Y outcomes, and Y novelties.
MASS, FORBIDDEN_MASS, REWARD, AMBIGUITY, N_TOTALS = range(5)


class Circuit(NamedTuple):
    """A link adds its source's value, times its weight, parameter and gate, to a later node.

    The inputs are the first nodes, and the outputs follow the last that has a `start`. On JAX these
    arrays are constants.
    """

    start: Array  # (nodes + 1,) where each one's links begin
    target: Array
    weight: Array
    parameter: Array
    gate: Array
    n_outputs: int


class CountRows(NamedTuple):
    """How the counts of all the tables, end to end, fall into rows."""

    first: Array  # (rows + 1,)
    n_sensed: int  # how many of the counts are a sensor's; they come first
    n_novel: int  # how many have a novelty


class Outlook(NamedTuple):
    """From a belief to what each action leads to."""

    circuit: Circuit
    rows: CountRows
    n_sensed: int  # how many of the outcomes are a sensor's; they come first
    utilities: Array  # (steps ahead, Y); the last row stands for all later ones
    terms: Array  # (3,) the weights of the pragmatic, the epistemic and the novelty
    log_prior: Array  # (A,) 0 for each, if they are alike
    discount: float


class Sieve(NamedTuple):
    """From a belief, in one of some blocks of inputs, to the next. A gate stands for an outcome."""

    circuit: Circuit
    rows: CountRows
    first: Array  # (groups + 1,) where each one's table begins
    blocks: Array  # (blocks, 1) their numbers
    channel: Array  # (gates,) the place in an observation that each depends on
    outcome: Array  # (gates,) and what it lets through there; negative for the gate ONE
    first_count: Array  # (tables + 1,)
    prior: Array  # the counts to fall back to
    learns: Array  # 1 or 0, for each count


class CircuitBackend(MessageBackend, Protocol):
    def flow(self, circuit: Circuit, inputs: Array, parameters: Array, gates: Array) -> Array: ...
    def uses(
        self,
        circuit: Circuit,
        inputs: Array,
        parameters: Array,
        gates: Array,
        worth: Array,
        is_counted: Array,
    ) -> Array: ...
    def run_sums(self, values: Array, first: Array) -> Array: ...
    def table_terms(self, counts: Array, rows: CountRows) -> Array: ...
    def appraise(self, out: Array, utilities: Array, n_sensed: int) -> tuple[Array, Array]: ...
    def merged(self, out: Array, n_states: int) -> tuple[Array, Array]: ...
    def best_of(self, scores: Array, parts: Array) -> tuple[Array, Array]: ...
