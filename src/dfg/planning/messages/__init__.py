"""Choosing an action: validate, prepare, dispatch to a scheme, and wrap the result."""

from dfg.planning.messages.api import plan
from dfg.planning.messages.result import Plan
from dfg.planning.messages.trace import Trace, trace

__all__ = ["Plan", "Trace", "plan", "trace"]
