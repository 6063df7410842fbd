"""A `Pomdp` as a factored model with one variable."""

import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from dfg.io.pomdpx.declarations import with_blank
from dfg.model import FactoredModel, Pomdp, Variable
from dfg.model.factored.diagram import Diagram, DiagramBuilder


def factored(pomdp: Pomdp) -> FactoredModel:
    n_states = len(pomdp.states)

    def by_state(builder: DiagramBuilder, leaves: Sequence[int], *more_roots: int) -> Diagram:
        firsts = range(0, len(leaves), n_states)
        roots = [builder.branch(0, leaves[first : first + n_states]) for first in firsts]
        return builder.finished([*roots, *more_roots])

    def rows(matrix: Any, *blank: int) -> Diagram:
        builder = DiagramBuilder()
        cells = [*zip(matrix.indices.data, matrix.data.data, strict=True)]
        leaves = [builder.leaf(cells[first:end]) for first, end in pairwise(matrix.indptr)]
        return by_state(builder, leaves, *map(builder.certain, blank))

    builder = DiagramBuilder()
    start = builder.finished([builder.leaf((x, p) for x, p in enumerate(pomdp.start.data) if p)])
    step, rest = rows(pomdp.transition), dict[str, Any]()
    if not pomdp.fully_observed:
        outcomes = with_blank(pomdp.outcomes.given or range(len(pomdp.outcomes)))
        rest["sensors"] = {"observation": rows(pomdp.observation, outcomes.index(None))}
        rest["outcomes"] = {"observation": outcomes}
    builder = DiagramBuilder()
    rest["rewards"] = [by_state(builder, [*map(builder.number, pomdp.reward.ravel().tolist())])]
    if pomdp.allowed is not None:
        builder = DiagramBuilder()
        rest["allowed"] = by_state(builder, [builder.certain(int(x)) for x in pomdp.allowed.flat])
    state = Variable(
        pomdp.states.given or n_states, start=start, step=step, seen=pomdp.fully_observed
    )
    return FactoredModel(
        variables={"state": state},
        actions=pomdp.actions.given or range(len(pomdp.actions)),
        discount=pomdp.discount or sys.float_info.min,
        **rest,
    )
