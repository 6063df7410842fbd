"""Running a sweep on a Dask cluster, whose workers need not share this machine's disk."""

import itertools
import pickle
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from operator import attrgetter
from typing import Any

from dfg.core.extras import require
from dfg.errors import ClusterError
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
from dfg.experiments.processes import pack
from dfg.experiments.settings import Setting

CONNECT_SECONDS = 10

# A worker unpacks a setting once for all its jobs.
unpacked = lru_cache(maxsize=4)(pickle.loads)


class ClusterRunner(Runner):
    """The scheduler itself hands a lost worker's jobs to another."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def solved(self, settings: Sequence[Setting]) -> Solutions:
        sent = (self._sent(pack(Kit(setting).solve)) for setting in settings)
        return self._results(self._submit(solve, SOLVER_THREADS) for solve in sent)

    def played(self, jobs: Sequence[Job], kit_of: KitOf) -> Finished:
        size = piece_size(jobs, max(sum(self._client.nthreads().values()), 1))

        def futures() -> Iterator[Any]:
            for setting, own in itertools.groupby(jobs, attrgetter("setting")):
                sent = self._sent(kit_of(setting).packed)
                for job in own:
                    # JAX's rounding may depend on the size of a batch.
                    pieces = [job] if setting.backend == "jax" else job.pieces(size)
                    yield from (self._submit(sent, *piece[1:]) for piece in pieces)

        return self._results(futures())

    def _sent(self, packed: bytes) -> Any:
        # What is scattered, as Dask advises for large inputs, is lost with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(bytes, packed, pure=False)

    def _submit(self, sent: Any, *arguments: Any) -> Any:
        # Dask sends a local function whole, so it arrives even where dfg is missing. A worker that
        # joins later without dfg then fails the job, where otherwise it would die and the sweep
        # hang.
        def call(packed: bytes, *arguments: Any) -> Any:
            from dfg.experiments.cluster import unpacked

            return unpacked(packed)(*arguments)

        return self._client.submit(call, sent, *arguments, pure=False)

    def _results(self, futures: Iterable[Any]) -> Generator[Any, None, None]:
        distributed = require("distributed", "dask")
        for future in distributed.as_completed(futures, loop=self._client.loop):
            try:
                yield future.result()
            except (distributed.KilledWorker, CancelledError, OSError, ImportError) as error:
                raise ClusterError(
                    f"The cluster could not finish a job: {error}. Check that its workers have "
                    "dfg and enough memory, then run the sweep again to resume."
                ) from error


@contextmanager
def on_cluster(scheduler: str) -> Iterator[Runner]:
    distributed = require("distributed", "dask")
    try:
        # A client that fails on a malformed address hangs, and then complains as it is deleted.
        distributed.comm.resolve_address(scheduler)
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    with client:
        _check_has_dfg(client)
        yield ClusterRunner(client)


def _check_has_dfg(client: Any) -> None:
    def import_fault() -> str:  # local, so that Dask sends it whole
        try:
            import dfg.experiments.cluster  # noqa: F401
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return ""

    try:
        faults = {"scheduler": client.run_on_scheduler(import_fault)}
        faults |= {f"worker at {at}": fault for at, fault in client.run(import_fault).items()}
    except Exception as error:  # Dask raises whatever was raised there, as by another Python
        raise ClusterError(f"The cluster cannot run dfg's code: {error!r}") from error
    for who, fault in faults.items():
        if fault:
            raise ClusterError(
                f"The Dask {who} cannot import dfg ({fault}). Install dfg for the scheduler and "
                "every worker, then restart them."
            )
