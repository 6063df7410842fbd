"""What the readers of text formats share. A place in a file, `at`, is an offset in its text."""

import array
import io
import math
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dfg.core import Array, limits
from dfg.core.limits import Limit
from dfg.errors import FileFormatError
from dfg.io.opening import PathLike, opened

PIECE = 1_000_000  # characters split at a time: as a list, words take 20 times their text's memory
SILENT, WARNED = 1e-5, 1e-2  # how far a row's sum may be from 1
SPACE = re.compile(r"\s")


class Source:
    """A file's text, and messages that say where in it something is wrong.

    A reader may take comments out of `text`, so long as it leaves their line breaks.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._counted_to, self._line = 0, 1
        with opened(path, limits.TEXT_BYTES) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
            try:
                self.text = text.read()
            except UnicodeDecodeError as error:
                message = f"{path} is not UTF-8 text. Save it as UTF-8. ({error})"
                raise FileFormatError(message) from error

    def _where(self, at: int) -> str:
        # Counting on from the last place keeps a warning for every table linear.
        if at < self._counted_to:
            self._counted_to, self._line = 0, 1
        self._line += self.text.count("\n", self._counted_to, at)
        self._counted_to = at
        return f"{self.path}, line {self._line}"

    def error(self, at: int, message: str) -> FileFormatError:
        return FileFormatError(f"{self._where(at)}: {message}")

    def check(self, at: int, limit: Limit, count: float) -> None:
        if count > limit.most:  # only then is the line worth finding
            raise limit.passed(min(count, sys.float_info.max), self._where(at))

    def warn(self, at: int, message: str) -> None:
        warnings.warn(f"{self._where(at)}: {message}", stacklevel=4)

    def unexpected(self, at: int) -> FileFormatError:
        """The error for the first word from this place on."""
        if word := re.compile(r"\S{1,40}").search(self.text, at):
            return self.error(word.start(), f"{word[0]!r} is not expected here.")
        return self.error(at, "the file ends too soon.")

    def number(self, word: str, at: int, least: float = 0.0) -> float:
        if not (math.isfinite(value := _as_float(word)) and value >= least):
            kind = "a non-negative number" if least == 0 else "a finite number"
            raise self.error(at, f"{word[:40]!r} is not {kind}.")
        return value

    def numbers(self, text: str, at: int, least: float = 0.0) -> Array:
        """The numbers in some text that starts at `at`."""
        found = array.array("d")
        for start, piece in pieces(text):
            words = piece.split()
            values, bad = as_floats(words, least)
            if bad is not None:
                self.number(words[bad], at + start + word_start(piece, bad), least)
            found.frombytes(values.tobytes())
        return np.frombuffer(found)

    def check_sum(self, total: float, at: int, what: str) -> None:
        """Require a sum near 1."""
        if abs(total - 1) > WARNED:
            raise self.error(at, f"{what} sums to {total:.6g}, but must sum to 1.")
        if abs(total - 1) > SILENT:
            self.warn(at, f"{what} sums to {total:.6g}, and is rescaled to 1.")


def pieces(text: str) -> Iterator[tuple[int, str]]:
    """The text cut between words, with the offset of each piece."""
    start = 0
    while start < len(text):
        space = SPACE.search(text, start + PIECE)
        end = space.end() if space else len(text)
        yield start, text[start:end]
        start = end


def word_start(text: str, index: int) -> int:
    """The offset of a word, given its index."""
    return len(text) - len(text.split(maxsplit=index)[-1])


def as_floats(words: list[str], least: float = 0.0) -> tuple[Array, int | None]:
    """The words' values, and the index of the first that is not a finite number from `least` up."""
    try:
        values = np.fromiter(map(float, words), float, len(words))
    except ValueError:
        values = np.fromiter(map(_as_float, words), float, len(words))
    valid = np.isfinite(values) & (values >= least)
    return values, None if valid.all() else int(valid.argmin())


def row_sums(table: Array) -> Array:
    with np.errstate(over="ignore"):
        return table.sum(axis=-1)


def _as_float(word: str) -> float:
    """The number, or NaN."""
    try:
        return float(word)
    except ValueError:
        return math.nan
