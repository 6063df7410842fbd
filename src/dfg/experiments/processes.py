"""Other processes on this machine, for episodes that keep Python itself too busy for threads.

They only ever save time: whatever one of them fails to do, the caller does, and so meets any real
error itself. Each is a fresh interpreter on two pipes. Unlike a pool's, it never imports the user's
script, holds no semaphore, and ends when its input does, so it cannot outlive a killed parent.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from dfg.backend import active, set_backend
from dfg.core.threads import thread_count, workers
from dfg.planning.lookahead.planner import LOOKAHEAD
from dfg.planning.planner import AUTO
from dfg.schemes.messages.methods import METHODS

# Seconds: to watch a run's pace for, and that it must have left. A process takes one to start.
PATIENCE, WORTHWHILE = 0.5, 2.0
SERVE = "import sys; from dfg.experiments.processes import serve; serve(sys.argv[1])"


class NotDoneError(Exception):
    """The work could not be done in another process."""


def can_move(method: str, backend: str) -> bool:
    """A user's planner may keep state, or draw from one generator. JAX would compile again in
    every process, and each would claim the GPU's memory."""
    return method in (AUTO, LOOKAHEAD, *METHODS) and backend != "jax"


def pack(function: Callable[..., Any]) -> bytes:
    """A function for another process, with any lambdas and any classes of the user's script."""
    from joblib import wrap_non_picklable_objects

    try:
        return pickle.dumps(wrap_non_picklable_objects(function, keep_wrapper=False))
    except Exception as error:  # an object may refuse in any way
        raise NotDoneError from error


class WorkerProcess:
    def __init__(self, backend: str) -> None:
        settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "DFG_NUM_THREADS": "1"}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE, backend],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | settings,
        )
        self._held: bytes | None = None

    def call(self, packed: bytes, *arguments: Any) -> Any:
        """Call a function from `pack`, which stays there for as long as the calls are to it."""
        message, self._held = (None if packed is self._held else packed, arguments), packed
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except Exception as error:  # it has ended, perhaps in the middle of its answer
            raise NotDoneError from error

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


class Processes:
    """One for each core but the caller's, if a run of `total` episodes turns out to be long."""

    def __init__(self, total: int, backend: str) -> None:
        self._total, self._backend = total, backend
        self._first: tuple[float, float] | None = None  # a time, and the episodes done by then
        self._stack, self._lock, self._may_start = ExitStack(), Lock(), True

    def are_due(self, done: float) -> bool:
        # The clock starts at the first report, since what comes before it includes compiling.
        self._first = self._first or (time.monotonic(), done)
        elapsed, gained = time.monotonic() - self._first[0], done - self._first[1]
        is_long = elapsed >= PATIENCE and elapsed * (self._total - done) >= WORTHWHILE * gained
        return self._may_start and is_long and thread_count() > 1

    def start(self, use: Callable[[WorkerProcess], None]) -> None:
        """Hand each to `use`, on a thread of its own, when it is ready. Only one call counts."""

        def when_ready(process: WorkerProcess) -> None:
            with suppress(NotDoneError):
                process.call(pickle.dumps(int))
                use(process)

        with self._lock, suppress(OSError):  # the system may allow no more processes
            may_start, self._may_start = self._may_start, False
            # In a frozen application, `sys.executable` is the application.
            if may_start and sys.executable and not hasattr(sys, "frozen"):
                pool = self._stack.enter_context(workers(n_others := thread_count() - 1))
                for _ in range(n_others):
                    process = WorkerProcess(self._backend)
                    self._stack.callback(process.close)
                    pool.submit(when_ready, process)

    def close(self) -> None:
        with self._lock:
            self._may_start = False
            self._stack.close()


def serve(backend: str) -> None:
    """The life of a `WorkerProcess`. Any error ends it."""
    answers, calls = os.fdopen(os.dup(1), "wb"), SimpleQueue[Any]()
    os.dup2(2, 1)  # a model's functions may print

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    try:
        Thread(target=listen).start()
        set_backend(backend)
        active()
        while True:
            packed, arguments = calls.get()
            if packed is not None:
                function = pickle.loads(packed)
            pickle.dump(function(*arguments), answers)
            answers.flush()
    finally:
        os._exit(1)
