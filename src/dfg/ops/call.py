"""The boundary of a public primitive: checks on the way in, `LOG_ZERO` on the way out."""

import math
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.protocol.tables import LOG_ZERO

# Axes that must have one length, whatever they are called.
SAME_LENGTH = {"x_old": "x", "x_new": "x", "T+1": "T"}


class Call:
    """One call's backend, and the lengths that its named axes have taken so far."""

    def __init__(self) -> None:
        self.backend = active()
        self.xp = self.backend.xp
        self._lengths: dict[str, tuple[int, str]] = {}

    def bind(self, name: str, shape: tuple[int, ...], axes: str) -> None:
        """Require `shape` to fit the named axes, and the other arguments that share them."""
        labels = axes.split(", ")
        if len(shape) != len(labels) or 0 in shape:
            raise InvalidInputError(f"{name} has shape {shape}, but needs axes ({axes}).")
        for label, size in zip(labels, shape, strict=True):
            extra = 1 if label == "T+1" else 0
            key = SAME_LENGTH.get(label, label)
            known, origin = self._lengths.setdefault(key, (size - extra, name))
            if size - extra != known or known < 1:
                raise InvalidInputError(
                    f"{name} has shape {shape} for axes ({axes}), but {label} must be "
                    f"{max(known, 1) + extra}, to match {origin}."
                )

    def length(self, label: str, unknown: int = 0) -> int:
        return self._lengths.get(label, (unknown, ""))[0]

    def horizon(self, horizon: int | None) -> int:
        """The number of steps, which a given `horizon` must equal."""
        if horizon is not None:
            self.bind("horizon", (checks.count("horizon", horizon, 1, 2**31),), "T")
        return self.length("T")

    def _floats(self, name: str, value: Any, axes: str | None) -> Array:
        array = checks.floats(name, value, self.backend)
        if axes is not None:
            self.bind(name, array.shape, axes)
        return array

    def logs(self, name: str, value: Any, axes: str | None = None) -> Array:
        """An argument in logs, with its zeros as -inf."""
        array = self._floats(name, value, axes)
        if not self.backend.is_traced(array):
            checks.check_logs(name, array)
        return self.xp.where(array < LOG_ZERO / 2, -np.inf, array)

    def logs_of(self, name: str, value: Any, axes: str | None = None) -> Array:
        """The logs of an argument in probabilities."""
        array = self._floats(name, value, axes)
        if not self.backend.is_traced(array):
            checks.check_weights(name, array)
        return self.backend.safe_log(array.reshape(-1)).reshape(array.shape)

    def action_weights(self, log_action: Any) -> Array:
        """log p(u), given as (u) or (T, u), with shape (T|1, A)."""
        action = self.logs("log_action", log_action)
        self.bind("log_action", action.shape, "T, u" if action.ndim > 1 else "u")
        return action.reshape(-1, action.shape[-1])

    def contiguous(self, values: Array) -> Array:
        """The array as kernels need it, even if it was a transposed or broadcast view."""
        return values.copy() if isinstance(values, np.ndarray) else values

    def sum(self, values: Array, *axes: int) -> Array:
        """Sum over some axes, in logs."""
        kept = [axis for axis in range(values.ndim) if axis not in axes]
        shape = [values.shape[axis] for axis in kept]
        rows = values.transpose(*kept, *axes).reshape(math.prod(shape), -1)
        return self.backend.log_sum(self.contiguous(rows)).reshape(shape)

    def normalise(self, values: Array, axis: int) -> Array:
        blocks = values.reshape(math.prod(values.shape[:axis]), values.shape[axis], -1)
        return self.backend.normalise(self.contiguous(blocks)).reshape(values.shape)

    def divide(self, a: Array, b: Array) -> Array:
        a, b = self.xp.broadcast_arrays(a, b)
        rows = (self.contiguous(side.reshape(1, -1)) for side in (a, b))
        return self.backend.divide(*rows).reshape(a.shape)

    def damping(self, damping: Any) -> Any:
        return (
            damping if self.backend.is_traced(damping) else checks.positive("damping", damping, 1)
        )

    def out(self, values: Array) -> Array:
        return self.xp.where(values < LOG_ZERO / 2, LOG_ZERO, values)
