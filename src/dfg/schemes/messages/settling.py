"""When the iterations stop, and how they are helped to. Nothing here moves a fixed point."""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.messages import MessageBackend, Messages, Options, ThetaMessages

STILL = 1e-14  # growth below this is rounding, and further iterations would change nothing
SWING = 1e-2  # growth above this is an oscillation ...
SHRINKING = 0.9  # ... unless it is at most this part of the last iteration's
CALMING = 0.7  # each swing multiplies the damping by this: gently, since it never rises again


class Settling(NamedTuple):
    """The messages, and how far they are from rest."""

    messages: Messages
    residual: Array
    moving: Array
    theta_damping: Array  # 1 in the published iterations
    theta_growth: Array


def larger(backend: MessageBackend, a: Array, b: Array) -> Array:
    return backend.select(a > b, a, b)


def steadied(
    backend: MessageBackend, options: Options, state: Settling, new: ThetaMessages
) -> tuple[ThetaMessages, Array, Array]:
    """The messages to θ, their damping from now on, and how much they rose.

    All T factors react to θ at once, so their messages can overshoot and swing for ever. When
    asked to settle, each swing damps them more, until together they make half of one step.
    """
    old, growth = state.messages.to_theta, 0.0
    for group in range(len(old)):
        growth = larger(backend, growth, backend.growth(old[group], new[group]))
    swinging = (options.stop_at > 0) & (growth > SWING) & (growth > SHRINKING * state.theta_growth)
    damping = backend.select(swinging, CALMING, 1.0) * state.theta_damping
    damping = larger(backend, damping, 0.5 / (options.horizon + 1))
    dynamics = backend.blend(old.dynamics, new.dynamics, damping)
    observation = backend.blend(old.observation, new.observation, damping)
    preference = backend.blend(old.preference, new.preference, damping)
    return ThetaMessages(dynamics, observation, preference), damping, growth


def measure(
    backend: MessageBackend, options: Options, old: Messages, new: Messages, theta_growth: Array
) -> tuple[Array, Array]:
    """The residual, from the largest rise of any log message, and whether to go on.

    Falls do not count: a hardening channel's losers fall for ever, long after they matter.
    """
    was, now, growth = old.channels, new.channels, theta_growth
    for rise in (
        backend.growth(old.backward, new.backward),
        backend.growth(old.action_prior, new.action_prior),
        backend.growth(was.dynamics.by_kind, now.dynamics.by_kind),
        backend.growth(was.dynamics.by_target, now.dynamics.by_target),
        backend.growth(was.observation, now.observation),
        backend.growth(was.outcome, now.outcome),
    ):
        growth = larger(backend, growth, rise)
    deciding = backend.growth(old.first_action, new.first_action)
    # Two actions a gap g apart part at rate g, which moves their state's value at rate g².
    parting = backend.growth(was.action, now.action)
    residual = larger(backend, deciding, larger(backend, growth, parting**2) / options.slack)
    still = (deciding <= STILL) & (growth <= STILL) & (parting <= STILL)
    return residual, backend.select(still, False, residual > options.stop_at)
