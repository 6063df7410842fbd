"""A planner's settings, checked and completed with their defaults."""

from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.protocol.messages import Options, Switches, value_tie
from dfg.schemes.messages.methods import LOOKAHEAD, METHOD_TABLE, METHODS

MOST_STEPS = 100_000
MOST_ITERATIONS = 10_000_000
SHARPNESS = 100.0
MAX_ITERATIONS = 20_000


class Settings(NamedTuple):
    method: str
    switches: Switches
    horizon: int
    iterations: int | None
    damping: float
    sharpness: float | None
    max_iterations: int
    tolerance: float | None

    @property
    def outright(self) -> bool:
        return self.iterations is None and self.switches.observation_channels

    def options(self, precision: Any) -> Options:
        """The numbers that a scheme takes, in a given float type."""
        eps = float(np.finfo(precision).eps)
        tolerance = self.tolerance or max(1e-8, 64 * eps)
        limit = 1 if self.outright else self.iterations or self.max_iterations
        # The soft maximum's reward for having many paths adds up over the steps.
        sharpness = self.sharpness or SHARPNESS * max(1.0, self.horizon / 100) ** 2
        # An action channel multiplies rounding errors by its sharpness, or by its iterations.
        gain = sharpness if self.outright else self.iterations or SHARPNESS
        tie = value_tie(eps * gain if self.switches.action_channel else eps)
        stop_at = -1.0 if self.iterations else tolerance
        # Somewhere two actions nearly tie, and an action channel takes an age to part them.
        slack = max(1.0, 1e-6 / tolerance) if self.switches.action_channel else 1.0
        limits = tolerance, stop_at, min(slack, 100.0), min(tie, 1e-3)
        return Options(self.horizon, limit, self.damping, sharpness, *limits)


def read_settings(
    method: str,
    horizon: int,
    iterations: int | None = None,
    damping: float | None = None,
    sharpness: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float | None = None,
) -> Settings:
    if not isinstance(method, str) or method not in METHOD_TABLE:
        if str(method) == LOOKAHEAD:
            raise InvalidInputError(
                "Look-ahead passes no messages, so it has no Plan. Use dfg.solve or dfg.Agent."
            )
        close = get_close_matches(str(method).lower(), (*METHODS, LOOKAHEAD), n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise InvalidInputError(
            f"Unknown method {method!r}.{guess} Choose from {', '.join(METHODS)} or {LOOKAHEAD}."
        )
    switches, usual_damping = METHOD_TABLE[method]
    return Settings(
        method,
        switches,
        checks.count("horizon", horizon, 1, MOST_STEPS),
        None if iterations is None else checks.count("iterations", iterations, 1, MOST_ITERATIONS),
        usual_damping if damping is None else checks.positive("damping", damping, 1),
        None if sharpness is None else checks.positive("sharpness", sharpness, 1e12),
        checks.count("max_iterations", max_iterations, 1, MOST_ITERATIONS),
        None if tolerance is None else checks.positive("tolerance", tolerance, 1),
    )
