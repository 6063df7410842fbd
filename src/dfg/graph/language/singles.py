"""Factors that are stated one at a time, as a file gives them.

On a small table a NumPy call costs more than the work. So one that is plainly right is accepted in
Python and kept as it is, and all those of one shape become one batch when the graph is run.
Anything else is left to the general statements, which say what is wrong.
"""

import math
from collections.abc import Iterator

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import logs

SMALL = 1024  # beyond this, NumPy checks a table sooner
WEIGHTS, LOGS, PROBS = "weights", "logs", "probs"  # what a table holds


def plainly_right(table: Array, form: str) -> bool:
    if table.size > SMALL:
        return False
    entries = table.ravel().tolist()
    if not sum(entries) < math.inf:  # a NaN shows here too
        return False
    if form == LOGS:
        return True
    if form == PROBS:
        for row in table.reshape(-1, table.shape[-1]).tolist():
            if abs(sum(row) - 1) > checks.TABLE_TOLERANCE:
                return False
    return min(entries) >= 0


class Singles:
    def __init__(self) -> None:
        # By shape and form: the variables, end to end, and the tables.
        self._alike: dict[tuple[tuple[int, ...], str], tuple[list[int], list[Array]]] = {}

    def add(self, variables: list[int], table: Array, form: str) -> None:
        scopes, tables = self._alike.setdefault((table.shape, form), ([], []))
        scopes += variables
        tables.append(table)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Variables (arity, F) and their tables (F, values…), in logs."""
        for (shape, form), (scopes, tables) in self._alike.items():
            stack = np.array(tables, np.float64)
            if form == PROBS:
                stack = checks.rescaled(stack, stack.sum(axis=-1, keepdims=True))
            variables = np.array(scopes, np.int64).reshape(-1, len(shape)).T.copy()
            yield variables, stack if form == LOGS else logs(stack)
