"""Ctrl-C and other signals, around code that Python cannot safely interrupt."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Stopped(BaseException):
    """Ends a worker's job, whose result nobody waits for any more."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stop: threading.Event | None = None
        self.held: list[tuple[Any, int, Any]] = []  # a handler and its arguments


_thread = _ThreadState()


def obey(stop: threading.Event) -> None:
    """Make this thread's checkpoints raise once `stop` is set. Only the main one gets signals."""
    _thread.stop = stop


def checkpoint() -> None:
    """A safe place to stop: raise whatever a signal, or this thread's caller, asks for."""
    if _thread.stop is not None and _thread.stop.is_set():
        raise Stopped
    while _thread.held:
        handler, number, frame = _thread.held.pop(0)
        handler(number, frame)


@contextmanager
def held_back() -> Iterator[None]:
    """Keep Python's signal handlers for the next checkpoint, or for the end of the block."""
    handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        handlers = {n: h for n in signal.valid_signals() if callable(h := signal.getsignal(n))}

    def hold(number: int, frame: Any) -> None:
        _thread.held.append((handlers[number], number, frame))

    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        checkpoint()
