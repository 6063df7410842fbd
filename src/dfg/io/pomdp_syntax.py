"""The statements of a .pomdp file, one at a time."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from dfg.core import limits
from dfg.io.text import Source

# An index has a colon before it, so any other word with a colon after it starts a statement.
HEAD = re.compile(
    r"(?<![^\s])(start\s++(?:in|ex)clude|[^\s:]++)\s*+:((?:\s*+[^\s:]++\s*+:)*+)", re.I
)
TABLES = frozenset("TORtor")
LONE_SIGN = re.compile(r"([-+])(?<![^\s:].)(\s++)(?=[\d.])")


class FileStatement(NamedTuple):
    at: int
    keyword: str
    indices: str  # those that a colon follows, with their colons
    rest: str
    end: int


def tidy(source: Source) -> None:
    """Take out the comments, and move each sign up to its number."""
    for name in "TOR":  # reading so many lines, only to refuse them, would take minutes
        source.check(0, limits.POMDP_CELLS, source.text.count(f"\n{name}:"))
    source.text = LONE_SIGN.sub(r"\2\1", re.sub("#.*", "", source.text))


def statements(source: Source, *, of_tables: bool) -> Iterator[FileStatement]:
    """The T, O and R statements, or else all the others."""
    text = source.text
    first = HEAD.search(text)
    if text[: first.start() if first else None].strip():
        raise source.unexpected(0)
    for head, following in pairwise(chain(HEAD.finditer(text), [None])):
        if head is None or (head[1] in TABLES) != of_tables:
            continue
        end = following.start() if following else len(text)
        keyword = head[1].lower() if of_tables else " ".join(head[1].lower().split())
        yield FileStatement(head.start(), keyword, head[2], text[head.end() : end], end)
