"""A planner's settings, checked and completed with their defaults."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import checks, limits
from dfg.errors import InvalidInputError
from dfg.model import FactoredModel, Model
from dfg.model.goals import Goal
from dfg.planning.planner import AUTO
from dfg.planning.registry import check_method
from dfg.protocol.messages import Options, Switches, value_tie
from dfg.schemes.messages.methods import CAUTIOUS_METHOD, DEFAULT_METHOD, METHOD_TABLE

SHARPNESS, SHARP_STEPS = 100.0, 100  # the default, and the horizon beyond which it grows
MAX_ITERATIONS = 20_000
# Somewhere two actions nearly tie, and an action channel takes an age to part them. So there the
# messages other than q(u_0) need only reach this, or at most this multiple of the tolerance.
LOOSE_TOLERANCE, MOST_SLACK = 1e-6, 100.0
WIDEST_TIE = 1e-3
TERMS = ("dynamics_channel", "observation_channels", "ambiguity")


class Settings(NamedTuple):
    method: str
    switches: Switches
    horizon: int
    iterations: int | None
    damping: float
    sharpness: float | None
    max_iterations: int
    tolerance: float | None
    hears: bool = True  # if not, the observation channels are left out

    @property
    def outright(self) -> bool:
        """The sweep holds θ fixed, and sums over actions."""
        on = self.switches
        return self.iterations is None and on.observation_channels and not on.greedy

    def options(self, precision: Any) -> Options:
        """The numbers that a scheme takes, in a given float type."""
        eps, has_action_channel = float(np.finfo(precision).eps), self.switches.action_channel
        tolerance = self.tolerance or max(1e-8, 64 * eps)
        # The soft maximum's reward for having many paths adds up over the steps.
        sharpness = self.sharpness or SHARPNESS * max(1.0, self.horizon / SHARP_STEPS) ** 2
        # An action channel multiplies rounding errors by its sharpness, or by its iterations.
        gain = sharpness if self.outright else self.iterations or SHARPNESS
        slack = min(max(1.0, LOOSE_TOLERANCE / tolerance), MOST_SLACK)
        return Options(
            horizon=self.horizon,
            iterations=1 if self.outright else self.iterations or self.max_iterations,
            damping=self.damping,
            sharpness=sharpness,
            tolerance=tolerance,
            stop_at=-1.0 if self.iterations else tolerance,
            slack=slack if has_action_channel else 1.0,
            tie=min(value_tie(eps * gain if has_action_channel else eps), WIDEST_TIE),
        )


def stages(settings: Settings) -> dict[str, Settings]:
    """From the goal alone up to these settings, with one more of their terms in each."""
    terms = [term for term in TERMS if getattr(settings.switches, term)]

    def without(left_out: list[str]) -> Settings:
        off: Any = dict.fromkeys({*left_out} - {"observation_channels"}, False)
        hears = "observation_channels" not in left_out
        return settings._replace(switches=settings.switches._replace(**off), hears=hears)

    return {name: without(terms[i:]) for i, name in enumerate(["goal", *terms])}


def method_for(model: Model, override: Goal | None) -> str:
    """The method of a plan that names none."""
    goal, rules = override or model.goal, model.rules
    if rules.scored if goal is None else goal.is_derived and rules.reward is not None:
        return AUTO
    return by_messages(goal)


def method_for_factored(model: FactoredModel, goal_name: str | None) -> str:
    """Likewise, given the argument of any goal that replaces the model's."""
    if (name := goal_name or model.parts.goal_name) is None and model.compiled.rewards:
        return AUTO
    return CAUTIOUS_METHOD if name == "cautious_goal" else DEFAULT_METHOD


def holds_theta(method: Any) -> bool:
    """Whether it is a method that holds θ at its prior."""
    row = METHOD_TABLE.get(DEFAULT_METHOD if method == CAUTIOUS_METHOD else str(method))
    return row is not None and row.switches.observation_channels


def by_messages(goal: Goal | None) -> str:
    return CAUTIOUS_METHOD if goal and goal.use.cautious else DEFAULT_METHOD


def read_settings(
    method: str,
    horizon: int | None,
    iterations: int | None = None,
    damping: float | None = None,
    sharpness: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float | None = None,
) -> Settings:
    is_cautious = isinstance(method, str) and method == CAUTIOUS_METHOD
    if is_cautious and iterations is not None:
        raise InvalidInputError(f"{method!r} is one sweep, and has no iterations. Leave them out.")
    row = DEFAULT_METHOD if is_cautious else method
    check_method(row)
    if row not in METHOD_TABLE:
        raise InvalidInputError(
            f"{method!r} passes no messages, so it has no Plan. Use dfg.solve or dfg.Agent."
        )
    if horizon is None:
        raise InvalidInputError("Give horizon=, since the model's rules have none.")
    switches, usual_damping = METHOD_TABLE[row]
    return Settings(
        method,
        switches,
        limits.HORIZON.read("horizon", horizon),
        None if iterations is None else limits.ITERATIONS.read("iterations", iterations),
        usual_damping if damping is None else checks.positive("damping", damping, 1),
        None if sharpness is None else checks.positive("sharpness", sharpness, 1e12),
        limits.ITERATIONS.read("max_iterations", max_iterations),
        None if tolerance is None else checks.positive("tolerance", tolerance, 1),
    )
