"""Choosing an action: validate, prepare, dispatch to a scheme, and wrap the result."""

from dfg.planning.api import plan
from dfg.planning.result import Plan
from dfg.planning.trace import Trace, trace

__all__ = ["Plan", "Trace", "plan", "trace"]
