"""A sweep's units of work, and running them on local cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, as_completed
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from dfg import envs
from dfg.backend import use_backend
from dfg.core.extras import require
from dfg.core.interrupts import checkpoint
from dfg.core.threads import at_most, thread_count, workers
from dfg.envs.world import FactoredWorld
from dfg.errors import ClusterError
from dfg.experiments.episodes import Player
from dfg.experiments.results import EpisodeResult, Setting, count_name

CONNECT_SECONDS = 10


class Job(NamedTuple):
    setting: Setting
    first_episode: int
    episodes: int


Runner = Callable[[Sequence[Job]], Iterator[list[EpisodeResult]]]


@lru_cache(maxsize=8)
def world_of(env: str, size: int | None, count: int | None, layout_seed: int) -> envs.World:
    return envs.make(env, size=size, layout_seed=layout_seed, **{count_name(env): count})


@cache
def _versions(backend: str) -> str:
    from importlib.metadata import version

    packages = ["dfg", "numpy"] if backend == "reference" else ["dfg", "numpy", backend]
    return " ".join(f"{package}={version(package)}" for package in packages)


def run(job: Job) -> list[EpisodeResult]:
    """Play a job's episodes in this thread, in float64 whatever the backend."""
    setting = job.setting
    with ExitStack() as stack:
        stack.enter_context(use_backend(setting.backend))
        stack.enter_context(at_most(1))
        if setting.backend == "jax":
            import jax

            stack.enter_context(jax.enable_x64(True))
        how = {name: getattr(setting, name) for name in ("horizon", "iterations", "damping")}
        player = Player(world_of(*setting[:4]), setting.method, {}, how)
        played = player.play(job.episodes, job.first_episode, on_progress=lambda _: checkpoint())
    gaps = np.full(job.episodes, None)
    theta = gaps if isinstance(player.world, FactoredWorld) else played.theta
    success = gaps if played.success is None else played.success
    columns = played.number, theta, success, played.reward, played.steps
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [EpisodeResult._make((setting, *row, _versions(setting.backend))) for row in rows]


@contextmanager
def locally() -> Iterator[Runner]:
    """Threads are enough, since the kernels release the GIL; and none can outlive a kill."""

    def finished(jobs: Sequence[Job]) -> Iterator[list[EpisodeResult]]:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()

    with workers(thread_count()) as pool:
        yield finished


@contextmanager
def on_cluster(scheduler: str) -> Iterator[Runner]:
    """The scheduler itself hands a lost worker's jobs to another."""
    distributed = require("distributed", "dask")
    try:
        # A client that fails on a malformed address hangs, and then complains as it is deleted.
        distributed.comm.resolve_address(scheduler)
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from error

    # Dask sends a local function whole, so it arrives even where dfg is missing. A worker that
    # joins later without dfg then fails the job, where otherwise it would die and the sweep hang.
    def run_there(setting: tuple[Any, ...], first_episode: int, episodes: int) -> Any:
        from dfg.experiments import jobs

        return jobs.run(jobs.Job(jobs.Setting(*setting), first_episode, episodes))

    def finished(jobs: Sequence[Job]) -> Iterator[list[EpisodeResult]]:
        futures = [client.submit(run_there, (*job.setting,), *job[1:], pure=False) for job in jobs]
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except (distributed.KilledWorker, CancelledError, OSError, ImportError) as error:
                raise ClusterError(
                    f"The cluster could not finish a job: {error}. Check that its workers have "
                    "dfg and enough memory, then run the sweep again to resume."
                ) from error

    with client:
        _check_has_dfg(client)
        yield finished


def _check_has_dfg(client: Any) -> None:
    def import_fault() -> str:  # local, so that Dask sends it whole
        try:
            import dfg.experiments.jobs  # noqa: F401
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
