"""A UAI file as a stream of words, of which only a piece is split at a time."""

import math
import re

import numpy as np

from dfg.core import Array
from dfg.core.limits import Limit
from dfg.errors import FileFormatError
from dfg.io.text import Source, as_floats, pieces, word_start

COMMENT_LINE = re.compile(r"\n[ \t]*+[cC].*")  # as in the competition of 2016


class Words:
    """The words of a source, without its comments."""

    def __init__(self, source: Source) -> None:
        self.source = source
        source.text = COMMENT_LINE.sub("\n", "\n" + re.sub("#.*", "", source.text))[1:]
        self._pieces = pieces(source.text)
        self._start, self._piece = 0, ""
        self._words, self._next = list[str](), 0

    def count(self) -> int:
        return sum(len(piece.split()) for _, piece in pieces(self.source.text))

    def more(self) -> bool:
        """Whether any word is left. If so, the current piece has it."""
        if self._next < len(self._words):
            return True
        for start, piece in self._pieces:
            if words := piece.split():
                self._start, self._piece, self._words, self._next = start, piece, words, 0
                return True
        return False

    def place(self, back: int = 1) -> int:
        """Where the last word taken is, or one further back."""
        return self._start + word_start(self._piece, self._next - back) if self._words else 0

    def error(self, message: str, back: int = 1) -> FileFormatError:
        return self.source.error(self.place(back), message)

    def check(self, limit: Limit, count: int) -> int:
        if count > limit.most:  # only then is the place worth finding
            self.source.check(self.place(), limit, count)
        return count

    def _take(self, most: int, what: str) -> list[str]:
        """From 1 to `most` words."""
        if not self.more():
            raise self.error(f"the file ends before {what}.")
        words = self._words[self._next : self._next + most]
        self._next += len(words)
        return words

    def word(self, what: str) -> str:
        return self._take(1, what)[0]

    def whole(self, what: str, least: int = 0, most: float = math.inf) -> int:
        word = self.word(what)
        if not (word.isdecimal() and len(word) < 19 and least <= int(word) <= most):
            span = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
            raise self.error(f"{what} must be a whole number {span}; got {word[:40]!r}.")
        return int(word)

    def weights(self, count: int, what: str) -> Array:
        weights, filled = np.empty(count), 0
        while filled < count:
            words = self._take(count - filled, f"the end of {what}")
            values, bad = as_floats(words)
            if bad is not None:
                message = f"{words[bad][:40]!r} in {what} is not a non-negative number."
                raise self.error(message, len(words) - bad)
            weights[filled : filled + len(words)] = values
            filled += len(words)
        return weights
