"""Names from pymdp's labelled distributions, which its `Agent` does not keep."""

import itertools
import math
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.io.pymdp_factors import JointFactors
from dfg.model import Names
from dfg.model.names import label


def names(agent: Any, labelled: Any, actions: Array, x: JointFactors, theta: JointFactors) -> Names:
    """Without labels, whatever joins several factors is named by its tuple of numbers."""
    if labelled is None:
        numbers = [range(size) for size in agent.num_states]
        return Names(
            states=_joined(x, numbers) if len(x.members) > 1 else None,
            hypotheses=_joined(theta, numbers) if len(theta.members) > 1 else None,
            actions=map(tuple, actions),
        )
    sensors, outcomes = _events(labelled, "A", agent.num_obs)
    factors, values = _events(labelled, "B", agent.num_states)
    controls = [[v for k, v in b.batch.items() if k not in factors] for b in labelled["B"]]
    return Names(
        states=_joined(x, values),
        hypotheses=_joined(theta, values),
        actions=_action_names(agent, controls, actions),
        sensors=sensors,
        outcomes=outcomes,
    )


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


def _joined(factors: JointFactors, values: list[Any]) -> list[str] | None:
    own = [[*map(label, values[f])] for f in factors.members]
    if len(own) < 2:
        return own[0] if own else None
    return [f"({', '.join(parts)})" for parts in itertools.product(*own)]


def _action_names(agent: Any, controls: list[list[Any]], actions: Array) -> list[Any]:
    """The labels of the controls that offer a choice. One factor's action may pack several."""
    chosen = {}
    for f, own in enumerate(controls):
        shape = [*map(len, own)]
        if math.prod(shape) != agent.num_controls[f]:
            raise InvalidInputError(
                f"labels has {math.prod(shape)} actions in B[{f}], but the agent has "
                f"{agent.num_controls[f]}."
            )
        places = np.unravel_index(actions[:, f], shape) if shape else ()
        numbers = agent.B_action_dependencies[f]
        for control, values, place in zip(numbers, own, places, strict=False):
            chosen[control] = [values[i] for i in place]
    columns = [chosen[control] for control in sorted(chosen)]
    columns = [column for column in columns if len(set(column)) > 1] or columns
    joint = [*zip(*columns, strict=True)]
    if len(set(joint)) < len(actions):  # the agent moves apart what the labels tie together
        return [*map(tuple, actions)]
    return columns[0] if len(columns) == 1 else joint
