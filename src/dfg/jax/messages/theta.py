"""The messages that meet at θ."""

import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.logspace import finite, log_sum, normalise
from dfg.jax.support.tracing import primitive
from dfg.protocol.messages import ThetaMessages


@primitive()
def cavities(prior: Array, messages: ThetaMessages) -> tuple[ThetaMessages, Array]:
    stacked = jnp.concatenate(messages)
    flat = jnp.zeros_like(prior)
    before = jnp.cumsum(jnp.concatenate([prior, stacked]), axis=0)
    after = lax.cumsum(jnp.concatenate([stacked[1:], flat]), axis=0, reverse=True)
    cavity = normalise(before[:-1] + after)
    log_z = log_sum(before[-1:])[0] - finite(log_sum(cavity + stacked)).sum()
    first = len(messages.dynamics)
    return ThetaMessages(*jnp.split(cavity, [first, first + len(messages.observation)])), log_z
