"""The ways to state a goal."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index, logs
from dfg.errors import InvalidInputError
from dfg.model.compact import Shared, state_index
from dfg.protocol import Backend
from dfg.protocol.messages import GoalUse

KINDS = ("goal", "terminal_goal", "cautious_goal", "goal_per_item")


class Goal(NamedTuple):
    name: str  # the argument it came from
    use: GoalUse
    log_table: Array  # (N|1, H|1, columns)
    column: Array | None  # (1, S), or None if each state has its own
    valid: Array = True  # (N|1,) for a traced goal, whose faults cannot raise
    is_derived: bool = False


class Derived(NamedTuple):
    """A goal's table that dfg made from the rules, and that the user never stated."""

    table: Any


def read_goal(n_states: int, *goals: Any, backend: Backend | None = None) -> Goal | None:
    """The one goal, if any, among the arguments named in `KINDS`."""
    arguments = dict(zip(KINDS, goals, strict=False))
    given = [name for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise InvalidInputError(f"Give one goal, not both {given[0]} and {given[1]}.")
    if not given:
        return None
    name, value = given[0], arguments[given[0]]
    if isinstance(value, Derived):
        stated = read_goal(n_states, *(value.table if kind == name else None for kind in KINDS))
        return stated and stated._replace(is_derived=True)
    table = value.table if isinstance(value, Shared) else value
    tracer = backend if backend and backend.is_traced(table) else None
    table = checks.floats(name, table, tracer) if tracer else checks.numbers(name, table)
    items = table if name == "goal_per_item" else table[None]
    if (
        items.ndim not in (2, 3)
        or 0 in items.shape
        or (items.shape[1] != n_states and not isinstance(value, Shared))
    ):
        lead = "N, " if name == "goal_per_item" else ""
        raise InvalidInputError(
            f"{name} has shape {table.shape}, but must be ({lead}{n_states},) or "
            f"({lead}{n_states}, H), with axes ({lead}x, θ). For one goal for each item of a "
            "batch, use goal_per_item."
        )
    cautious = name == "cautious_goal"
    use = GoalUse(cautious or (items.ndim == 3 and name != "terminal_goal"), cautious)
    column = None
    if isinstance(value, Shared):
        column = as_index(state_index(name, value, items.shape[1], n_states))[None]
    items = items.reshape(*items.shape[:2], -1).mT
    if tracer:
        valid = ((items >= 0) & (items < np.inf)).all(axis=(1, 2))
        items = tracer.xp.where(valid[:, None, None], items, 1.0)
        return Goal(name, use, tracer.safe_log(items), column, valid)
    checks.check_weights(name, table)
    if name != "goal_per_item" and not table.any():
        raise InvalidInputError(f"{name} is zero everywhere. Give some state a positive weight.")
    return Goal(name, use, logs(items), column)


def by_state(goal: Goal) -> Goal:
    """The same goal with a column for every state."""
    if goal.column is None:
        return goal
    return goal._replace(log_table=goal.log_table.take(goal.column[0], axis=2), column=None)
