"""Names from pymdp's labelled distributions, which its `Agent` does not keep."""

import math
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.io.pymdp_agents import Described


class Labels(NamedTuple):
    factors: list[Any]
    values: list[Any]
    modalities: list[Any]
    outcomes: list[Any]
    actions: list[Any]


def read_labels(agent: Described, labelled: Any, actions: Array) -> Labels:
    """Without labels, things go by their numbers, and an action by its row of them."""
    n_values, n_outcomes = [*map(len, agent.B)], [*map(len, agent.A)]
    if labelled is None:
        factors = [f"factor {f}" for f in range(len(n_values))]
        values, outcomes = [*map(range, n_values)], [*map(range, n_outcomes)]
        return Labels(factors, values, [*range(len(outcomes))], outcomes, _rows(actions))
    modalities, outcomes = _events(labelled, "A", n_outcomes)
    factors, values = _events(labelled, "B", n_values)
    controls = [[v for k, v in b.batch.items() if k not in factors] for b in labelled["B"]]
    return Labels(factors, values, modalities, outcomes, _action_names(agent, controls, actions))


def _rows(actions: Array) -> list[Any]:
    return [*map(tuple, actions.tolist())]


def _events(labelled: Any, name: str, sizes: list[int]) -> tuple[list[Any], list[Any]]:
    """What each distribution is about, and the labels of its values."""
    try:
        variables, values = zip(*(next(iter(d.event.items())) for d in labelled[name]), strict=True)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InvalidInputError(
            "labels must be what pymdp's compile_model returns, or a dict with the lists of "
            "labelled Distributions under 'A' and 'B'."
        ) from error
    if (found := [*map(len, values)]) != [*sizes]:
        raise InvalidInputError(f"labels has {found} values in {name}, but the agent has {sizes}.")
    return [*variables], [*values]


def _action_names(agent: Described, controls: list[list[Any]], actions: Array) -> list[Any]:
    """The labels of the controls that offer a choice. One factor's action may pack several."""
    chosen = {}
    for f, own in enumerate(controls):
        shape = [*map(len, own)]
        if math.prod(shape) != agent.B[f].shape[-1]:
            raise InvalidInputError(
                f"labels has {math.prod(shape)} actions in B[{f}], but the agent has "
                f"{agent.B[f].shape[-1]}."
            )
        places = np.unravel_index(actions[:, f], shape) if shape else ()
        numbers = agent.B_action_dependencies[f]
        for control, values, place in zip(numbers, own, places, strict=False):
            chosen[control] = [values[i] for i in place]
    columns = [chosen[control] for control in sorted(chosen)]
    columns = [column for column in columns if len(set(column)) > 1] or columns
    joint = [*zip(*columns, strict=True)]
    if len(set(joint)) < len(actions):  # the agent moves apart what the labels tie together
        return _rows(actions)
    return columns[0] if len(columns) == 1 else joint
