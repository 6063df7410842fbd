"""Planning over beliefs, with bounds on the best possible play."""

from dfg.lookahead.api import solve
from dfg.lookahead.pomdp import Pomdp
from dfg.lookahead.solution import Solution

__all__ = ["Pomdp", "Solution", "solve"]
