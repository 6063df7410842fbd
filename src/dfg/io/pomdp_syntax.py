"""The statements of a .pomdp file, one at a time."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from dfg.io.text import Source

# An index has a colon before it, so any other word with a colon after it starts a statement.
HEAD = re.compile(
    r"(?<![^\s])(start\s++(?:in|ex)clude|[^\s:]++)\s*+:((?:\s*+[^\s:]++\s*+:)*+)", re.I
)
LONE_SIGN = re.compile(r"([-+])(?<![^\s:].)(\s++)(?=[\d.])")


class Statement(NamedTuple):
    at: int
    keyword: str
    indices: str  # those that a colon follows, with their colons
    rest: str
    end: int


def tidy(source: Source) -> None:
    """Take out the comments, and move each sign up to its number."""
    source.text = LONE_SIGN.sub(r"\2\1", re.sub("#.*", "", source.text))


def statements(source: Source) -> Iterator[Statement]:
    text = source.text
    first = HEAD.search(text)
    if text[: first.start() if first else None].strip():
        raise source.unexpected(0)
    for head, following in pairwise(chain(HEAD.finditer(text), [None])):
        assert head is not None
        end = following.start() if following else len(text)
        keyword = " ".join(head[1].lower().split())
        yield Statement(head.start(), keyword, head[2], text[head.end() : end], end)
