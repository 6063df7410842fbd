"""The course of the iterations, one by one."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.planning.messages.api import plan
from dfg.planning.messages.settings import MOST_ITERATIONS


class Trace(NamedTuple):
    """One entry for each iteration."""

    free_energy: Array
    residual: Array
    action_probs: Array


def trace(
    model: Model,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    iterations: int,
    **options: Any,
) -> Trace:
    """What `plan` gives for 1, 2, … `iterations`, in one run. `options` go to `plan`."""
    n = checks.count("iterations", iterations, 1, MOST_ITERATIONS)
    first = plan(model, state_belief, theta_belief, iterations=1, **options)
    if first.is_batch:
        raise InvalidInputError("A trace follows one pair of beliefs, not a batch.")
    decisions, messages = [first._decision], first._messages
    while len(decisions) < n:
        decision, messages = first._request.solve(first._query, messages)
        decisions.append(decision)
    return Trace(
        *(np.array([getattr(made, field) for made in decisions]) for field in Trace._fields)
    )
