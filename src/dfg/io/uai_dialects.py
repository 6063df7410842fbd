"""In which order a UAI file lists the entries of its tables.

The format has the last variable of a scope change fastest, but two common writers do otherwise.

| writer | fastest, then slower | how it shows |
|---|---|---|
| pyAgrum, BAYES | the child, then the parents from the first | `   # name` after each scope |
| pyAgrum, MARKOV | as in a comment after the table's size | `# nbr Factors`, and `# {0, 1}` |
| pgmpy, BAYES | the parents from the first, then the child | rows sum to 1 only when read so |
"""

import re
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import FileFormatError
from dfg.io.text import SILENT, WARNED, Source, row_sums

Scope = tuple[int, ...]

NAMED_SCOPE = re.compile(r"\n[ \t]*+(\d++(?:[ \t]++\d++)++)([ \t]*+)#([^|\n]*+)$", re.M)
LISTED_AXES = re.compile(r"#[ \t]*+\{([\d, \t]*+)\}")
PYAGRUM_MARKOV = re.compile(r"#\s*+nbr\s++Factors", re.I)
PYAGRUM_GAP = "   "
PGMPY_LAYOUT = re.compile(r"BAYES\n(?:\d[\d ]*+\n)++(?:\n\d++\n\d.*+)++")
COARSEST_ROUNDING = 0.25  # of a row's sum, if pgmpy is asked to keep only a decimal or two
CLEARLY_WORSE = 3  # an order whose sums miss 1 by this many times as much as the other's


class Written(NamedTuple):
    """A file as it stands."""

    source: Source
    text: str  # with its comments
    kind: str
    sizes: list[int]
    scopes: list[Scope]
    tables: list[Array]  # flat

    def shaped(self, table: Array, axes: Scope) -> Array:
        return table.reshape([self.sizes[i] for i in axes])

    def unclear(self, reason: str) -> FileFormatError:
        return self.source.error(0, f"the order of the tables' entries is unclear. {reason}")


def table_axes(file: Written) -> list[Scope]:
    """Each table's variables, from the slowest to the fastest."""
    if file.kind == "MARKOV":
        return _pyagrum_markov(file) or file.scopes
    return _pyagrum_bayes(file) or _pgmpy_bayes(file) or file.scopes


def _pyagrum_markov(file: Written) -> list[Scope] | None:
    signed, listed = PYAGRUM_MARKOV.search(file.text), LISTED_AXES.findall(file.text)
    if not (signed or len(listed) == len(file.scopes)) or all(len(s) < 2 for s in file.scopes):
        return None
    axes = [_numbers(text)[::-1] for text in listed]
    if signed and [*map(sorted, axes)] == [*map(sorted, file.scopes)]:
        return axes
    raise file.unclear(
        "Some comments are like those in which pyAgrum gives an order of its own. If pyAgrum "
        "wrote the file, save it again, unedited. If its last variables change fastest, delete "
        "the comments."
    )


def _pyagrum_bayes(file: Written) -> list[Scope] | None:
    several_parents = [scope for scope in file.scopes if len(scope) > 2]
    if not several_parents or "#" not in file.text:
        return None
    exact, similar = set(), set()
    for numbers, gap, comment in NAMED_SCOPE.findall(file.text):
        if gap == PYAGRUM_GAP:
            exact.add(_numbers(numbers)[1:])
        elif len(comment.split()) == 1:
            similar.add(_numbers(numbers)[1:])
    if exact.issuperset(file.scopes):
        return [(*scope[-2::-1], *scope[-1:]) for scope in file.scopes]
    if (exact | similar).issuperset(several_parents):
        raise file.unclear(
            "Scopes with several parents are followed by a name, much as pyAgrum writes them, and "
            "pyAgrum has the first parent change fastest. If pyAgrum wrote the file, save it "
            "again, unedited, or as BIF. If its last parents change fastest, delete the comments."
        )
    return None


def _pgmpy_bayes(file: Written) -> list[Scope] | None:
    children = sorted(scope[-1] for scope in file.scopes if scope)
    if len(children) != len(file.scopes) or children != [*range(len(file.sizes))]:
        return None
    # Each table with the axes of its scope, as the format has it and as pgmpy does.
    pairs = list(zip(file.tables, file.scopes, strict=True))
    standard = [file.shaped(table, scope) for table, scope in pairs]
    pgmpy = [file.shaped(table, scope[::-1]).T for table, scope in pairs]
    standard_miss, pgmpy_miss = _worst_miss(standard), _worst_miss(pgmpy)
    laid_out = file.sizes == sorted(file.sizes, key=str) and PGMPY_LAYOUT.fullmatch(file.text)
    if pgmpy_miss > (COARSEST_ROUNDING if laid_out else WARNED):
        return None
    if standard_miss > max(SILENT, CLEARLY_WORSE * pgmpy_miss):
        return [scope[::-1] for scope in file.scopes]
    both_fit = pgmpy_miss <= max(SILENT, CLEARLY_WORSE * standard_miss)
    if laid_out and both_fit and not all(map(np.array_equal, standard, pgmpy)):
        raise file.unclear(
            "The file is laid out as pgmpy writes it, with the child slowest, but its rows also "
            "sum to 1 with the child fastest. If pgmpy wrote it, save the network as BIF. If the "
            "child changes fastest, replace BAYES by MARKOV."
        )
    return None


def _worst_miss(tables: list[Array]) -> float:
    """The furthest that a row's sum is from 1."""
    return max(np.abs(row_sums(table) - 1).max() for table in tables)


def _numbers(text: str) -> Scope:
    return tuple(map(int, re.findall(r"\d{1,18}", text)))
