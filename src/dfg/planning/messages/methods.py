"""Adding a row of switches as a method."""

from functools import partial

from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.planning.messages.planner import MessagePlanner
from dfg.planning.messages.unlisted import for_factored
from dfg.planning.registry import register_planner
from dfg.protocol.messages import Switches
from dfg.schemes.messages.methods import METHOD_TABLE, Method


def register_method(name: str, switches: Switches, damping: float = 1.0) -> None:
    """Add a row of switches as a method of `plan`, `Agent` and `play`, with its default damping."""
    if switches.observation_channels and (switches.ambiguity or switches.goal_informs_theta):
        raise InvalidInputError(
            "observation_channels holds θ at its prior, so it cannot go with ambiguity or "
            "goal_informs_theta, which infer θ."
        )
    row = Method(Switches(*map(bool, switches)), checks.positive("damping", damping, 1))
    register_planner(
        name, partial(MessagePlanner, method=name), factored=partial(for_factored, method=name)
    )
    METHOD_TABLE[name] = row
