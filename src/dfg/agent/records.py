"""Checking recorded behaviour."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model import FactoredModel
from dfg.protocol.factored import UNKNOWN


class Records(NamedTuple):
    """Past its length, a subject sees nothing and takes action 0."""

    shown: Array  # (subjects, steps, places) as a belief takes an observation
    actions: Array  # (subjects, steps)
    lengths: Array  # (subjects,)
    is_valid: Array  # (subjects, steps); only what is traced can be out of range
    is_batch: bool


def read_records(model: Any, observations: Any, actions: Any, lengths: Any) -> Records:
    if not isinstance(observations, Mapping):
        raise InvalidInputError(
            f"observations must be a dict of arrays, by name; got {observations!r}."
        )
    backend = active()
    xp = backend.xp if backend.is_traced((dict(observations), actions, lengths)) else np

    def numbers(name: str, given: Any) -> Array:
        return xp.asarray(given if backend.is_traced(given) else checks.numbers(name, given))

    shape = (taken := numbers("actions", actions)).shape
    if len(shape) not in (1, 2) or 0 in shape:
        raise InvalidInputError(
            f"actions has shape {shape}, but needs axes (steps,) or (subjects, steps)."
        )
    if lengths is None:
        lengths = np.full(shape[:-1], shape[-1])
    if (lengths := numbers("lengths", lengths)).shape != shape[:-1]:
        raise InvalidInputError(f"lengths has shape {lengths.shape}, but needs shape {shape[:-1]}.")
    if not backend.is_traced(lengths):
        lengths = checks.indices("lengths", lengths, shape[-1] + 1, "a number of steps")
    is_real = np.arange(shape[-1])[None] < lengths.reshape(-1, 1)
    is_valid = xp.ones(is_real.shape, bool)

    def positions(name: str, given: Array, size: int, least: int) -> Array:
        nonlocal is_valid
        if given.shape != shape:
            raise InvalidInputError(
                f"{name} has shape {given.shape}, but the actions have {shape}."
            )
        own = xp.where(is_real, given.reshape(is_real.shape), least)
        fits = (own >= least) & (own < size) & (own % 1 == 0)
        if xp is np and not fits.all():
            entry, index = checks.first_entry(name, ~fits.reshape(shape))
            raise InvalidInputError(
                f"{entry} is {given[index]}, but must be a position from {least} to {size - 1}."
            )
        is_valid &= fits
        return xp.where(fits, own, least).astype(int)

    places, sizes = _places(model, observations)
    columns = [xp.full(is_real.shape, UNKNOWN)] * len(sizes)
    for place, (key, given) in zip(places, observations.items(), strict=True):
        name = f"observations[{key!r}]"
        columns[place] = positions(name, numbers(name, given), sizes[place], UNKNOWN)
    shown = xp.stack(columns, axis=-1) if columns else np.zeros((*is_real.shape, 0), int)
    taken = positions("actions", taken, model.n_actions, 0)
    return Records(shown, taken, lengths.reshape(-1), is_valid, len(shape) == 2)


def _places(model: Any, observations: Mapping[Any, Any]) -> tuple[list[int], list[int]]:
    """Each name's place in an observation, and the number of values at every place."""
    if not isinstance(model, FactoredModel):
        return [*map(model.names.sensors.find, observations)], [*model.n_outcomes]
    scope, n = model.scope, len(model.scope.values)
    named = {name: v for v, name in enumerate(scope.variables.listed) if scope.seen[v]}
    named |= {name: n + k for k, name in enumerate(scope.sensors.listed)}
    if unknown := [name for name in observations if name not in named]:
        raise InvalidInputError(
            f"There is no seen variable or sensor {unknown[0]!r}. Choose from {[*named]}."
        )
    return [named[name] for name in observations], [*map(len, scope.values + scope.outcomes)]
