"""Writing files so that a crash leaves either the old one or the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from dfg.errors import InvalidInputError


def writable(name: str, path: str | os.PathLike[str]) -> Path:
    """The path, once it is known that a file can be put there."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InvalidInputError(f"{name} is the folder {path}. Give the name of a file.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InvalidInputError(f"{name} is {path}, but {path.parent} is not a writable folder.")
    return path


def unused(path: Path) -> Path:
    """The path, numbered if need be so that it replaces nothing."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    temporary = path.with_name(f".{uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
