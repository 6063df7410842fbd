"""The course of the iterations, one by one."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.core.status import has_converged, is_ok
from dfg.errors import InvalidInputError
from dfg.model import AnyModel
from dfg.planning.messages.api import plan


class Trace(NamedTuple):
    """One entry for each iteration."""

    free_energy: Array
    residual: Array
    action_probs: Array
    status: Array

    ok = property(is_ok)  # type: ignore[misc]
    converged = property(has_converged)  # type: ignore[misc]


def trace(
    model: AnyModel,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    iterations: int,
    **options: Any,
) -> Trace:
    """What `plan` gives for 1, 2, … `iterations`, in one run. `options` go to `plan`."""
    n = limits.ITERATIONS.read("iterations", iterations)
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
