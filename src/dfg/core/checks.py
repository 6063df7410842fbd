"""Turning arguments into arrays and numbers, or into errors that name the argument and the fix."""

import math
import operator
from numbers import Real
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError

TABLE_TOLERANCE = 1e-5
BELIEF_TOLERANCE = 1e-3  # how far a belief's sum may be from 1; wide enough for float16


def numbers(name: str, value: Any) -> Array:
    """A NumPy array of real numbers, in the type it came in."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        traced = "Tracer" in type(error).__name__
        reason = (
            'it is being traced by JAX. Beliefs and goals may be, after dfg.set_backend("jax")'
            if traced
            else "its rows differ in length"
        )
        raise InvalidInputError(f"{name} must be an array of numbers, but {reason}.") from error
    if array.dtype.kind not in "fiub" and array.dtype.name != "bfloat16":
        found = repr(value) if array.ndim == 0 else f"entries of type {array.dtype}"
        raise InvalidInputError(f"{name} must be numeric and real; got {found}.")
    return array


def floats(name: str, value: Any, backend: Any) -> Array:
    """A private, contiguous copy in the backend's precision; traced values stay traced."""
    if backend.is_traced(value):
        return backend.xp.asarray(value, backend.precision())
    return numbers(name, value).astype(backend.precision(), order="C")


def first_entry(name: str, where: Array) -> tuple[str, tuple[int, ...]]:
    """The first true entry of `where`, as the text "name[i, j]" and as an index."""
    index = tuple(int(i) for i in np.unravel_index(np.argmax(where), where.shape))
    return f"{name}[{', '.join(map(str, index))}]" if index else name, index


def check_rank(name: str, array: Array, axes: str) -> None:
    """Require one non-empty axis for each name in `axes`, as in "x_old, u, θ"."""
    rank = axes.count(",") + 1
    if array.ndim != rank or 0 in array.shape:
        hint = " If it ignores θ, give that axis length 1." if "θ" in axes else ""
        raise InvalidInputError(
            f"{name} has shape {array.shape}, but needs the non-empty axes ({axes}).{hint}"
        )


def check_weights(name: str, array: Array) -> None:
    """Require finite, non-negative entries."""
    if array.size and not (array.min() >= 0 and array.max() < np.inf):
        entry, index = first_entry(name, ~np.isfinite(array) | (array < 0))
        fault = "negative" if array[index] < 0 else "not finite"
        value = "NaN" if np.isnan(array[index]) else f"{array[index]:g}"
        raise InvalidInputError(
            f"{entry} is {value}, which is {fault}. Give finite, non-negative values, not logs."
        )


def check_logs(name: str, array: Array) -> None:
    """Require entries that are finite or -inf."""
    if array.size and not array.max() < np.inf:
        entry, index = first_entry(name, ~(array < np.inf))
        raise InvalidInputError(
            f"{entry} is {array[index]}, which is not a log probability: it must be finite or -inf."
        )


def sum_tolerance(array: Array) -> float:
    """How far from 1 a distribution's sum may be, given the type it was stored in."""
    return 1e-2 if array.itemsize == 2 and array.dtype.kind not in "iu" else TABLE_TOLERANCE


def distributions(name: str, array: Array, axis: int, axes: str) -> Array:
    """The float64 table, checked to sum to 1 along `axis`, with any rounding scaled away."""
    check_rank(name, array, axes)
    tolerance, table = sum_tolerance(array), np.asarray(array, np.float64)
    check_weights(name, table)
    sums = table.sum(axis, keepdims=True)
    wrong = np.abs(sums - 1) > tolerance
    if wrong.any():
        _, index = first_entry(name, wrong)
        row = ", ".join(":" if i == axis else str(at) for i, at in enumerate(index))
        fix = f"Divide it by its sum along axis {axis}."
        if sums[index] == 0:
            fix = "Fill it in, even if it is never used; an absorbing state leads to itself."
        for other in range(table.ndim):
            if table.shape[other] > 1 and np.all(np.abs(table.sum(other) - 1) <= tolerance):
                fix = f"It does sum to 1 along axis {other}, so transpose it to ({axes})."
        raise InvalidInputError(
            f"{name}[{row}] sums to {sums[index]:.6g}, but must sum to 1 over "
            f"{axes.split(', ')[axis]}. {fix}"
        )
    return rescaled(table, sums)


def check_belief(name: str, belief: Array) -> None:
    """Require a distribution."""
    check_weights(name, belief)
    if not belief.any():
        raise InvalidInputError(f"{name} sums to 0, but must sum to 1. Give something a chance.")
    if abs(belief.sum() - 1) > BELIEF_TOLERANCE:
        raise InvalidInputError(
            f"{name} sums to {belief.sum():.6g}, but must sum to 1. Divide it by its sum."
        )


def finite(name: str, value: Any) -> Array:
    """Finite numbers, as float64."""
    array = numbers(name, value).astype(np.float64)
    if not np.isfinite(array).all():
        entry, index = first_entry(name, ~np.isfinite(array))
        raise InvalidInputError(f"{entry} is {array[index]}, but must be finite.")
    return array


def rescaled(table: Array, sums: Array) -> Array:
    """Divide by sums that are near 1, sparing the exact rows so that equal entries stay equal."""
    off = np.abs(sums - 1) > 1e-12
    return table / np.where(off, sums, 1.0) if off.any() else table


def indices(name: str, value: Any, size: Any, what: str) -> Array:
    """Whole numbers from 0 to `size` - 1, as int64. `size` may differ along the last axis."""
    array = numbers(name, value)
    valid = (array >= 0) & (array < size)
    if array.dtype.kind not in "iub":
        valid &= array == np.floor(array)
    if not valid.all():
        entry, index = first_entry(name, ~valid)
        largest = np.broadcast_to(size, array.shape)[index] - 1
        raise InvalidInputError(
            f"{entry} is {array[index]}, which is out of range: {what} is a whole number "
            f"from 0 to {largest}."
        )
    return array.astype(np.int64)


def count(name: str, value: Any, least: int, most: int = 2**62) -> int:
    """An integer from `least` to `most`."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or not least <= number <= most:
        end = "up" if most == 2**62 else f"to {most:,}"
        raise InvalidInputError(f"{name} must be an integer from {least:,} {end}; got {value!r}.")
    return number


def positive(name: str, value: Any, most: float) -> float:
    """A number above 0 and at most `most`."""
    array = numbers(name, value)
    number = float(array) if array.ndim == 0 and array.dtype != bool else math.nan
    if not 0 < number <= most:
        raise InvalidInputError(
            f"{name} must be a number above 0 and at most {most:g}; got {value!r}."
        )
    return number


def share(name: str, value: Any, most: float) -> float:
    """A number from 0 to `most`."""
    if (
        isinstance(value, bool)
        or not (isinstance(value, Real) or getattr(value, "ndim", 1) == 0)
        or not 0 <= value <= most
    ):
        raise InvalidInputError(f"{name} must be a number from 0 to {most:g}; got {value!r}.")
    return float(value)


def generator(name: str, seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidInputError(
            f"{name} must be an integer from 0 up, or a NumPy generator; got {seed!r}."
        ) from None


def precision(value: Any) -> float:
    return positive("precision", value, 1e12)
