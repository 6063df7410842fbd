"""`dfg.log_likelihood`: how probable an agent finds the actions that were recorded."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfg.agent.agent import Agent
from dfg.agent.records import Records, read_records
from dfg.backend import active
from dfg.core import Array
from dfg.errors import ImpossibleObservationError, InvalidInputError
from dfg.model import AnyModel, FactoredModel, as_played
from dfg.model.factored.traced import has_traced_tables
from dfg.planning.efe import EFE
from dfg.protocol.factored import UNKNOWN


def log_likelihood(
    model: AnyModel,
    observations: Mapping[Any, Any],
    actions: Any,
    *,
    method: str = EFE,
    lengths: Any = None,
    **options: Any,
) -> Array:
    """Replay recorded steps, learning if the model does, and give each action's log probability.

    Under a JAX transformation it is one `scan`, for "efe" and the message-passing planners. It then
    has gradients with respect to `precision`, the rates and every table given to `with_tables`, and
    whatever would raise gives -inf from that step on.

    Args:
        observations: for each sensor or seen variable that was recorded, its positions (steps,) as
            they were seen before each action; -1 where it was not seen.
        actions: their positions (steps,). A leading axis on all of these makes a batch of subjects.
        lengths: (subjects,) how many steps are real. The terms of the others are 0.
        options: those of `Agent`, such as `horizon`, `precision`, `learning_rate` and `forgetting`.

    Raises:
        InvalidInputError, ImpossibleObservationError, UnreachableGoalError.
    """
    backend, played = active(), as_played(model)
    records = read_records(played, observations, actions, lengths)
    if "seed" in options:
        raise InvalidInputError("seed has no effect, since the actions are given. Leave it out.")
    if backend.is_tracing() or backend.is_traced((records, options)) or has_traced_tables(played):
        if not isinstance(played, FactoredModel):
            raise InvalidInputError(
                "Under a JAX transformation, the model must be a FactoredModel."
            )
        from dfg.agent.scanned import scanned  # which imports JAX

        terms = scanned(played, records, method, options)
    else:
        terms = np.array(
            [_replayed(played, records, i, method, options) for i in range(len(records.lengths))]
        )
    return backend.xp.asarray(terms if records.is_batch else terms[0])


def _replayed(
    model: Any, records: Records, subject: int, method: str, options: dict[str, Any]
) -> Array:
    agent, terms, last = (
        Agent(model, method=method, **options),
        np.zeros(records.actions.shape[1]),
        None,
    )
    for t in range(records.lengths[subject]):
        try:
            agent.step(_observation(model, records.shown[subject, t]), last_action=last)
        except ImpossibleObservationError as error:
            hint = " An observation comes before the action at the same step." if t == 0 else ""
            raise ImpossibleObservationError(f"Subject {subject}: {error}{hint}") from None
        action = int(records.actions[subject, t])
        terms[t], last = agent.log_action_probs[action], model.action_axis.marked(action)
    return terms


def _observation(model: Any, shown: Array) -> Any:
    if (shown == UNKNOWN).all():
        return None
    if not isinstance(model, FactoredModel):
        return [axis.marked(int(y)) for axis, y in zip(model.names.outcomes, shown, strict=True)]
    channels = model.compiled.channels.items()
    return {
        name: axis.listed[shown[at]] for name, (at, axis, _) in channels if shown[at] != UNKNOWN
    }
