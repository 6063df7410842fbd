"""Compiling a scheme whole, and running a batch of it on every core."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from dfg import host
from dfg import numba as backend
from dfg.numba.compiler import allow_calls_to, entry_point
from dfg.numba.edges import step_of
from dfg.records import Decision, Query, Task
from dfg.schemes import decision
from dfg.threads import in_chunks

# Edge visits in a chunk: enough to pay for a thread, few enough to share out and to interrupt.
CHUNK_WORK = 500_000
CHUNK_ITEMS = 16


@cache
def _register(module: Any) -> None:
    """Let compiled code call a module's plain functions."""
    for function in vars(module).values():
        if inspect.isfunction(function) and function.__module__ == module.__name__:
            allow_calls_to(function)


def _compile(entry: Callable[..., Any], scheme: Callable[..., Any]) -> Callable[..., Any]:
    for module in (host, decision, sys.modules[scheme.__module__]):
        _register(module)
    # The name sets the cache file and the linker symbol, which schemes must not share.
    entry.__qualname__ = (
        f"{entry.__name__}_{scheme.__module__.rpartition('.')[2]}_{scheme.__name__}"
    )
    return entry_point(entry)


@cache
def _single(scheme: Callable[..., Any]) -> Callable[..., Any]:
    def single(arguments: tuple[Any, ...]) -> Any:
        return scheme(backend, *arguments)

    return _compile(single, scheme)


@cache
def _many(scheme: Callable[..., Any]) -> Callable[..., Any]:
    def many(
        task: Task, queries: Query, rest: tuple[Any, ...], out: Decision, first: int, last: int
    ) -> None:
        states, thetas, goals = queries
        for i in range(first, last):
            query = Query(
                states[step_of(states, i)], thetas[step_of(thetas, i)], goals[step_of(goals, i)]
            )
            made = scheme(backend, task, query, *rest)[0]
            for u in range(made.action_probs.size):
                out.action_probs[i, u] = made.action_probs[u]
            out.action[i], out.free_energy[i] = made.action, made.free_energy
            out.residual[i], out.iterations[i] = made.residual, made.iterations
            out.status[i] = made.status

    return _compile(many, scheme)


def call(scheme: Callable[..., Any], *arguments: Any) -> Any:
    # A few calls to whole-array primitives gain nothing from being compiled together.
    return scheme(backend, *arguments)


def execute(scheme: Callable[..., Any], *arguments: Any) -> Any:
    return _single(scheme)(arguments)


def run(scheme: Callable[..., Any], task: Task, query: Query, *rest: Any) -> Any:
    return _single(scheme)((task, query, *rest))


def batch(scheme: Callable[..., Any], task: Task, queries: Query, *rest: Any) -> Decision:
    n, many = queries.batch_size, _many(scheme)
    floats, integers = np.empty((2, n)), np.empty((3, n), np.int64)
    probabilities = np.empty((n, task.log_action_prior.shape[1]))
    out = Decision(probabilities, integers[0], floats[0], floats[1], integers[1], integers[2])
    work = task.edges.row.size * task.options.horizon * task.options.iterations
    in_chunks(
        lambda first, last: many(task, queries, rest, out, first, last),
        n,
        max(1, CHUNK_WORK // work),
    )
    return out


def run_each(scheme: Callable[..., Any], task: Any, items: Any) -> Any:
    return host.each_item(lambda item: _single(scheme)((task, item)), items, CHUNK_ITEMS)
