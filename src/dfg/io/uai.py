"""The UAI competition's format for factor graphs, and its evidence files."""

import itertools
import math

import numpy as np

from dfg.errors import FileFormatError, GraphError
from dfg.graph import Graph
from dfg.io.text import MOST_ENTRIES, PathLike, Source, as_float
from dfg.records import Array

MOST_ARITY = 60  # NumPy allows 64 axes


class Words:
    """The format is nothing but numbers between white space, so `str.split` parses it."""

    def __init__(self, path: PathLike) -> None:
        self.source = Source(path)
        self.words, self.at = self.source.text.split(), 0

    def line(self, index: int) -> int:
        counts = itertools.accumulate(len(line.split()) for line in self.source.text.split("\n"))
        index = min(index, len(self.words) - 1)
        return next(number for number, count in enumerate(counts, 1) if count > index)

    def error(self, message: str, index: int | None = None) -> FileFormatError:
        return self.source.error(self.line(self.at - 1 if index is None else index), message)

    def take(self, count: int, what: str) -> list[str]:
        if self.at + count > len(self.words):
            raise self.error(f"the file ends before {what}.", len(self.words))
        self.at += count
        return self.words[self.at - count : self.at]

    def whole(self, what: str, least: int = 0, most: int = MOST_ENTRIES) -> int:
        (word,) = self.take(1, what)
        if not (word.isdecimal() and len(word) < 19 and least <= int(word) <= most):
            raise self.error(
                f"{what} must be a whole number from {least} to {most:,}; got {word[:40]!r}."
            )
        return int(word)

    def weights(self, count: int, what: str) -> Array:
        words = self.take(count, f"the end of {what}")
        values = np.fromiter(map(as_float, words), float, count)
        valid = np.isfinite(values) & (values >= 0)
        if not valid.all():
            bad = int(valid.argmin())
            message = f"{words[bad][:40]!r} in {what} is not a non-negative number."
            raise self.error(message, self.at - count + bad)
        return values


def read_uai(path: PathLike, evidence: PathLike | None = None) -> Graph:
    """A graph whose variables are named "0", "1", …. Tables are used as written."""
    words, graph = Words(path), Graph()
    (kind,) = words.take(1, "its first word, MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"a UAI file starts with MARKOV or BAYES, not {kind[:40]!r}.")
    sizes, room = [], MOST_ENTRIES
    for i in range(words.whole("the number of variables", 1)):
        sizes.append(words.whole(f"the number of values of variable {i}", 1, room))
        room -= sizes[-1]
    scopes = []
    for f in range(words.whole("the number of factors")):
        arity = words.whole(f"the number of variables of factor {f}", 0, MOST_ARITY)
        scopes.append(
            [words.whole(f"a variable of factor {f}", 0, len(sizes) - 1) for _ in range(arity)]
        )
    variables = [graph.discrete(str(i), values=size) for i, size in enumerate(sizes)]
    for f, scope in enumerate(scopes):
        shape = [sizes[i] for i in scope]
        if (count := words.whole(f"the size of table {f}", 0, 2**62)) != math.prod(shape):
            raise words.error(
                f"table {f} has {count} entries, but its variables need {math.prod(shape)}."
            )
        graph.factor(
            [variables[i] for i in scope], words.weights(count, f"table {f}").reshape(shape)
        )
    if words.at < len(words.words):
        words.source.warn(words.line(words.at), "what follows the last table is ignored.")
    if evidence is not None:
        read_evidence(evidence, graph)
    return graph


def read_evidence(path: PathLike, graph: Graph) -> None:
    """Add an evidence file to a graph, whose variables it numbers in order of declaration."""
    words, names = Words(path), graph.names
    if words.words and len(words.words) % 2 == 0 and words.whole("the number of samples") != 1:
        raise words.error(
            "evidence is a count k and k pairs of variable and value, perhaps after a 1 for one "
            f"sample. These {len(words.words)} numbers are neither."
        )
    count = words.whole("the number of observations")
    if len(words.words) - words.at != 2 * count:
        raise words.error(
            f"{count} observations need {2 * count} numbers; {len(words.words) - words.at} follow."
        )
    for _ in range(count):
        name = names[words.whole("an observed variable", 0, len(names) - 1)]
        try:
            graph.observe(graph[name], words.whole(f"the value of variable {name}"))
        except GraphError as error:
            raise words.error(str(error)) from None
