"""Planning over beliefs, with bounds on the best possible play."""

from dfg.planning.lookahead.api import solve
from dfg.planning.lookahead.solution import Solution

__all__ = ["Solution", "solve"]
