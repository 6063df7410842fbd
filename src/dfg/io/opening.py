"""Opening the file that a path names, whether or not gzip has packed it."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dfg.core.limits import Limit
from dfg.errors import FileFormatError

PathLike = str | os.PathLike[str]

GZIP_MAGIC = b"\x1f\x8b"


def format_suffix(path: PathLike) -> str:
    """The suffix that names a file's format: ".bif" for alarm.BIF and for alarm.bif.gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: PathLike, limit: Limit) -> Iterator[BinaryIO]:
    """The file's unpacked bytes."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if file.peek().startswith(GZIP_MAGIC):
                with gzip.open(file) as packed:
                    _check_length(path, packed, limit)
                    unpacked = io.BytesIO(packed.read())  # gzip starts afresh on each step back
                with unpacked:
                    yield unpacked
            else:
                if file.seekable():  # a pipe is not
                    _check_length(path, file, limit)
                yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FileFormatError(f"{path} is a damaged gzip file: {error}") from error
    except OSError as error:
        raise FileFormatError(f"Cannot read {path}: {error.strerror or error}.") from error


def _check_length(path: PathLike, file: io.BufferedIOBase, limit: Limit) -> None:
    limit.check(file.seek(limit.most) + len(file.read(1)), str(path))
    file.seek(0)
