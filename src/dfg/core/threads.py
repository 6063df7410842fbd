"""Spreading the items of a batch over the cores."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import TypeVar

from dfg.core import interrupts
from dfg.errors import InvalidInputError

Result = TypeVar("Result")

_most: ContextVar[float] = ContextVar("dfg_most_threads", default=math.inf)


@contextmanager
def at_most(n_threads: int) -> Iterator[None]:
    """Keep batches to fewer threads: if more would not fit in memory, or the cores are taken."""
    token = _most.set(min(n_threads, _most.get()))
    try:
        yield
    finally:
        _most.reset(token)


@cache
def _core_count() -> int:
    from joblib import cpu_count  # slow to import, but it heeds a container's quota

    return cpu_count()


def thread_count() -> int:
    """`DFG_NUM_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("DFG_NUM_THREADS")
    if not setting:
        return _core_count()
    if not setting.isdecimal() or int(setting) < 1:
        raise InvalidInputError(f"DFG_NUM_THREADS is {setting!r}; set it to a positive integer.")
    return int(setting)


def usable_threads() -> int:
    return int(min(thread_count(), _most.get()))


def in_chunks(job: Callable[[int, int], Result], n_items: int, size: int) -> list[Result]:
    """Call `job(first, last)` on runs of `size` items. It should release the GIL."""
    firsts = range(0, n_items, size)
    lasts = [min(first + size, n_items) for first in firsts]
    n_threads = min(len(firsts), usable_threads()) if len(firsts) > 1 else 1
    if n_threads == 1:
        return list(map(job, firsts, lasts))
    with workers(n_threads) as pool:
        return list(pool.map(job, firsts, lasts))


@contextmanager
def workers(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """Threads whose jobs are stopped when the block ends, as it does on Ctrl-C.

    A pool that outlived the call would hang in a forked child.
    """
    stop = Event()
    pool = ThreadPoolExecutor(n_threads, initializer=interrupts.obey, initargs=(stop,))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
