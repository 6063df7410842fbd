"""Running a scheme as plain Python."""

from typing import Any

import numpy as np

from dfg import reference
from dfg.protocol.control import Cost, Record, Scheme


def run(scheme: Scheme[Record], *arguments: Any, cost: Cost | None = None) -> Record:
    """The scheme's result."""
    return scheme(reference, *arguments)


def map(scheme: Scheme[Any], task: Any, items: Any, *rest: Any, cost: Cost) -> Any:
    """Run `scheme(task, item, *rest)` on each item, and stack the fields of the results.

    Each field of `items` has a leading axis, of length 1 if all items share it.
    """
    results = [
        run(scheme, task, items._make(field[i % len(field)] for field in items), *rest)
        for i in range(max(len(field) for field in items))
    ]
    return results[0]._make(np.array(field) for field in zip(*results, strict=True))
