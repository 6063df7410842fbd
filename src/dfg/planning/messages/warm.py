"""Starting the iterations from an earlier plan's messages."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.protocol.messages import Channels, Kernel, Messages, ThetaMessages

# What was ruled out for the old beliefs may be possible for the new. It restarts at this log
# probability: too small to show in float64, yet near enough to grow back.
FAINT = -40.0


def shifted(xp: Any, old: Messages, old_horizon: int, cold: Messages, horizon: int) -> Messages:
    """`old` in the shapes of `cold`, with the two plans' last steps aligned."""

    def aligned(values: Array, like: Array) -> Array:
        steps = np.arange(len(like)) + old_horizon - horizon
        return xp.asarray(values)[steps.clip(0, len(values) - 1)]

    def revived(values: Array, like: Array, fill: float = FAINT) -> Array:
        values = aligned(values, like)
        return xp.where(values > -np.inf, values, fill)

    before, after = old.channels, cold.channels
    dynamics = (revived(*pair, 0.0) for pair in zip(before.dynamics, after.dynamics, strict=True))
    channels = Channels(
        xp.maximum(aligned(before.action, after.action), FAINT),
        Kernel(*dynamics),
        xp.maximum(xp.asarray(before.observation), FAINT),
        xp.maximum(xp.asarray(before.outcome), FAINT),
    )
    return Messages(
        channels,
        ThetaMessages(*map(revived, old.to_theta, cold.to_theta)),
        revived(old.action_prior, cold.action_prior),
        aligned(old.ambiguity, cold.ambiguity),
        cold.local,
        cold.forward,
        revived(old.backward, cold.backward),
        xp.asarray(old.first_action) if old_horizon == horizon else cold.first_action,
    )
