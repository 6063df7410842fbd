"""The eight planners. Each is one row of switches."""

from typing import NamedTuple

from dfg.protocol.messages import Switches


class Method(NamedTuple):
    switches: Switches
    damping: float  # the default


METHOD_TABLE = {
    "loopy-bp": Method(Switches(), 1.0),
    "loopy-vbp": Method(Switches(greedy=True), 1.0),
    "vbp-channel": Method(Switches(action_channel=True, goal_informs_theta=True), 0.9),
    "dyn-channel": Method(
        Switches(action_channel=True, dynamics_channel=True, goal_informs_theta=True), 0.25
    ),
    "nuijten-mp": Method(Switches(ambiguity=True, goal_informs_theta=True), 1.0),
    "region-extended": Method(Switches(dynamics_channel=True, observation_channels=True), 0.9),
    "precise-info-seeking": Method(Switches(action_channel=True, observation_channels=True), 0.9),
    "aif-mp": Method(
        Switches(action_channel=True, dynamics_channel=True, observation_channels=True), 0.9
    ),
}

METHODS = tuple(METHOD_TABLE)
DEFAULT_METHOD = "precise-info-seeking"
# The default's sweep, with an expected log weight over the moves. It has no iterations.
CAUTIOUS_METHOD = "cautious-info-seeking"
