"""Sharing the episodes of one run with other processes.

This process plays from the first episode on, just as it would alone. The others play from the last
one back, and it drops whatever they finish. It never waits for them, so a run that ends before
they are ready loses nothing.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from dfg.backend import get_backend
from dfg.core import Array
from dfg.experiments.processes import NotDoneError, Processes, WorkerProcess, pack
from dfg.planning.planner import OnProgress

GROWTH = 4  # from a process's piece to its next; the first is one episode, to learn their length
EARLY = 0.25  # of that length: until then, a batch under way is cut down to this process's share


class SharedRun:
    """`play` is `Player.play_batch`, and `numbers` are consecutive."""

    def __init__(
        self, play: Callable[..., Any], numbers: Array, batch_size: int, on_progress: OnProgress
    ) -> None:
        self._play, self._numbers, self._batch_size = play, numbers, batch_size
        self._on_progress = on_progress or (lambda _: None)
        self._processes, self._lock = Processes(len(numbers), get_backend()), Lock()
        self._batches: list[Any] = []
        self._is_done, self._n_done, self._n_steps = np.zeros(len(numbers), bool), 0, 0
        # Positions: where the batch here begins, and where the others' pieces do.
        self._front, self._back = 0, len(numbers)
        self._n_others = 0
        self._under_way = self._reported = 0.0  # in episodes

    def batches(self, on_frame: Any) -> list[Any]:
        """Every episode once, in no order."""
        with closing(self._processes):
            while n_left := len(self._numbers) - self._n_done:
                self._front += int(self._is_done[self._front :].argmin())
                if len(numbers := self._undone(self._front, self._front + self._batch_size)):
                    keeps = partial(self._keeps, n_left)
                    self._collect(self._play(numbers, on_frame, self._advance, keeps))
                on_frame, self._under_way = None, 0.0
        self._report()
        return self._batches

    def _undone(self, first: int, last: int) -> Array:
        return self._numbers[first:last][~self._is_done[first:last]]

    def _collect(self, batch: Any) -> None:
        with self._lock:
            places = batch.number - self._numbers[0]
            self._batches.append(new := batch.select(~self._is_done[places]))
            self._is_done[places] = True
            self._n_steps += int(new.steps.sum())
            self._n_done += len(new.number)

    def _keeps(self, n_left: int, numbers: Array, step: int) -> Array:
        """Which episodes to go on with here, of a batch that began with `n_left` in the run."""
        places = numbers - self._numbers[0]
        keeps = ~self._is_done[places]
        if self._n_others and step * self._n_done < EARLY * self._n_steps:
            keeps &= places <= self._front + n_left // (1 + self._n_others)
        return keeps

    def _report(self) -> float:
        # What was played of a dropped episode is lost, but a bar should not go back.
        done = min(self._n_done + self._under_way, len(self._numbers))
        if done > self._reported:
            self._on_progress(done - self._reported)
            self._reported = done
        return done

    def _advance(self, amount: float) -> None:
        self._under_way += amount
        if self._processes.are_due(self._report()) and len(self._numbers) > 1:
            try:
                self._processes.start(partial(self._feed, pack(self._play)))
            except NotDoneError:
                self._processes.close()

    def _feed(self, packed: bytes, process: WorkerProcess) -> None:
        with self._lock:
            self._n_others += 1
        try:
            size = 1
            while len(numbers := self._claim(size)):
                self._collect(process.call(packed, numbers))
                size = min(GROWTH * size, self._batch_size)
        finally:
            with self._lock:
                self._n_others -= 1

    def _claim(self, most: int) -> Array:
        """Pieces shrink towards the end. The first episode stays here, for its frames."""
        with self._lock:
            last, n_free = self._back, max(self._back - self._front - 1, 0)
            self._back -= min(most, -(-n_free // (2 + 2 * self._n_others)))
            return self._undone(self._back, last)
