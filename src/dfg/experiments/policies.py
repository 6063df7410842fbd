"""A sweep's solutions, kept beside its result file so that resuming plays the same policies."""

import hashlib
import json
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import dfg
from dfg.errors import InvalidInputError
from dfg.experiments.jobs import SOLVING, Kit, Runner
from dfg.experiments.settings import Setting, short_digest


class Policies:
    def __init__(self, result_file: Path) -> None:
        self._folder = result_file.with_name(f"{result_file.name}.solutions")

    def _path(self, setting: Setting) -> Path:
        # Without the fields that do not apply, so that a new field renames nothing.
        stated = {name: value for name, value in setting._asdict().items() if value is not None}
        digest = short_digest(hashlib.sha256(json.dumps(stated, sort_keys=True).encode()))
        return self._folder / f"{digest}.policy"

    def forget(self, settings: Iterable[Setting]) -> None:
        """A new result file does not inherit from an earlier one of its name."""
        if self._folder.is_dir():
            for setting in settings:
                self._path(setting).unlink(missing_ok=True)

    def solve(
        self, settings: Iterable[Setting], begun: Collection[Setting], runner: Runner
    ) -> None:
        """Find those that are missing. The `begun` settings already have results."""
        missing = [s for s in settings if s.method in SOLVING and not self._path(s).exists()]
        with closing(runner.solved(missing)) as solved:
            for setting, solution in solved:
                if solution is not None:  # a model too large for one is played without
                    self._keep(setting, solution, setting in begun)

    def _keep(self, setting: Setting, solution: Any, is_begun: bool) -> None:
        # Only a solve against the clock comes out differently each time.
        if is_begun and setting.seconds is not None:
            raise InvalidInputError(
                f"{setting.env} was played by a solution that is no longer at "
                f"{self._path(setting)}. Bring that file back, remove those rows, or choose "
                "another result file."
            )
        self._folder.mkdir(exist_ok=True)
        dfg.io.save_solution(solution, self._path(setting))

    def kit_of(self, setting: Setting) -> Kit:
        is_solved = setting.method in SOLVING and (path := self._path(setting)).exists()
        return Kit(setting, dfg.io.load_solution(path) if is_solved else None)
