"""Choosing actions: the `Planner` protocol, its registry, and the families behind it."""

from dfg.planning.auto import AutoPlanner, FactoredAutoPlanner
from dfg.planning.efe import EFE, EfePlanner
from dfg.planning.factored import FactoredLookahead
from dfg.planning.lookahead.planner import LOOKAHEAD, LookaheadPlanner
from dfg.planning.messages.methods import register_method
from dfg.planning.planner import AUTO, Choice, Planner
from dfg.planning.registry import make_planner, register_planner
from dfg.protocol.messages import Switches
from dfg.schemes.messages.methods import METHOD_TABLE

__all__ = ["Choice", "Planner", "Switches", "make_planner", "register_method", "register_planner"]

for _name, _row in [*METHOD_TABLE.items()]:
    register_method(_name, *_row)
register_planner(EFE, EfePlanner, factored=EfePlanner)
register_planner(LOOKAHEAD, LookaheadPlanner, factored=FactoredLookahead)
register_planner(AUTO, AutoPlanner, factored=FactoredAutoPlanner)
