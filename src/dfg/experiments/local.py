"""Running a sweep on this machine: on threads at first, and in other processes if it lasts."""

from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from contextlib import closing, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

from dfg.core.interrupts import checkpoint
from dfg.core.threads import thread_count, workers
from dfg.experiments.jobs import (
    SOLVER_THREADS,
    Finished,
    Job,
    Kit,
    KitOf,
    Runner,
    Solutions,
    piece_size,
)
from dfg.experiments.processes import NotDoneError, Processes, WorkerProcess, can_move
from dfg.experiments.results import EpisodeResult
from dfg.experiments.settings import Setting
from dfg.experiments.sharing import EARLY


class LocalRunner(Runner):
    def solved(self, settings: Sequence[Setting]) -> Solutions:
        # Solves that competed for cores would get less for their seconds.
        at_once = max(min(thread_count() // SOLVER_THREADS, len(settings)), 1)

        def solve(setting: Setting) -> tuple[Setting, Any]:
            return Kit(setting).solve(thread_count() // at_once)

        with workers(at_once) as pool:
            for future in as_completed(pool.submit(solve, setting) for setting in settings):
                yield future.result()

    def played(self, jobs: Sequence[Job], kit_of: KitOf) -> Finished:
        ended = SimpleQueue[Future[list[EpisodeResult]]]()

        def submit(more: Sequence[Job]) -> int:
            for job in more:
                pool.submit(lanes.run, job).add_done_callback(ended.put)
            return len(more)

        # The processes end first, since threads may be waiting for them.
        with workers(thread_count()) as pool, closing(_ProcessLanes(jobs, kit_of)) as lanes:
            n_pending = submit(jobs)
            while n_pending:
                n_pending -= 1
                try:
                    yield ended.get().result()
                except _MovingError as moving:
                    n_pending += submit(moving.pieces)


class _MovingError(Exception):
    """A job goes back to the queue, in pieces, now that other processes are ready."""

    def __init__(self, pieces: list[Job]) -> None:
        self.pieces = pieces


def _is_movable(job: Job) -> bool:
    return can_move(job.setting.method, job.setting.backend)


class _ProcessLanes:
    """Each thread hands its job to an idle process, or else plays it.

    Jobs stay whole until there are processes, since small batches only slow threads down.
    """

    def __init__(self, jobs: Sequence[Job], kit_of: KitOf) -> None:
        movable = [*filter(_is_movable, jobs)]
        backend = (movable or jobs)[0].setting.backend
        self._processes = Processes(sum(job.episodes for job in movable), backend)
        self._idle, self._has_processes = SimpleQueue[WorkerProcess](), False
        self._kit_of, self._lock = lru_cache(thread_count())(kit_of), Lock()
        self._piece_size, self._done = piece_size(jobs, thread_count()), 0.0

    def run(self, job: Job) -> list[EpisodeResult]:
        if self._has_processes and _is_movable(job) and job.episodes > self._piece_size:
            raise _MovingError(job.pieces(self._piece_size))
        with self._lock:
            kit = self._kit_of(job.setting)
        if _is_movable(job):
            if self._idle.empty():
                return self._here(kit, job)
            with suppress(Empty, NotDoneError):
                return self._elsewhere(kit, job)
        return kit.play(*job[1:], lambda _: checkpoint())

    def _elsewhere(self, kit: Kit, job: Job) -> list[EpisodeResult]:
        packed, process = kit.packed, self._idle.get_nowait()
        results: list[EpisodeResult] = process.call(packed, *job[1:])
        self._idle.put(process)
        return results

    def _here(self, kit: Kit, job: Job) -> list[EpisodeResult]:
        own = 0.0

        def advance(amount: float) -> None:
            nonlocal own
            checkpoint()
            own, self._done = own + amount, self._done + amount
            if self._processes.are_due(self._done):
                self._processes.start(self._welcome)
            if own < EARLY * job.episodes and not self._idle.empty():
                raise _MovingError(job.pieces(self._piece_size))

        return kit.play(*job[1:], advance)

    def _welcome(self, process: WorkerProcess) -> None:
        self._has_processes = True
        self._idle.put(process)

    def close(self) -> None:
        self._processes.close()
