"""NumPy arrays and a JSON header in a zip archive, which saved models and solutions share."""

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from dfg.core import Array, limits
from dfg.core.files import replacing
from dfg.errors import DfgError, FileFormatError, TooLargeError
from dfg.io.opening import PathLike, opened

Loaded = TypeVar("Loaded")
Header = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]

ARRAYS_SHARE = 0.9  # of a file's bytes, at most, which leaves room for the names and the packing
# What zipfile, NumPy and JSON raise on bad bytes, and what a missing or misshapen part does.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
)


def write_archive(path: Path, header: Header, arrays: dict[str, Array]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        pack(file, path, header, arrays)


def pack(file: BinaryIO, path: PathLike, header: Header, arrays: dict[str, Array]) -> None:
    limits.MODEL_BYTES.check(sum(a.nbytes for a in arrays.values()) / ARRAYS_SHARE, str(path))
    np.savez_compressed(file, **arrays, header=np.frombuffer(json.dumps(header).encode(), np.uint8))


def read_archive(
    path: PathLike,
    kind: str,
    newest: int,
    build: Callable[[Header, dict[str, Array]], Loaded],
    check_shapes: Callable[[Shapes], None] = lambda _: None,
    packed: bytes | None = None,
) -> Loaded:
    """What `build` makes of a file in the format `kind`, of a version up to the `newest`.

    `packed` is the archive itself, if it is only a part of that file.
    """
    with (
        opened(path, limits.MODEL_BYTES) if packed is None else io.BytesIO(packed) as file,
        _blamed_on(path, kind),
        zipfile.ZipFile(file) as zipped,
    ):
        limits.MODEL_BYTES.check(sum(member.file_size for member in zipped.infolist()))
        members = {Path(name).stem: name for name in zipped.namelist() if name != "header.npy"}
        _shape(zipped, "header.npy")
        header = json.loads(_read(zipped, "header.npy").tobytes())
        if header["format"] != kind:
            raise FileFormatError(f"Its format is {header['format']!r}, not {kind!r}.")
        if header["version"] not in range(1, newest + 1):
            raise FileFormatError(
                f"It has format version {header['version']}, and this dfg reads only up to "
                f"{newest}. Install a newer dfg."
            )
        check_shapes({key: _shape(zipped, name) for key, name in members.items()})
        arrays = {key: _read(zipped, name) for key, name in members.items()}
    with _blamed_on(path, kind):
        return build(header, arrays)


@contextmanager
def _blamed_on(path: PathLike, kind: str) -> Iterator[None]:
    try:
        yield
    except TooLargeError as error:
        raise TooLargeError(f"{path}: {error}") from None
    except DfgError as error:
        raise FileFormatError(f"{path} cannot be loaded. {error}") from error
    except DAMAGE as error:
        what = kind.replace("-", " ")
        raise FileFormatError(f"{path} is damaged, or is not a {what} file: {error}") from error


def _shape(zipped: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    """A member's checked shape: NumPy allocates whatever is declared before it reads any of it."""
    with zipped.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if member.tell() + math.prod(shape) * dtype.itemsize != zipped.getinfo(name).file_size:
            raise ValueError(f"{name} does not have the size of its shape.")
        return shape


def _read(zipped: zipfile.ZipFile, name: str) -> Array:
    with zipped.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
