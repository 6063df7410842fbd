"""Running a scheme as plain Python."""

from collections.abc import Callable
from typing import Any

from dfg import reference
from dfg.host import each_item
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
    return each_item(lambda query: run(scheme, task, query, *rest)[0], queries, queries.batch_size)


def run_each(scheme: Callable[..., Any], task: Any, items: Any) -> Any:
    """Run a scheme on every item of a batch, and stack the results."""
    return each_item(lambda item: scheme(reference, task, item), items, max(map(len, items)))
