"""Writing files so that a crash leaves either the old one or the new."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from dfg.errors import InvalidInputError


def writable(name: str, path: str | os.PathLike[str]) -> Path:
    """The path, once it is known that a file can be put there."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InvalidInputError(f"{name} is the folder {path}. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{name} is the device or pipe {path}. Give the name of a file.")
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
    """An empty file, which takes the place and the permissions of `path` if the block succeeds."""
    target = path.resolve()
    temporary = target.with_name(f".{uuid4().hex[:12]}{path.suffix}")
    old = target.stat() if target.exists() else None
    # Whoever opens a file while they may can go on reading it, so it starts out private.
    temporary.touch(0o600 if old else 0o666, exist_ok=False)
    try:
        yield temporary
        with temporary.open("rb+") as file:
            if old:
                _take_permissions(temporary, old)
            os.fsync(file.fileno())
        temporary.replace(target)
        _sync_folder(target.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _take_permissions(path: Path, old: os.stat_result) -> None:
    mode, new = stat.S_IMODE(old.st_mode), path.stat()
    if new.st_gid != old.st_gid:
        try:
            os.chown(path, -1, old.st_gid)
        except OSError:  # another group gets no more than everyone does
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if new.st_uid != old.st_uid:
        with suppress(OSError):  # only root may give a file away
            os.chown(path, old.st_uid, -1)
    with suppress(PermissionError):  # file systems such as FAT have one mode for all files
        path.chmod(mode)


def _sync_folder(folder: Path) -> None:
    """Make a renaming outlast a power cut. Windows and some network drives cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
