"""Calls that need no answer: after an ending, of a forbidden action, or on an impossible move.

A function is tried on every value, so it may well fail on those. That is no fault of the model's.
"""

from collections.abc import Callable
from functools import partial

from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.parts import Part, diagram_of
from dfg.model.factored.scope import Scope
from dfg.protocol.factored import LEAF

Read = dict[int, int]  # the position of the value in each slot
Need = tuple[Diagram, int, int]  # a diagram, a node, and an outcome that it must be able to give


class Excuses:
    """Each method gives the node that stands in for such a call, and None for any other."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.endings: list[Part] = []
        self.allowed: Part | None = None
        self.steps: list[Part] = []

    @staticmethod
    def none(builder: DiagramBuilder, read: Read, action: int) -> None:
        return None

    def permit(self, builder: DiagramBuilder, read: Read, action: int) -> int | None:
        return None if self._can_happen(read, action) else builder.certain(1)

    def free(self, builder: DiagramBuilder, read: Read, action: int) -> int | None:
        return None if self._can_happen(read, action) else builder.number(0.0)

    def stay(self, v: int) -> Callable[[DiagramBuilder, Read, int], int | None]:
        return partial(self._stay, v)

    def _stay(self, v: int, builder: DiagramBuilder, read: Read, action: int) -> int | None:
        if self._can_happen(read, action):
            return None
        if v in read:
            return builder.certain(read[v])
        return builder.identity(v, len(self._scope.values[v]))

    def _can_happen(self, read: Read, action: int) -> bool:
        n = len(self._scope.values)
        needs = [(ending, 0, 0) for ending in self.endings]
        needs += [] if self.allowed is None else [(self.allowed, action, 1)]
        needs += [(step, action, read[n + v]) for v, step in enumerate(self.steps) if n + v in read]
        diagrams = [(diagram_of(part), root, outcome) for part, root, outcome in needs]
        return self._can_meet([(d, d.roots[root], outcome) for d, root, outcome in diagrams], read)

    def _can_meet(self, needs: list[Need], read: Read) -> bool:
        """Whether the other variables have values at which every need is met."""
        waiting = [(needs, read)]
        while waiting:
            needs, read = waiting.pop()
            needs = [(d, d.reached(node, read), outcome) for d, node, outcome in needs]
            settled = [(d, node, y) for d, node, y in needs if d.slot[node] == LEAF]
            if all(y in d.target[d.entries(node)] for d, node, y in settled):
                if len(settled) == len(needs):
                    return True
                slot = max(int(d.slot[node]) for d, node, _ in needs)
                values = range(len(self._scope.values_at(slot)))
                waiting += [(needs, read | {slot: value}) for value in values]
        return False
