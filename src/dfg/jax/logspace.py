"""Arithmetic on logarithms. Zeros are masked before any exp or log, to keep gradients finite."""

import jax.numpy as jnp
from jax import lax

from dfg.core import Array
from dfg.jax.support.tracing import primitive
from dfg.protocol.tables import SATURATED

ZERO = -jnp.inf


def finite(values: Array) -> Array:
    """The values, with 0 in place of each log zero."""
    return jnp.where(values > ZERO, values, 0.0)


@primitive()
def safe_log(values: Array) -> Array:
    return jnp.where(values > 0, jnp.log(jnp.where(values > 0, values, 1.0)), ZERO)


def multiply(a: Array, b: Array) -> Array:
    return a + b


@primitive()
def divide(a: Array, b: Array) -> Array:
    return restrict(a - finite(b), b)


def restrict(values: Array, support: Array) -> Array:
    return jnp.where(support > ZERO, values, ZERO)


def scale(values: Array, power: Array) -> Array:
    """Raise to a positive power."""
    return restrict(power * finite(values), values)


@primitive()
def blend(old: Array, new: Array, damping: float) -> Array:
    mixed = (1 - damping) * finite(old) + damping * finite(new)
    alive = (new > ZERO) & ((old > ZERO) | (damping == 1))
    return jnp.where(alive, jnp.maximum(mixed, SATURATED), ZERO)


def peak(values: Array, axis: int) -> Array:
    """A finite, constant scale to take out before exponentiating, keeping the axis."""
    return finite(lax.stop_gradient(values).max(axis, keepdims=True))


def soft_max(values: Array, axis: int, sharpness: Array = 1.0) -> Array:
    """(Σ values^sharpness)^(1/sharpness) along an axis."""
    if values.shape[axis] == 1:
        return values.squeeze(axis)
    top = peak(values, axis)
    sums = jnp.exp(scale(values - top, sharpness)).sum(axis)
    return top.squeeze(axis) + scale(safe_log(sums), 1 / sharpness)


@primitive()
def log_sum(values: Array) -> Array:
    return soft_max(values, 1)


@primitive()
def normalise(values: Array) -> Array:
    values = values - peak(values, 1)
    return divide(values, safe_log(jnp.exp(values).sum(1, keepdims=True)))


@primitive()
def growth(old: Array, new: Array) -> Array:
    old, new = lax.stop_gradient((old, new))
    return jnp.where(new > old, (finite(new) - old) / (1 + jnp.abs(finite(new))), 0.0).max()


def exponentiate(values: Array) -> Array:
    return jnp.exp(values)
