"""Compiling a scheme whole, and running a batch of it on every core."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from dfg import numba as backend
from dfg.core import host
from dfg.core.threads import in_chunks
from dfg.numba.support.compiler import allow_calls_to, entry_point
from dfg.numba.support.records import as_row, each_field, from_rows, item_of
from dfg.protocol.control import Cost, Form, Record, Scheme

# Edge visits in a chunk: enough to pay for a thread, few enough to share out and to interrupt.
CHUNK_WORK = 500_000


@cache
def _register(module: Any, *extras: str) -> None:
    """Let compiled code call a module's plain functions, and those of the schemes it imports."""
    for function in vars(module).values():
        if inspect.isfunction(function) and function.__module__ == module.__name__:
            allow_calls_to(function, *extras)
        elif inspect.isfunction(function) and function.__module__.startswith("dfg.schemes."):
            _register(sys.modules[function.__module__], *extras)


def _compile(entry: Callable[..., Any], scheme: Scheme[Any]) -> Callable[..., Any]:
    _register(host)
    is_in_place = Form.of(scheme) is Form.IN_PLACE
    _register(sys.modules[scheme.__module__], *(("UNCOUNTED", "COMPACT") if is_in_place else ()))
    # The name sets the cache file and the linker symbol, which schemes must not share.
    module = scheme.__module__.rpartition(".")[2]
    entry.__qualname__ = f"{entry.__name__}_{module}_{scheme.__name__}"
    return entry_point(entry, "UNCOUNTED") if is_in_place else entry_point(entry)


@cache
def _single(scheme: Scheme[Any]) -> Callable[..., Any]:
    def single(arguments: tuple[Any, ...]) -> Any:
        return scheme(backend, *arguments)

    return single if Form.of(scheme) is Form.STRAIGHT else _compile(single, scheme)


@cache
def _many(scheme: Scheme[Any], kind: Any) -> Callable[..., Any]:
    def many(task: Any, items: Any, rest: tuple[Any, ...], first: int, last: int) -> Any:
        """A row for each item's result, and the last result, which shows how to read them."""
        for i in range(first, last):
            result = scheme(backend, task, kind(*each_field(item_of, items, i)), *rest)
            fields, width = each_field(as_row, result, i), 0
            for field in fields:
                width += field.size
            if i == first:
                rows = np.empty((last - first, width))
            column = 0
            for field in fields:
                for j in range(field.size):
                    rows[i - first, column + j] = field[j]
                column += field.size
        return rows, result

    return _compile(many, scheme)


def run(scheme: Scheme[Record], *arguments: Any, cost: Cost | None = None) -> Record:
    return _single(scheme)(arguments)


def map(scheme: Scheme[Record], task: Any, items: Any, *rest: Any, cost: Cost) -> Record:
    many = partial(_many(scheme, items.__class__), task, items, rest)
    size = max(cost.together, int(CHUNK_WORK // cost.work))
    rows, samples = zip(*in_chunks(many, max(len(field) for field in items), size), strict=True)
    return from_rows(np.concatenate(rows), samples[0])
