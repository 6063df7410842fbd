"""Playing every point of a grid of settings, into a file that a later run can resume."""

import itertools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dfg import envs
from dfg.backend import get_backend
from dfg.core import limits
from dfg.core.files import writable
from dfg.errors import InvalidInputError
from dfg.experiments import jobs, results
from dfg.experiments.episodes import Player
from dfg.experiments.results import EpisodeResult, Setting, Sheet

# Episodes in a job. A kill costs at most the jobs under way, which take seconds.
OUTRIGHT_JOB, ITERATED_JOB = 250, 25


def _listed(name: str, values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    # One more than fits is enough to refuse a range of any length.
    listed = [*itertools.islice(values, limits.COMBINATIONS.most + 1)] if several else [values]
    if not listed:
        raise InvalidInputError(f"{name} is empty. Give at least one value.")
    return listed


def _how(world: envs.World, method: str | None, *choice: Any) -> tuple[str, Any, int, int | None]:
    """A setting's method, damping, horizon and iterations, as far as its planner uses them."""
    chosen = dict(zip(("horizon", "iterations", "damping"), choice, strict=True))
    player = Player(world, method, {}, chosen)
    method, used = player.method, player.planner.facts()
    return method, used.get("damping"), used.get("horizon", world.max_steps), used.get("iterations")


def _own_options(name: str, options: dict[str, Any], names: list[Any]) -> dict[str, Any]:
    """Without those that are for the grid's other worlds. One that is for none is a mistake."""
    own = {}
    for option, value in options.items():
        takers = envs.worlds_with(option)
        if value is not None and (name in takers or not any(other in takers for other in names)):
            own[option] = value
    return own


def grid(
    env: Any,
    *,
    layout_seed: Any = 0,
    method: Any = None,
    damping: Any = None,
    horizon: Any = None,
    iterations: Any = None,
    size: Any = None,
    rocks: Any = None,
    things: Any = None,
) -> list[Setting]:
    """Every combination, checked, on the active backend. Each argument is a value or a list.

    None is the world's default, as in `play`. Combinations that would play alike count once.
    """
    places = {
        "env": env,
        "size": size,
        "rocks": rocks,
        "things": things,
        "layout_seed": layout_seed,
    }
    planners = {"method": method, "horizon": horizon, "iterations": iterations, "damping": damping}
    axes = [_listed(name, values) for name, values in (places | planners).items()]
    limits.COMBINATIONS.check(math.prod(map(len, axes)), "The grid")
    settings = []
    for name, *values in itertools.product(*axes[: len(places)]):
        options = _own_options(name, dict(zip([*places][1:], values, strict=True)), axes[0])
        envs.check_options(name, options)
        count, seed = results.count_name(name), options.get("layout_seed", 0)
        world = jobs.world_of(name, options.get("size"), options.get(count), seed)
        counts = envs.counts(world)
        place = name, counts["size"], counts.get(count), int(seed)
        for choice in itertools.product(*axes[len(places) :]):
            settings.append(Setting(*place, *_how(world, *choice), get_backend()))
    return list(dict.fromkeys(settings))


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


def _jobs(setting: Setting, episodes: int, done: set[int]) -> Iterator[jobs.Job]:
    size = ITERATED_JOB if setting.iterations else OUTRIGHT_JOB
    for finished, run in itertools.groupby(range(episodes), done.__contains__):
        numbers = [] if finished else list(run)
        for i in range(0, len(numbers), size):
            yield jobs.Job(setting, numbers[i], min(size, len(numbers) - i))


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
    kept. Any other file is refused.
    `scheduler` is the address of a Dask scheduler; without one, every local core is used.
    """
    episodes = limits.EPISODES.read("episodes", episodes)
    limits.EPISODES.check(episodes * len(settings), "The sweep")
    path, order = writable("The result file", path), {s: i for i, s in enumerate(settings)}
    with _exclusive(path):
        sheet = results.read_sheet(path) if path.exists() and path.stat().st_size else Sheet()
        found, done = sheet.results, defaultdict(set)
        for result in found:
            if result.setting not in order or result.episode >= episodes:
                raise InvalidInputError(
                    f"{path} holds results from outside this sweep, such as episode "
                    f"{result.episode} of {result.setting}. It is left as it is. Choose another "
                    "file, or widen the sweep to include them."
                )
            done[result.setting].add(result.episode)
        waiting = [
            job for setting in order for job in _jobs(setting, episodes, done.pop(setting, set()))
        ]
        report = on_progress or (lambda _: None)
        report(len(found))
        if waiting:
            if path.exists() and not os.access(path, os.W_OK):
                raise InvalidInputError(f"{path} is read-only. Allow writing, or resume a copy.")
            with jobs.locally() if scheduler is None else jobs.on_cluster(scheduler) as finished:
                results.write(path, sheet)
                for fresh in finished(waiting):
                    results.append(path, sheet, fresh)
                    found += fresh
                    report(len(fresh))
        found.sort(key=lambda result: (order[result.setting], result.episode))
        results.write(path, sheet)
    return found
