"""A joint start over several variables, as a chain of conditionals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.model.explorer import read_distribution
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.scope import Scope

Joint = dict[tuple[int, ...], float]


def read_joint(scope: Scope, variables: Sequence[int], given: Any) -> Joint:
    """From a table with an axis for each variable, or a dict from tuples of their values."""
    name = f"The start of {', '.join(scope.variables[v] for v in variables)}"
    values = [scope.values[v] for v in variables]
    if isinstance(given, dict | tuple):
        joint = read_distribution(name, given)
        if not all(isinstance(key, tuple) and len(key) == len(values) for key in joint):
            raise InvalidInputError(f"{name} needs tuples of {len(values)} values; got {given!r}.")
        return {
            tuple(axis.of(x) for axis, x in zip(values, key, strict=True)): p
            for key, p in joint.items()
        }
    table, shape = checks.numbers(name, given), tuple(map(len, values))
    if table.shape != shape:
        raise InvalidInputError(f"{name} has shape {table.shape}, but needs shape {shape}.")
    table = checks.distributions(name, table.ravel(), 0, "its values").reshape(shape)
    return dict(
        zip(map(tuple, np.argwhere(table).tolist()), table[table > 0].tolist(), strict=True)
    )


def conditionals(scope: Scope, variables: Sequence[int], joint: Joint) -> list[Diagram]:
    """For each variable, its start given those before it."""
    diagrams = []
    for place in reversed(range(len(variables))):
        builder, rows = DiagramBuilder(), _by_prefix(joint)
        joint = {prefix: sum(row.values()) for prefix, row in rows.items()}
        nodes: dict[tuple[int, ...], Any] = {
            prefix: builder.leaf((value, p / joint[prefix]) for value, p in row.items())
            for prefix, row in rows.items()
        }
        for v in reversed(variables[:place]):
            slot, values = len(scope.values) + v, range(len(scope.values[v]))
            rows, nodes = _by_prefix(nodes), {}
            for prefix, row in rows.items():
                unreached = next(iter(row.values()))
                nodes[prefix] = builder.branch(slot, [row.get(x, unreached) for x in values])
        diagrams.append(builder.finished([nodes[()]]))
    return diagrams[::-1]


def _by_prefix(entries: dict[tuple[int, ...], Any]) -> dict[tuple[int, ...], dict[int, Any]]:
    rows: dict[tuple[int, ...], dict[int, Any]] = defaultdict(dict)
    for key, entry in entries.items():
        rows[key[:-1]][key[-1]] = entry
    return rows
