"""Which variables make the context, and the model's diagrams as they are in one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.planning.marginal.problem import Diagrams
from dfg.protocol.factored import LEAF

# A value function is learnt for each context, and an action has a move to each that it may lead to.
# So variables are left out once there are so many. Flags tend to matter one by one, as factors do.
MOST_CONTEXTS, MOST_WITH_FLAGS, MOST_MOVES, MOST_IN_ALL = 2048, 64, 16, 1_000_000
BEFORE, AFTER = 1, 2

Context = tuple[int, ...]


class Division(NamedTuple):
    sizes: Sequence[int]
    in_context: list[int]

    @classmethod
    def of(cls, problem: Diagrams) -> "Division":
        """The larger variables come first, and the clock last."""
        sizes, chosen, n_contexts, n_moves = problem.sizes, list[int](), 1, 1
        seen = np.flatnonzero(problem.seen).tolist()
        for v in sorted(seen, key=lambda v: (v == problem.clock, -sizes[v])):
            step, grown = problem.steps[v], n_contexts * sizes[v]
            fan = int(np.diff(step.start)[step.slot == LEAF].max())
            if sizes[v] <= 2:
                fits = grown <= MOST_WITH_FLAGS and n_moves * fan <= 2
            else:
                fits = not chosen or (grown <= MOST_CONTEXTS and n_moves * fan <= MOST_MOVES)
            if fits and grown * problem.n_actions * n_moves * fan <= MOST_IN_ALL:
                chosen.append(v)
                n_contexts, n_moves = grown, n_moves * fan
        return cls(sizes, sorted(chosen))

    @property
    def factors(self) -> list[int]:
        return [v for v in range(len(self.sizes)) if v not in self.in_context]

    def slots(self) -> tuple[dict[int, int], dict[int, tuple[int, int]]]:
        """From the model's slots: to a factor's, and to a moment and a place in the context."""
        n, m = len(self.sizes), len(self.factors)
        moments = (0, BEFORE), (1, AFTER)
        return (
            {t * n + v: t * m + i for t, _ in moments for i, v in enumerate(self.factors)},
            {t * n + v: (when, i) for t, when in moments for i, v in enumerate(self.in_context)},
        )


class Restriction:
    """Copies one diagram's functions to a builder, with the context's values put in."""

    def __init__(
        self,
        diagram: Diagram,
        builder: DiagramBuilder,
        factor_slots: Mapping[int, int],
        context_slots: Mapping[int, tuple[int, int]],
    ) -> None:
        self._builder, self._factors, self._context = builder, factor_slots, context_slots
        self._slot, self._start, self._target, self._weight, self.roots = (
            part.tolist() for part in diagram
        )
        self.reads_next = bool(
            (diagram.slot >= (len(factor_slots) + len(context_slots)) // 2).any()
        )
        self._made: dict[tuple[int, Context | None, Context | None], int] = {}
        self._needs: list[int] = []  # for each node, the moments whose context it may read
        for node, slot in enumerate(self._slot):
            needs = context_slots.get(slot, (0,))[0]
            for child in set(self._children(node)) if slot != LEAF else ():
                needs |= self._needs[child]
            self._needs.append(needs)

    def _children(self, node: int) -> list[int]:
        return self._target[self._start[node] : self._start[node + 1]]

    def _key(
        self, node: int, before: Context, after: Context
    ) -> tuple[int, Context | None, Context | None]:
        while read := self._context.get(self._slot[node]):
            value = (before if read[0] == BEFORE else after)[read[1]]
            node = self._target[self._start[node] + value]
        needs = self._needs[node]
        return node, before if needs & BEFORE else None, after if needs & AFTER else None

    def node(self, action: int, before: Context, after: Context = ()) -> int:
        made, wanted = self._made, self._key(self.roots[action % len(self.roots)], before, after)
        waiting = [] if wanted in made else [wanted]
        while waiting:
            node = waiting[-1][0]
            if (slot := self._slot[node]) == LEAF:
                weights = self._weight[self._start[node] : self._start[node + 1]]
                entries = zip(self._children(node), weights, strict=True)
                made[waiting.pop()] = self._builder.leaf(entries)
                continue
            children = [self._key(child, before, after) for child in self._children(node)]
            if missing := [key for key in dict.fromkeys(children) if key not in made]:
                waiting += missing
            else:
                branch = self._builder.branch(self._factors[slot], [made[key] for key in children])
                made[waiting.pop()] = branch
        return made[wanted]
