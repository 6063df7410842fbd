"""A sweep's units of work, wherever they run: solving a setting, and playing some episodes."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np

from dfg.backend import use_backend
from dfg.core.interrupts import checkpoint
from dfg.core.threads import at_most
from dfg.envs.world import FactoredWorld, World
from dfg.experiments.episodes import Player
from dfg.experiments.processes import pack
from dfg.experiments.results import EpisodeResult
from dfg.experiments.settings import Setting, naming, world_of
from dfg.planning.lookahead.planner import LOOKAHEAD
from dfg.planning.planner import AUTO, OnProgress

SOLVING = (AUTO, LOOKAHEAD)  # the methods whose solution is found once, for all of a setting's jobs
SOLVER_THREADS = 2  # what look-ahead on listed states can use
PIECES_FOR_A_CORE, SMALLEST_PIECE = 2, 4  # each has its overhead


class Job(NamedTuple):
    setting: Setting
    first_episode: int
    episodes: int

    def pieces(self, size: int) -> list["Job"]:
        end = self.first_episode + self.episodes
        firsts = range(self.first_episode, end, size)
        return [Job(self.setting, first, min(size, end - first)) for first in firsts]


def piece_size(jobs: Sequence[Job], n_cores: int) -> int:
    """Small enough for every core to have work."""
    n_episodes = sum(job.episodes for job in jobs)
    return max(math.ceil(n_episodes / (PIECES_FOR_A_CORE * n_cores)), SMALLEST_PIECE)


@cache
def _versions(backend: str) -> str:
    from importlib.metadata import version

    packages = ["dfg", "numpy"] if backend == "reference" else ["dfg", "numpy", backend]
    return " ".join(f"{package}={version(package)}" for package in packages)


class Kit:
    """A setting, with all that another machine needs to play it. Threads may share one."""

    def __init__(self, setting: Setting, solution: Any = None, world: World | None = None) -> None:
        self.setting, self._solution = setting, solution
        self._world = world or world_of(setting.place)
        self._started: Player | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        # A bundled world is built again from its name, but a file may not be there.
        return Kit, (self.setting, self._solution, self._world if self.setting.digest else None)

    @cached_property
    def packed(self) -> bytes:
        return pack(self.play)

    @contextmanager
    def _playing(self) -> Iterator[Player]:
        """Its player, in float64 whatever the backend."""
        with ExitStack() as stack:
            stack.enter_context(use_backend(self.setting.backend))
            stack.enter_context(naming(self.setting.place))
            if self.setting.backend == "jax":
                import jax

                stack.enter_context(jax.enable_x64(True))
            # Any other planner is quick to make, or a user's, which threads must not share.
            yield self._solved_player() if self.setting.method in SOLVING else self._new_player()

    def _new_player(self) -> Player:
        setting = self.setting
        how: dict[str, Any] = {"iterations": setting.iterations, "damping": setting.damping}
        how["horizon"] = None if setting.method in SOLVING else setting.horizon
        how["seconds"] = setting.seconds if self._solution is None else None
        return Player(self._world, setting.method, {"solution": self._solution}, how)

    def _solved_player(self) -> Player:
        with self._lock:
            if self._started is None:
                (player := self._new_player()).start(lambda _: checkpoint())
                self._started = player
            return self._started

    def solve(self, n_threads: int) -> tuple[Setting, Any]:
        with at_most(n_threads), self._playing() as player:
            return self.setting, player.planner.solution

    def play(
        self, first_episode: int, episodes: int, on_progress: OnProgress = None
    ) -> list[EpisodeResult]:
        """In this thread alone."""
        with at_most(1), self._playing() as player:
            played = player.play(episodes, first_episode, on_progress=on_progress, alone=True)
        gaps, versions = np.full(episodes, None), _versions(self.setting.backend)
        theta = gaps if isinstance(self._world, FactoredWorld) else played.theta
        success = gaps if played.success is None else played.success
        columns = played.number, theta, success, played.reward, played.steps
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [EpisodeResult._make((self.setting, *row, versions)) for row in rows]


KitOf = Callable[[Setting], Kit]
Solutions = Generator[tuple[Setting, Any], None, None]
Finished = Generator[list[EpisodeResult], None, None]


class Runner(Protocol):
    """Where the work is done. Results come as they are finished."""

    def solved(self, settings: Sequence[Setting]) -> Solutions: ...

    def played(self, jobs: Sequence[Job], kit_of: KitOf) -> Finished: ...
