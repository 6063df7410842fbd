"""`Setting`: one point of a sweep, and the world that it names."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dfg import envs
from dfg.envs.files import model_path, read_problem
from dfg.errors import InvalidInputError, TooLargeError
from dfg.model import AnyModel

DIGEST_PREFIX = "sha256:"  # without which a spreadsheet would take some digests for numbers


class Place(NamedTuple):
    """The fields of a `Setting` that say where it is played."""

    env: str
    digest: str | None = None
    size: int | None = None
    rocks: int | None = None
    things: int | None = None
    layout_seed: int | None = None
    max_steps: int | None = None


class Setting(NamedTuple):
    """One point of a grid, with every default filled in. None means that it does not apply."""

    env: str  # a bundled world's name, or a path from `file_place`
    digest: str | None  # of a model file
    size: int | None
    rocks: int | None
    things: int | None
    layout_seed: int | None
    max_steps: int | None  # for a file, unless its task is discounted and has no end
    method: str
    seconds: float | None
    damping: float | None
    horizon: int
    iterations: int | None
    backend: str

    @property
    def place(self) -> Place:
        return Place._make(self[: len(Place._fields)])


def short_digest(hashed: "hashlib._Hash") -> str:
    return hashed.hexdigest()[:16]


def _digest(path: Path) -> str:
    if not path.is_file():
        raise InvalidInputError(f"{path} is not a plain file, which a sweep needs for a model.")
    with path.open("rb") as file:
        return DIGEST_PREFIX + short_digest(hashlib.file_digest(file, "sha256"))


def file_place(env: str | os.PathLike[str]) -> Place:
    """A relative path starts with ./, so that it is never a world's name, a number or a formula."""
    path = model_path(env)
    return Place(("" if path.is_absolute() else "./") + path.as_posix(), _digest(path))


@lru_cache(maxsize=8)
def _model_in(env: str, digest: str) -> AnyModel:
    model = read_problem(Path(env))
    if _digest(Path(env)) != digest:
        raise InvalidInputError(f"{env} has changed since the sweep was set up. Start it again.")
    return model


@lru_cache(maxsize=8)
def world_of(place: Place) -> envs.World:
    if place.digest is not None:
        return envs.World(_model_in(place.env, place.digest), place.env, place.max_steps)
    counts = {name: getattr(place, name) for name in envs.COUNTS}
    return envs.make(place.env, layout_seed=place.layout_seed or 0, **counts)


@contextmanager
def naming(place: Place) -> Iterator[None]:
    """Among many files, a planner's refusal has to say which it is about."""
    try:
        yield
    except InvalidInputError as error:
        if place.digest is None or place.env in str(error):
            raise
        kind = TooLargeError if isinstance(error, TooLargeError) else InvalidInputError
        raise kind(f"{place.env}: {error}") from error
