"""What the readers of text formats share."""

import math
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dfg.errors import FileFormatError
from dfg.records import Array

PathLike = str | os.PathLike[str]

MOST_BYTES = 500_000_000
MOST_ENTRIES = 50_000_000  # in all of a file's tables, where a few words can stand for many
SILENT, WARNED = 1e-5, 1e-2  # how far a row's sum may be from 1


class Source:
    """A file's text, and messages that say where in it something is wrong."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        try:
            if self.path.stat().st_size > MOST_BYTES:
                raise FileFormatError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes.")
            self.text = self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise FileFormatError(
                f"{path} is not UTF-8 text. Save it as UTF-8. ({error})"
            ) from error
        except OSError as error:
            raise FileFormatError(f"Cannot read {path}: {error.strerror}.") from error

    def error(self, line: int, message: str) -> FileFormatError:
        return FileFormatError(f"{self.path}, line {line}: {message}")

    def warn(self, line: int, message: str) -> None:
        warnings.warn(f"{self.path}, line {line}: {message}", stacklevel=4)

    def parse(self, grammar: str) -> Any:
        """The syntax tree, whose tokens know their lines."""
        from lark import UnexpectedInput

        try:
            return _parser(grammar).parse(self.text)
        except UnexpectedInput as error:
            token = getattr(error, "token", None)
            found = self.text[error.pos_in_stream or 0 :].split(maxsplit=1)[:1]
            ended = not found or getattr(token, "type", "") == "$END"
            what = "the file ends too soon" if ended else f"{found[0][:40]!r} is not expected here"
            raise self.error(max(error.line, 1), f"{what}.") from None

    def number(self, word: str, line: int, least: float = 0.0) -> float:
        if not (math.isfinite(value := as_float(word)) and value >= least):
            kind = "a non-negative number" if least == 0 else "a finite number"
            raise self.error(line, f"{word[:40]!r} is not {kind}.")
        return value

    def numbers(self, words: list[str], line: int, least: float = 0.0) -> Array:
        return np.array([self.number(word, line, least) for word in words])

    def normalised(self, rows: Array, line: int, what: str) -> Array:
        """Rows divided by their sums, which must be near 1."""
        sums = rows.sum(axis=-1, keepdims=True)
        worst = float(sums.flat[np.abs(sums - 1).argmax()])
        if abs(worst - 1) > WARNED:
            raise self.error(line, f"{what} sums to {worst:.6g}, but must sum to 1.")
        if abs(worst - 1) > SILENT:
            self.warn(line, f"{what} sums to {worst:.6g}, and is rescaled to 1.")
        return rows / sums


def as_float(word: str) -> float:
    """The number, or NaN."""
    try:
        return float(word)
    except ValueError:
        return math.nan


@cache
def _parser(grammar: str) -> Any:
    from lark import Lark

    return Lark(grammar, parser="lalr")
