"""Playing every point of a grid of settings, into a file that a later run can resume."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from dfg.core import limits
from dfg.core.files import writable
from dfg.errors import InvalidInputError
from dfg.experiments import results
from dfg.experiments.cluster import on_cluster
from dfg.experiments.jobs import Job
from dfg.experiments.local import LocalRunner
from dfg.experiments.policies import Policies
from dfg.experiments.results import EpisodeResult, Sheet
from dfg.experiments.settings import Setting

# The most episodes in a job. A kill costs at most the jobs under way.
OUTRIGHT_JOB, ITERATED_JOB = 250, 25


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    """The system drops the lock with its process, so a killed sweep leaves none behind."""
    from filelock import FileLock, Timeout  # slow to import, and only a sweep needs it

    path = path.resolve()
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), blocking=False):
            yield
    except Timeout:
        raise InvalidInputError(
            f"Another sweep is writing to {path}. Wait, or choose another file."
        ) from None


def _done(
    path: Path, found: list[EpisodeResult], settings: list[Setting], episodes: int
) -> dict[Setting, set[int]]:
    """The episodes that the file has of each setting. It may hold no others."""
    done: dict[Setting, set[int]] = {setting: set() for setting in settings}
    for result in found:
        setting = result.setting
        if setting in done and result.episode < episodes:
            done[setting].add(result.episode)
            continue
        digests = {other.digest for other in settings if other.env == setting.env}
        if digests and setting.digest not in digests:
            raise InvalidInputError(
                f"{setting.env} has changed since it gave the results in {path}, which is left as "
                "it is. Choose another result file, or bring the earlier model back."
            )
        raise InvalidInputError(
            f"{path} holds results from outside this sweep, such as episode {result.episode} of "
            f"{setting}. It is left as it is. Choose another file, or widen the sweep to include "
            "them."
        )
    return done


def _jobs(done: dict[Setting, set[int]], episodes: int) -> Iterator[Job]:
    for setting, own in done.items():
        size = ITERATED_JOB if setting.iterations else OUTRIGHT_JOB
        for finished, run in itertools.groupby(range(episodes), own.__contains__):
            if not finished:
                numbers = list(run)
                yield from Job(setting, numbers[0], len(numbers)).pieces(size)


def sweep(
    settings: list[Setting],
    path: str | os.PathLike[str],
    episodes: int = 100,
    *,
    scheduler: str | None = None,
    on_progress: Callable[[float], Any] | None = None,
) -> list[EpisodeResult]:
    """Play the settings from `grid`, saving each job to `path` as it ends.

    If `path` holds part of this sweep, only the rest is played, and any columns added to it are
    kept. Any other file is refused. A setting is solved once, and its solution is kept in the
    folder `path` + ".solutions".
    `scheduler` is the address of a Dask scheduler; without one, every local core is used.
    """
    episodes = limits.EPISODES.read("episodes", episodes)
    limits.EPISODES.check(episodes * len(settings), "The sweep")
    path, order = writable("The result file", path), {s: i for i, s in enumerate(settings)}
    with _exclusive(path):
        is_new = not (path.exists() and path.stat().st_size)
        sheet = Sheet() if is_new else results.read_sheet(path)
        found, report = sheet.results, on_progress or (lambda _: None)
        done = _done(path, found, settings, episodes)
        report(len(found))
        if waiting := {setting: own for setting, own in done.items() if len(own) < episodes}:
            if path.exists() and not os.access(path, os.W_OK):
                raise InvalidInputError(f"{path} is read-only. Allow writing, or resume a copy.")
            policies, begun = Policies(path), {setting for setting in waiting if done[setting]}
            where = nullcontext(LocalRunner()) if scheduler is None else on_cluster(scheduler)
            with where as runner:
                if is_new:
                    policies.forget(settings)
                results.write(path, sheet)
                policies.solve(waiting, begun, runner)
                jobs = [*_jobs(waiting, episodes)]
                with closing(runner.played(jobs, policies.kit_of)) as finished:
                    for fresh in finished:
                        results.append(path, sheet, fresh)
                        found += fresh
                        report(len(fresh))
        found.sort(key=lambda result: (order[result.setting], result.episode))
        results.write(path, sheet)
    return found
