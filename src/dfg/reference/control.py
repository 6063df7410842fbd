"""Running a scheme as plain Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dfg import reference
from dfg.records import Decision, Query, Task


def call(scheme: Callable[..., Any], *arguments: Any) -> Any:
    """Run a scheme that has no loop of its own."""
    return scheme(reference, *arguments)


def execute(scheme: Callable[..., Any], *arguments: Any) -> Any:
    """Run a scheme whose loops follow the structure of its arguments."""
    return scheme(reference, *arguments)


def run(scheme: Callable[..., Any], task: Task, query: Query, *rest: Any) -> Any:
    """Run a planner on one query."""
    return scheme(reference, task, query, *rest)


def batch(scheme: Callable[..., Any], task: Task, queries: Query, *rest: Any) -> Decision:
    """Run a planner on every query, and stack the decisions."""
    decisions = [run(scheme, task, queries.item(i), *rest)[0] for i in range(queries.batch_size)]
    return Decision(*(np.array(field) for field in zip(*decisions, strict=True)))
