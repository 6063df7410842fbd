"""Arithmetic on logarithms. A zero is -inf, and stays a zero."""

import numpy as np

from dfg.core import Array
from dfg.protocol.tables import SATURATED


def safe_log(values: Array) -> Array:
    """log of non-negative values."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def multiply(a: Array, b: Array) -> Array:
    """a · b, for arrays of one rank, 2 or 3, whose axes of length one broadcast."""
    return a + b


def divide(a: Array, b: Array) -> Array:
    """a / b, broadcast likewise, and zero wherever b is."""
    return a + np.where(b == -np.inf, -np.inf, -b)


def restrict(values: Array, support: Array) -> Array:
    """The values, broadcast likewise, but zero wherever `support` is."""
    return np.where(support > -np.inf, values, -np.inf)


def blend(old: Array, new: Array, damping: float) -> Array:
    """old^(1-λ) · new^λ, not normalised. A non-zero stops falling at `SATURATED`."""
    mixed = new if damping == 1 else (1 - damping) * old + damping * new
    return np.where(mixed > -np.inf, np.maximum(mixed, SATURATED), mixed)


def log_sum(values: Array) -> Array:
    """The sum along axis 1."""
    return np.logaddexp.reduce(values, axis=1)


def normalise(values: Array) -> Array:
    """Scale to sum to 1 along axis 1."""
    values = divide(values, values.max(axis=1, keepdims=True))
    return divide(values, log_sum(values)[:, None])


def growth(old: Array, new: Array) -> Array:
    """The largest (new - old) / (1 + |new|) among the entries that rose, or 0."""
    rose = new > old
    return np.max((new[rose] - old[rose]) / (1 + np.abs(new[rose])), initial=0.0)


def exponentiate(values: Array) -> Array:
    return np.exp(values)
