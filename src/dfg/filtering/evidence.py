"""Checking an observation."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model import FactoredModel, Model
from dfg.model.factored.scope import Values

Soft = Mapping[int, Array] | None  # for some places in an observation, a likelihood of each outcome
PLAIN = frozenset({int, str, tuple, bool, type(None)})


def read_observation(model: Model, observation: Any, batch: tuple[int, ...] = ()) -> Array:
    """One checked outcome for each channel. A lone channel's may come without its list."""
    numbered = isinstance(observation, np.ndarray) and observation.dtype.kind in "iu"
    if not batch and not (numbered and model.names.numbers_suffice):
        observation = _in_order(model, observation)
        if any(axis.given for axis in model.names.outcomes):
            return _by_name(model, observation)
    outcomes = shaped_observation(model, checks.numbers("observation", observation), batch)
    sizes = np.array(model.n_outcomes, int)
    return checks.indices("observation", outcomes, sizes, "this channel's outcome")


def _in_order(model: Model, observation: Any) -> Any:
    """A dict by sensor, as a list."""
    if not isinstance(observation, dict):
        return observation
    sensors = model.names.sensors
    shown = {sensors.find(sensor): outcome for sensor, outcome in observation.items()}
    if len(shown) < len(sensors):
        missing = next(sensor for k, sensor in enumerate(sensors) if k not in shown)
        raise InvalidInputError(f"observation has no outcome for sensor {missing}.")
    return [shown[k] for k in range(len(shown))]


def _by_name(model: Model, observation: Any) -> Array:
    """From a list of names, or a lone sensor's name."""
    sensors, outcomes = model.names.sensors, model.names.outcomes
    if (
        len(sensors) == 1
        and not isinstance(observation, list)
        and not getattr(observation, "ndim", 0)
    ):
        observation = [observation]
    if not hasattr(observation, "__len__") or len(observation) != len(sensors):
        raise InvalidInputError(f"observation needs an outcome for each of the sensors {sensors}.")
    return np.array([axis.find(shown) for axis, shown in zip(outcomes, observation, strict=True)])


def shaped_observation(model: Model, outcomes: Array, batch: tuple[int, ...]) -> Array:
    shape = (*batch, len(model.channels))
    is_lone = shape[-1] == 1 and outcomes.shape == batch
    is_column = not batch and outcomes.shape == (*shape, 1)  # as pymdp lists them
    if outcomes.shape != shape and not (is_lone or is_column):
        raise InvalidInputError(
            f"observation has shape {outcomes.shape}, but needs shape {shape}: one outcome for "
            "each of the model's channels. If nothing was observed, pass None."
        )
    return outcomes.reshape(shape)


def read_factored(model: FactoredModel, observation: Any) -> tuple[Array, Soft]:
    """A position for each variable and then each sensor, UNKNOWN unless it was plainly seen.

    A dict holds values. A list has the seen variables and then the sensors, as for a flat model.
    """
    channels, shown, soft = model.compiled.channels, model.compiled.nothing_shown.copy(), {}
    is_by_name = hasattr(observation, "items")
    for name, outcome in observation.items() if is_by_name else _paired(model, observation):
        place, values, skips_none = channels.get(name) or _channel_called(model, name)
        if (
            type(outcome) not in PLAIN
            and place >= len(model.scope.values)
            and _is_soft(outcome, values)
        ):
            soft[place] = _likelihood(f"The likelihood of {name}", outcome, values)
        elif outcome is not None or not skips_none:
            shown[place] = values.of(outcome) if is_by_name else values.find(outcome)
    return shown, soft


def _paired(model: FactoredModel, observation: Any) -> Iterable[tuple[Any, Any]]:
    channels = model.compiled.channels
    is_list = isinstance(observation, list) or getattr(observation, "ndim", 0) > 0
    listed = [observation] if len(channels) == 1 and not is_list else observation
    if not hasattr(listed, "__len__") or isinstance(listed, str) or len(listed) != len(channels):
        raise InvalidInputError(
            f"observation must be a dict, or list all of {[*channels]}; got {observation!r}."
        )
    return zip(channels, listed, strict=True)


def _is_soft(outcome: Any, values: Values) -> bool:
    """Several numbers are a likelihood, unless they can be an outcome that is a tuple."""
    if isinstance(outcome, Mapping):
        return True
    is_several = getattr(outcome, "size", len(outcome) if isinstance(outcome, list) else 1) > 1
    return is_several and not any(isinstance(value, tuple) for value in values.listed)


def _likelihood(name: str, given: Any, values: Values) -> Array:
    if isinstance(given, Mapping):
        by_position = {values.of(outcome): weight for outcome, weight in given.items()}
        given = [by_position.get(y, 0) for y in range(len(values))]
    weights = checks.finite(name, given).ravel()
    if len(weights) == len(values) - 1 and values.listed[-1] is None:  # "no reading"
        weights = np.r_[weights, 0]
    if len(weights) != len(values) or weights.min() < 0 or not weights.any():
        raise InvalidInputError(
            f"{name} needs a weight from 0 up for each of {values}, and not all 0; got {given!r}."
        )
    return weights / weights.max()


def _channel_called(model: FactoredModel, name: Any) -> tuple[int, Values, bool]:
    channels = model.compiled.channels
    if name in model.scope.variables.position:
        raise InvalidInputError(f"{name} is hidden, so it cannot be observed. Give it seen=True.")
    return [*channels.values()][Values("seen variable or sensor", channels).of(name)]
