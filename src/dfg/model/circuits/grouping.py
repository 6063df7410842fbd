"""`Grouping`: the variables in groups that nothing ties to each other."""

from collections.abc import Iterable, Sequence

import numpy as np

from dfg.core import Array, limits
from dfg.model.factored.compiled import Digits


class Grouping:
    """Attributes:
    first: (groups + 1,) where each one's table begins in a belief.
    home: each variable's group.
    """

    def __init__(self, sizes: Sequence[int], ties: Iterable[Iterable[int]]) -> None:
        with_it = [{v} for v in range(len(sizes))]
        for tied in ties:
            together = set[int]().union(*(with_it[v] for v in tied))
            for v in together:
                with_it[v] = together
        self.groups = [Digits(sorted(own), sizes) for v, own in enumerate(with_it) if v == min(own)]
        limits.CIRCUIT_STATES.check(sum(group.size for group in self.groups))
        self.first = np.cumsum([0, *(group.size for group in self.groups)])
        self.home = {v: g for g, group in enumerate(self.groups) for v in group.members}
        self.size = int(self.first[-1])

    def of(self, slots: Sequence[int]) -> int:
        """The group of a function that reads these. One that reads none goes with the first."""
        return self.home[slots[0] % len(self.home)] if len(slots) else 0

    def listed(self, g: int) -> tuple[Array, dict[int, Array]]:
        """A group's places in a belief, and each variable's value at them."""
        group, cells = self.groups[g], np.arange(self.groups[g].size)
        return self.first[g] + cells, dict(zip(group.members, group.values(cells), strict=True))

    def place(self, g: int, columns: dict[int, Array]) -> Array:
        group = self.groups[g]
        return self.first[g] + sum(
            columns[v] * s for v, s in zip(group.members, group.strides, strict=True)
        )
