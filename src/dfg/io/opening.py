"""Opening the file that a path names, whether or not gzip has packed it."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dfg.errors import FileFormatError

PathLike = str | os.PathLike[str]

GZIP_MAGIC = b"\x1f\x8b"


def format_suffix(path: PathLike) -> str:
    """The suffix that names a file's format: ".bif" for alarm.BIF and for alarm.bif.gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: PathLike, most_bytes: int) -> Iterator[BinaryIO]:
    """The file's unpacked bytes, of which there may be at most `most_bytes`."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if file.peek().startswith(GZIP_MAGIC):
                with gzip.open(file) as packed:
                    _check_length(path, packed, most_bytes)
                    unpacked = io.BytesIO(packed.read())  # gzip starts afresh on each step back
                with unpacked:
                    yield unpacked
            else:
                if file.seekable():  # a pipe is not
                    _check_length(path, file, most_bytes)
                yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FileFormatError(f"{path} is a damaged gzip file: {error}") from error
    except OSError as error:
        raise FileFormatError(f"Cannot read {path}: {error.strerror or error}.") from error


def _check_length(path: PathLike, file: io.BufferedIOBase, most_bytes: int) -> None:
    file.seek(most_bytes)
    if file.read(1):
        raise FileFormatError(f"{path} holds more than the limit of {most_bytes:,} bytes.")
    file.seek(0)
