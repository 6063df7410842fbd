"""Every size past which dfg refuses. docs/limits.md is checked against this file.

Each works from just below within 8 GiB, which benchmarks/limits.py tries.
"""

from numbers import Integral
from typing import Any, NamedTuple

from dfg.core import checks
from dfg.errors import TooLargeError

GIB = 2**30


class Limit(NamedTuple):
    where: str
    what: str
    most: int
    advice: str = ""

    def check(self, count: float, context: str = "") -> None:
        """`context` says where the count was reached, as in "model.uai, line 3"."""
        if count > self.most:
            raise self.passed(count, context)

    def read(self, name: str, value: Any, least: int = 1) -> int:
        """An argument that is an integer from `least` up, and within the limit."""
        if isinstance(value, Integral):
            self.check(int(value), name)
        return checks.count(name, value, least)

    def passed(self, count: float, context: str = "") -> TooLargeError:
        shown = f"{int(count):,}" if count < 1e30 else "countless"
        message = f"{shown} {self.what} pass the limit of {self.most:,}. {self.advice}"
        return TooLargeError(f"{context}: {message}".removeprefix(": ").rstrip())


_BY_DEFAULT = "The default agent has planners that fit."
_FEWER = "Use fewer hypotheses or states, or give dfg.Model its tables."

HORIZON = Limit("planners", "steps of the horizon", 100_000)
ITERATIONS = Limit("planners", "iterations", 10_000_000)
MESSAGE_VALUES = Limit(
    "planners",
    "values in the messages of all steps",
    75_000_000,
    "Shorten the horizon, or take just the action of a method that is solved outright.",
)

SEARCH_HORIZON = Limit("look-ahead", "steps of the horizon, if something is hidden,", 100_000)
SEARCH_GRID = Limit("look-ahead", "states × hypotheses", 100_000_000, _BY_DEFAULT)
SEARCH_PAIRS = Limit(
    "look-ahead",
    "reachable (state, hypothesis) pairs, with several hypotheses,",
    500_000,
    _BY_DEFAULT,
)
SEARCH_VALUES = Limit(
    "look-ahead",
    "pairs × (horizon + 1) × (2 · actions + 4), if something is hidden,",
    100_000_000,
    "Shorten the horizon, or discount.",
)
SEARCH_READINGS = Limit("look-ahead", "pairs × noisy outcomes", 100_000_000, _BY_DEFAULT)
SEARCH_SIGHTS = Limit("look-ahead", "entries in the sensors, as one,", 20_000_000, _BY_DEFAULT)

MARGINAL_VALUES = Limit(
    "look-ahead",
    "contexts × values of the other variables, on marginals,",
    10_000_000,
    "Use fewer variables, or fewer values.",
)

POMDP_MOVES = Limit("a `Pomdp` as a model", "moves × (actions + 1)", 50_000_000)
POMDP_SENSOR = Limit("a `Pomdp` as a model", "actions × states × outcomes", 50_000_000)

BUILD_STATES = Limit(
    "`build_model`",
    "reachable states",
    200_000,
    "Bound whatever keeps growing, or raise max_states.",
)
BUILD_CALLS = Limit("`build_model`", "calls (states × actions × hypotheses)", 20_000_000, _FEWER)
BUILD_WEIGHTS = Limit("`build_model`", "distinct moves × hypotheses", 50_000_000, _FEWER)
BUILD_SENSOR = Limit(
    "`build_model`",
    "entries in a sensor's distinct tables",
    100_000_000,
    "Split it, such as into a row and a column.",
)

FACTORED_VARIABLES = Limit("`FactoredModel`", "variables and sensors", 100_000)
FACTORED_VALUES = Limit("`FactoredModel`", "values of one variable, or actions,", 2_000_000)
FACTORED_ROOTS = Limit("`FactoredModel`", "functions × actions", 50_000_000)
FACTORED_TABLE = Limit("`FactoredModel`", "entries in one table", 50_000_000)
FUNCTION_READS = Limit(
    "`FactoredModel`",
    "reads by one function, over all its cases for one action,",
    2_000_000,
    "Split it into several that each read a few variables: reward terms add, and a variable can "
    "keep a count.",
)
_UNLISTED = "The filter, the default agent and the three θ-prior planners do not list it."
FLAT_VALUES = Limit("flattening one", "joint values of x, or of θ,", 2_000_000, _UNLISTED)
FLAT_ENTRIES = Limit("flattening one", "entries in one table", 25_000_000, _UNLISTED)

_GROUPS = (
    "Variables that a function reads together share a table. The other methods need none, if they "
    "have nothing to learn or are given learning_rate=0."
)
CIRCUIT_STATES = Limit("`efe` and learning", "joint values of all the groups", 2_000_000, _GROUPS)
CIRCUIT_LINKS = Limit("`efe` and learning", "links in one circuit", 20_000_000, _GROUPS)
EFE_VALUES = Limit(
    "`efe` and learning",
    "values in the predictions of all steps",
    100_000_000,
    "Shorten the horizon.",
)

DISCRETE_VARIABLES = Limit("graphs", "discrete variables", 20_000_000)
REAL_VARIABLES = Limit("graphs", "real variables", 10_000_000)
DISCRETE_LINKS = Limit("graphs", "links between factors and discrete variables", 60_000_000)
REAL_LINKS = Limit("graphs", "links between factors and real variables", 30_000_000)
GRAPH_VALUES = Limit("graphs", "discrete values", 50_000_000)
GRAPH_ENTRIES = Limit("graphs", "table entries", 60_000_000)
EXPANDED_ENTRIES = Limit(
    "graphs",
    "entries of sums and lookups, written out,",
    125_000_000,
    'One stays compact only in a chain whose inputs have no other links, and not if "loopy".',
)
ENGINE_BYTES = Limit("graphs", "bytes for an engine", 4 * GIB, "Raise max_memory.")
SMOOTHED = Limit("`smooth`", "probabilities of states, or of pairs", 100_000_000)

POLICY_BYTES = Limit("`infer_policy`", "bytes of memory", 5 * GIB, "Make one of these smaller.")
POLICY_SWEEPS = Limit("`infer_policy`", "iterations", 1_000_000)
CLAMPED_POLICIES = Limit("`infer_policy`", "clamped policies", 20_000, "List some in policies=.")

_SMALLER = "Use a smaller grid or fewer rocks."
GRID_SIDE = Limit("bundled worlds", "cells along a side", 40)
DOORKEY_SIDE = Limit("DoorKey", "cells along a side", 8)
ROCKS = Limit("RockSample", "rocks", 12)
ROCK_STATES = Limit("RockSample", "states", 2_000_000, _SMALLER)
ROCK_READINGS = Limit("RockSample", "states × cells", 260_000_000, _SMALLER)
FACTORED_ROCKS = Limit("`rocks`", "rocks", 200)
UNITS = Limit("`plant`, `ring`", "parts or machines", 300)
HUNT_SIDE = Limit("`hunt`", "cells along a side", 20)
THINGS = Limit("`hunt`", "things", 10)

COMBINATIONS = Limit("sweeps", "combinations", 100_000)
EPISODES = Limit("`play` and sweeps", "episodes", 10_000_000)

TEXT_BYTES = Limit("text files", "bytes, unpacked,", 500_000_000)
FILE_VARIABLES = Limit("UAI, BIF", "variables", 1_000_000)
ARITY = Limit("UAI, BIF", "variables in one table", 60)  # NumPy allows 64 axes
UAI_FACTORS = Limit("UAI", "factors", 4_000_000)
BIF_STATES = Limit("BIF", "states", 5_000_000)
BIF_ENTRIES = Limit("BIF", "table entries", 50_000_000)
POMDP_ROWS = Limit(".pomdp", "actions × states, or × observations,", 5_000_000)
POMDP_CELLS = Limit(".pomdp", "non-zero entries, or lines, in a table", 10_000_000)
POMDPX_BYTES = Limit("POMDPX", "bytes, unpacked,", 200_000_000)
POMDPX_MARKUP = Limit("POMDPX", "bytes in one tag or comment", 10_000_000)
POMDPX_ELEMENTS = Limit("POMDPX", "elements", 6_000_000)
POMDPX_VALUES = Limit("POMDPX", "values of all variables, and parts of joint actions,", 2_000_000)
POMDPX_JOINT = Limit("POMDPX", "joint values in one start", 10**24)
POMDPX_STEPS = Limit("POMDPX", "steps to make diagrams of the tables", 100_000_000)
POMDPX_GROWTH = Limit("POMDPX", "steps to make diagrams, beyond 10 for each byte,", 5_000_000)

MODEL_BYTES = Limit("saved models", "bytes, unpacked,", 2_000_000_000)
LOADING_BYTES = Limit("saved models", "bytes of memory to load", 7_000_000_000)
RULE_ENTRIES = Limit("saved models", "entries in a rule that is written as a table", 500_000_000)
