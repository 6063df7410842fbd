"""The Bayesian Interchange Format."""

import math
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from dfg.graph import Categorical, Graph
from dfg.io.text import MOST_ENTRIES, PathLike, Source
from dfg.io.uai import MOST_ARITY
from dfg.records import Array

GRAMMAR = r"""
start: "network"i _name* "{" _PROPERTY* "}" (variable | probability)*
variable: "variable"i _name "{" _PROPERTY* _type _PROPERTY* "}"
_type: "type"i "discrete"i "[" WORD "]" "{" names "}" ";"
probability: "probability"i "(" _name "|"? names ")" "{" (table | default | row | _PROPERTY)* "}"
table: "table"i WORD+ ";"
default: "default"i WORD+ ";"
row: "(" names ")" WORD+ ";"
names: _name*
_name: WORD | QUOTED
_PROPERTY.2: /property\b("[^"\n]*"|[^;"])*+;/i
WORD: /(?:[^\s,;(){}\[\]|"\/]|\/(?![\/*]))+/
QUOTED: /"[^"\n]*"/
%ignore /[\s,]+/ | /\/\/[^\n]*/ | /\/\*.*?\*\//s
"""


def _name(token: Any) -> str:
    return str(token).strip('"')


def _table(
    source: Source, child: Any, scope: list[str], states: dict[str, list[str]], entries: list[Any]
) -> Array:
    """Axes (parents…, child), from `table`, `default` and labelled rows."""
    shape, name = [len(states[variable]) for variable in scope], scope[-1]
    table, default = np.full(shape, np.nan), None
    for entry in entries:
        labels = entry.children[0] if entry.data == "row" else None
        words = entry.children[bool(labels) :]
        line, values = words[0].line, source.numbers(words, words[0].line)
        needed = table.size if entry.data == "table" else shape[-1]
        if len(values) != needed:
            raise source.error(
                line, f"the {entry.data} of {name} has {len(values)} numbers, but needs {needed}."
            )
        rows = (
            np.moveaxis(values.reshape(shape[-1], *shape[:-1]), 0, -1)
            if entry.data == "table"
            else values
        )
        rows = source.normalised(rows, line, f"a row of {name}")
        if entry.data == "default":
            default = rows
            continue
        given = [_name(label) for label in labels.children] if labels else []
        known = [label in states[parent] for parent, label in zip(scope[:-1], given, strict=False)]
        if labels and (len(given) != len(scope) - 1 or not all(known)):
            parents = ", ".join(scope[:-1]) or "none"
            raise source.error(
                line, f"({', '.join(given)}) are not states of the parents of {name}: {parents}."
            )
        index = tuple(
            states[parent].index(label) for parent, label in zip(scope, given, strict=False)
        )
        if not np.isnan(table[index]).all():
            raise source.error(line, f"a row of {name} is given twice.")
        table[index] = rows
    missing = np.isnan(table[..., 0])
    if default is None and missing.any():
        index = tuple(map(int, np.unravel_index(missing.argmax(), missing.shape)))
        row = ", ".join(states[parent][i] for parent, i in zip(scope, index, strict=False))
        raise source.error(
            child.line, f"{name} has no row for ({row}), and no default. List every row."
        )
    return table if default is None else np.where(missing[..., None], default, table)


def read_bif(path: PathLike) -> Graph:
    """A graph with the file's names for its variables and their states."""
    source, graph = Source(path), Graph()
    tree, room = source.parse(GRAMMAR), MOST_ENTRIES
    blocks = [block for block in tree.children if hasattr(block, "data")]
    states: dict[str, list[str]] = {}
    undefined = {}
    for token, count, names in (block.children for block in blocks if block.data == "variable"):
        name, listed = _name(token), [_name(state) for state in names.children]
        if name in states:
            raise source.error(token.line, f"{name} is declared twice.")
        if not listed or count.lstrip("0") != str(len(listed)) or len(set(listed)) < len(listed):
            raise source.error(
                count.line, f"{name} must list {count} distinct states, and at least one."
            )
        states[name], undefined[name] = listed, token.line
        graph.discrete(name, values=listed)
    parents_of = {}
    for child, parents, *entries in (
        block.children for block in blocks if block.data == "probability"
    ):
        scope = [*map(_name, parents.children), _name(child)]
        if unknown := [name for name in scope if name not in states]:
            raise source.error(child.line, f"{unknown[0]} is not declared as a variable.")
        if undefined.pop(scope[-1], None) is None or len(set(scope)) < len(scope):
            raise source.error(
                child.line, f"{scope[-1]} has a second table, or repeats a variable in it."
            )
        room -= math.prod(len(states[name]) for name in scope)
        if room < 0 or len(scope) > MOST_ARITY:
            raise source.error(
                child.line,
                f"with {scope[-1]}, the tables pass the limit of {MOST_ENTRIES:,} entries.",
            )
        table = _table(source, child, scope, states, entries)
        graph.define(
            graph[scope[-1]], Categorical(table, given=[graph[name] for name in scope[:-1]])
        )
        parents_of[scope[-1]] = scope[:-1], child.line
    if undefined or not states:
        name, line = next(iter(undefined.items()), ("the network", 1))
        raise source.error(line, f"{name} has no probability block.")
    try:
        TopologicalSorter({name: parents for name, (parents, _) in parents_of.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise source.error(parents_of[cycle[0]][1], f"{' → '.join(cycle)} is a cycle.") from None
    return graph
