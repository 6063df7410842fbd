"""Any planner, on the mean of the tables that an agent has learnt so far."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfg import reference
from dfg.core import Array
from dfg.filtering.factored import FactoredBelief
from dfg.filtering.grouped import GroupedBelief
from dfg.model import FactoredModel
from dfg.planning.lookahead.lookup import Lookup
from dfg.planning.planner import Forwarding, Planner

STALE = 0.02  # a search takes seconds, so it is made again only once a probability moves this far


class Latest(NamedTuple):
    means: Array
    steps_left: int | None
    model: FactoredModel
    planner: Planner


class Relearning(Forwarding):
    """`make` gives the planner for a model. The last one is kept, which changes no result but that
    of a search."""

    def __init__(self, make: Callable[[FactoredModel], Planner], first: Planner) -> None:
        self._make, self._first, self.recedes = make, first, first.recedes
        self._latest: Latest | None = None

    @property
    def _planner(self) -> Planner:
        return self._latest.planner if self._latest else self._first

    @property
    def solution(self) -> Any:
        return self._planner.solution

    def _asked(
        self, belief: GroupedBelief, steps_left: int | None
    ) -> tuple[Planner, FactoredBelief]:
        means, latest = (
            reference.table_terms(belief.counts, belief.circuits.sieve.rows),
            self._latest,
        )
        is_searched = self.solution is not None and self.solution.method != Lookup.method
        if (
            latest is None
            or (steps_left or 0) > (latest.steps_left or 0)
            or np.abs(means - latest.means).max() > STALE * is_searched
        ):
            model = belief.learnt_model()
            latest = Latest(means, steps_left, model, self._make(model))
        own = belief.on(latest.model)
        self._latest = latest._replace(
            planner=latest.planner.starting_from(own, steps_left, False, None)
        )
        return self._latest.planner, own

    def facts(self) -> dict[str, Any]:
        return self._planner.facts()
