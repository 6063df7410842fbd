"""The UAI competition's format for factor graphs, and its evidence files."""

import math

from dfg.core import Array, limits
from dfg.errors import GraphError
from dfg.graph import Graph
from dfg.io.opening import PathLike
from dfg.io.text import Source
from dfg.io.uai_dialects import Scope, Written, table_axes
from dfg.io.words import Words
from dfg.model.positions import Position


def read_uai(path: PathLike, evidence: PathLike | None = None) -> Graph:
    """A graph whose variables are named "0", "1", …. Tables are never normalised."""
    source, graph = Source(path), Graph()
    with_comments, words = source.text, Words(source)
    kind = words.word("its first word, MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"a UAI file starts with MARKOV or BAYES, not {kind[:40]!r}.")
    sizes = _sizes(words)
    scopes = _scopes(words, sizes)
    tables = [_table(words, f, [sizes[i] for i in scope]) for f, scope in enumerate(scopes)]
    if words.more():
        source.warn(words.place(back=0), "what follows the last table is ignored.")
    written = Written(source, with_comments, kind.upper(), sizes, scopes, tables)
    all_axes = table_axes(written)
    variables = [graph.discrete(str(i), values=size) for i, size in enumerate(sizes)]
    for axes, table in zip(all_axes, tables, strict=True):
        graph.factor([variables[i] for i in axes], written.shaped(table, axes))
    if evidence is not None:
        read_evidence(evidence, graph)
    return graph


def _sizes(words: Words) -> list[int]:
    sizes, total = [], 0
    for i in range(words.check(limits.FILE_VARIABLES, words.whole("the number of variables", 1))):
        sizes.append(words.whole(f"the number of values of variable {i}", 1))
        total = words.check(limits.GRAPH_VALUES, total + sizes[-1])
    return sizes


def _scopes(words: Words, sizes: list[int]) -> list[Scope]:
    scopes, n_entries = [], 0
    for f in range(words.check(limits.UAI_FACTORS, words.whole("the number of factors"))):
        arity = words.check(limits.ARITY, words.whole(f"the number of variables of factor {f}"))
        what = f"a variable of factor {f}"
        scopes.append(tuple(words.whole(what, 0, len(sizes) - 1) for _ in range(arity)))
        n_entries += math.prod(sizes[i] for i in scopes[-1])
        words.check(limits.GRAPH_ENTRIES, n_entries)
    return scopes


def _table(words: Words, f: int, shape: list[int]) -> Array:
    count, needed = words.whole(f"the size of table {f}"), math.prod(shape)
    if count != needed:
        raise words.error(f"table {f} has {count} entries, but its variables need {needed}.")
    return words.weights(count, f"table {f}")


def read_evidence(path: PathLike, graph: Graph) -> None:
    """Add an evidence file to a graph, whose variables and states it numbers as declared."""
    words, names = Words(Source(path)), graph.names
    n_words = words.count()
    if n_words and n_words % 2 == 0 and words.whole("the number of samples") != 1:
        raise words.error(
            "evidence is a count k and k pairs of variable and value, perhaps after a 1 for one "
            f"sample. These {n_words} numbers are neither."
        )
    count = words.check(limits.FILE_VARIABLES, words.whole("the number of observations"))
    if (n_pairs := (n_words - 1) // 2) != count:
        raise words.error(f"{count} observations need {2 * count} numbers; {2 * n_pairs} follow.")
    for _ in range(count):
        name = names[words.whole("an observed variable", 0, len(names) - 1)]
        try:
            graph.observe(graph[name], Position(words.whole(f"the value of variable {name}")))
        except GraphError as error:
            raise words.error(str(error)) from None
