"""Finding the blocks of a BIF file, and the names in its lists."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dfg.core import limits
from dfg.io.text import Source

QUOTED = r'"[^"\n]*+"'
PROPERTY = rf"property\b(?:{QUOTED}|[^;])*+;"
GAP = r"[\s,]*+"

# Quoted text and properties are matched only so that a // in them stays. With a plain first
# character in every branch, the search skips quickly over the tables.
COMMENT = re.compile(
    rf"//.*|/\*(?s:.*?)(?:\*/|\Z)|{QUOTED}|p(?i:roperty)\s[^;{{\n]*+;|P(?i:roperty)\s[^;{{\n]*+;"
)
# Whatever lies between the blocks is free text. A name of several words stays on its keyword's
# line, so that no sentence that mentions a variable runs on into the next block.
BLOCK = re.compile(
    rf"""
    ^[ \t]*+network\b[^{{\n]*+\{{(?:{QUOTED}|[^}}])*+
    | \bvariable\b(?P<name>\s*+(?:{QUOTED}|[^\s{{}};]++)|[^{{}};\n]{{1,500}}+){GAP}\{{
    | \bprobability\s*+\((?P<scope>(?:{QUOTED}|\([^(){{}};]*+\)|[^(){{}};])*+)\){GAP}\{{
    """,
    re.I | re.M | re.X,
)
PROPERTIES = re.compile(rf"(?:{GAP}{PROPERTY})*+{GAP}", re.I)
TYPE = re.compile(
    rf"type\s++discrete\s*+\[\s*+(?P<count>\d{{1,18}})\s*+\][\s=]*+"
    rf"\{{(?P<states>(?:{QUOTED}|[^}}])*+)\}}[\s;]*+",
    re.I,
)
BODY = re.compile(rf'(?:[^}}";]++|{QUOTED}|;{PROPERTIES.pattern}|")*+', re.I)
ENTRY = re.compile(
    rf"""
    {GAP}(?:
    \((?P<labels>(?:[^;")]*+{QUOTED})*+[^;]*)\)(?P<row>[^;]*+);
    | table\b(?P<table>[^;]*+);
    | default\b(?P<default>[^;]*+);
    | {PROPERTY}
    | (?P<rest>)
    )""",
    re.I | re.X,
)
BETWEEN_COMMAS = re.compile(rf"(?:{QUOTED}|[(\[][^()\[\]]*+[)\]]|[^,])++")
WORD = re.compile(rf'{QUOTED}|[^\s,"]++')


class DeclaredVariable(NamedTuple):
    at: int
    name: str
    states: list[str]


class Probability(NamedTuple):
    at: int
    scope: str
    start: int  # of the entries
    end: int


def blocks(source: Source) -> tuple[list[DeclaredVariable], list[Probability]]:
    source.text = text = COMMENT.sub(_without_comment, source.text)
    variables, probabilities, n_states, at = list[DeclaredVariable](), list[Probability](), 0, 0
    while block := BLOCK.search(text, at):
        at = block.end()
        if block.lastgroup is None:  # the network's name and properties
            continue
        start = _after(PROPERTIES, text, at)
        if block.lastgroup == "name":
            declared = TYPE.match(text, start)
            if not declared:
                raise source.error(start, "expected 'type discrete [ count ] { states };'.")
            n_states += int(declared["count"])
            source.check(block.start(), limits.FILE_VARIABLES, len(variables) + 1)
            source.check(block.start(), limits.BIF_STATES, n_states)
            variables.append(_variable(source, block, declared))
            at = _after(PROPERTIES, text, declared.end())
        else:
            at = _after(BODY, text, start)
            probabilities.append(Probability(block.start(), block["scope"], start, at))
        if not text.startswith("}", at):
            raise source.unexpected(at)
    return variables, probabilities


def entries(source: Source, block: Probability) -> Iterator[re.Match[str]]:
    """A block's entries. The last group of each is "row", "table" or "default"."""
    # Each is held back until the next is found, so that a stray semicolon is reported as such.
    held = None
    for entry in ENTRY.finditer(source.text, block.start, block.end):
        kind = entry.lastgroup
        if kind == "rest" and entry.end() < block.end:
            raise source.unexpected(entry.end())
        if held:
            yield held
        held = None if kind in ("rest", None) else entry


def readings(text: str) -> Iterator[list[str]]:
    """The ways to split a list of names, for the caller to take the first that fits.

    Commas are optional, and a name may hold spaces, as in `very low`, or a comma, as in `(0, 5]`.
    """
    for pattern in (BETWEEN_COMMAS, WORD):
        yield [unquoted(name) for name in pattern.findall(text) if not name.isspace()]


def listed(text: str, count: int) -> list[str] | None:
    """The names in a list, if it can be split into so many."""
    names = [*map(str.strip, text.split(",", count))]
    if len(names) == count and all(names) and '"' not in text:
        return names
    return next((names for names in readings(text) if len(names) == count), None)


def unquoted(name: str) -> str:
    name = name.strip()
    return name[1:-1] if name.startswith('"') and name.endswith('"') else name


def _without_comment(found: re.Match[str]) -> str:
    return " " + "\n" * found[0].count("\n") if found[0].startswith("/") else found[0]


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _variable(source: Source, block: re.Match[str], declared: re.Match[str]) -> DeclaredVariable:
    name, count = unquoted(block["name"]), int(declared["count"])
    states = listed(declared["states"], count)
    if not states or len(set(states)) < count:
        raise source.error(
            declared.start(), f"{name} must list {count} distinct states, and at least one."
        )
    return DeclaredVariable(block.start(), name, states)
