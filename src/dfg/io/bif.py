"""The Bayesian Interchange Format."""

import math
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

from dfg.core import limits
from dfg.graph import Categorical, Graph
from dfg.io.bif_syntax import QUOTED, DeclaredVariable, Probability, blocks, readings, unquoted
from dfg.io.bif_tables import BifTable, States
from dfg.io.opening import PathLike
from dfg.io.text import Source

CHILD_AND_PARENTS = re.compile(rf"((?:{QUOTED}|[^|])*+)\|(.*)", re.S)


def read_bif(path: PathLike) -> Graph:
    """A graph with the file's names for its variables and their states."""
    source, graph = Source(path), Graph()
    variables, probabilities = blocks(source)
    states = _states(source, variables)
    spellings = _spellings(states)
    scopes = [_scope(source, block, spellings) for block in probabilities]
    _check_network(source, probabilities, scopes, states)
    views = {name: graph.discrete(name, values=names) for _, name, names in variables}
    for block, scope in zip(probabilities, scopes, strict=True):
        *parents, child = (views[name] for name in scope)
        table = BifTable(source, scope, states).read(block)
        graph.define(child, Categorical(table, given=parents))
    defined = {scope[-1] for scope in scopes}
    for at, name, _ in variables:
        if name not in defined:
            raise source.error(at, f"{name} has no probability block.")
    return graph


def _states(source: Source, variables: list[DeclaredVariable]) -> dict[str, States]:
    if not variables:
        raise source.error(0, "the file has no variable block.")
    states: dict[str, States] = {}
    for at, name, names in variables:
        if name in states:
            raise source.error(at, f"{name} is declared twice.")
        states[name] = {state: i for i, state in enumerate(names)}
    return states


def _spellings(states: dict[str, States]) -> dict[str, str]:
    """Each variable by its name, and by that in lower case if no other shares it."""
    counts = Counter(map(str.lower, states))
    lower = {name.lower(): name for name in states if counts[name.lower()] == 1}
    return lower | {name: name for name in states}


def _scope(source: Source, block: Probability, spellings: dict[str, str]) -> list[str]:
    """The parents as declared, and then the child."""
    if barred := CHILD_AND_PARENTS.fullmatch(block.scope):
        candidates = [[unquoted(barred[1]), *parents] for parents in readings(barred[2])]
    else:
        candidates = [names or [""] for names in readings(block.scope)]
    unknown = []
    for names in candidates:
        declared = [spellings.get(name) or spellings.get(name.lower(), "") for name in names]
        if all(declared):
            return [*declared[1:], declared[0]]
        unknown.append(names[declared.index("")])
    raise source.error(block.at, f"{unknown[0][:200]!r} is not declared as a variable.")


def _check_network(
    source: Source, blocks: list[Probability], scopes: list[list[str]], states: dict[str, States]
) -> None:
    """Refuse tables that are too large, a second table for a variable, and a cycle."""
    defined_at, n_entries = dict[str, int](), 0
    for block, scope in zip(blocks, scopes, strict=True):
        source.check(block.at, limits.ARITY, len(scope))
        n_entries += math.prod(len(states[name]) for name in scope)
        source.check(block.at, limits.BIF_ENTRIES, n_entries)
        if scope[-1] in defined_at or len(set(scope)) < len(scope):
            raise source.error(
                block.at, f"{scope[-1]} has a second table, or repeats a variable in it."
            )
        defined_at[scope[-1]] = block.at
    try:
        TopologicalSorter({scope[-1]: scope[:-1] for scope in scopes}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise source.error(defined_at[cycle[0]], f"{' → '.join(cycle)} is a cycle.") from None
