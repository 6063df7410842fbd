"""`MarginalTask`: a factored model as look-ahead on marginals takes it."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.filtering import clusters
from dfg.filtering.factored import Item
from dfg.model import FactoredModel
from dfg.planning.marginal.layout import Context, Division
from dfg.planning.marginal.problem import diagrams_of, with_clock
from dfg.planning.marginal.translation import Translation

# Past this horizon the steps left are not worth learning one by one, and a discount stands in.
LONGEST_CLOCK = 40
FADED = 1e-3  # the weight at which an episode is cut short
LONG_RUN, CROSSINGS, LONGEST_EPISODE = 100, 5, 10_000  # steps, as for a flat model
HASTE = 0.02  # what a whole horizon is discounted by, so that the agent does not dawdle
# News that is smaller than the discount's toll on two steps, and than this, is not worth a step.
QUIET = 0.02


class Point(NamedTuple):
    """A belief as the kernels take it."""

    context: int
    marginals: Array


class MarginalTask:
    """Attributes:
    horizon, discount: what an episode is scored by.
    n_steps: the most that count.
    process: its own discount is the one to plan with.
    floor: a value that some policy reaches from everywhere.
    is_exact: whether marginals that start independent stay so.
    """

    def __init__(
        self,
        model: FactoredModel,
        horizon: int | None,
        start: Item | list[Context],
        in_context: list[int] | None = None,
    ) -> None:
        """`start` is a belief, or contexts of the variables `in_context`."""
        self.model, self.horizon = model, horizon
        problem = diagrams_of(model, horizon or 1 / max(1 - model.discount, 1 / LONG_RUN))
        self._clock = horizon if horizon and horizon <= LONGEST_CLOCK else 0  # its size
        if self._clock:
            problem = with_clock(problem, self._clock)
        self.layout = (
            Division.of(problem) if in_context is None else Division(problem.sizes, in_context)
        )
        self._first = np.cumsum([0, *problem.sizes])
        is_factor = np.isin(np.arange(len(problem.sizes)), self.layout.factors)
        self._cells = np.flatnonzero(is_factor.repeat(problem.sizes))
        n_contexts = math.prod(problem.sizes[v] for v in self.layout.in_context)
        limits.MARGINAL_VALUES.check(n_contexts * len(self._cells))
        if isinstance(start, Item):
            start = [context for context, _ in self._likely(self._marginals(start, horizon))]
        translation = Translation(problem, self.layout, start)
        self.contexts, self.is_exact = translation.contexts, translation.is_exact
        self._listed = [*self.contexts]

        planned = self._planned_discount(translation.depth)
        self.process, self.quiet = translation.process(planned), min(QUIET, 2 * (1 - planned))
        self.discount = model.discount if horizon or model.compiled.can_end else planned
        fading = math.log(FADED) / math.log(self.discount) if self.discount < 1 else math.inf
        self.n_steps = math.ceil(min(horizon or LONGEST_EPISODE, max(fading, 1)))
        least = min(translation.floor, 0) if problem.endings else translation.floor
        self.floor = least * min(1 / (1 - planned), self._clock or math.inf)

    def _planned_discount(self, depth: int) -> float:
        discount = self.model.discount
        if self.horizon:
            return min(discount, 1 - (HASTE if self._clock else 1) / self.horizon)
        return discount if discount < 1 else 1 - 1 / max(LONG_RUN, CROSSINGS * depth)

    def points(self, item: Item, steps_left: int | None) -> list[tuple[float, Point]]:
        """With their chances: several if a variable of the context was not seen, and none that was
        not solved for."""
        marginals = self._marginals(item, steps_left)
        own = marginals[self._cells]
        return [
            (chance, Point(self.contexts[context], own))
            for context, chance in self._likely(marginals)
            if context in self.contexts
        ]

    def factor_marginals(self, item: Item) -> Array:
        return self._marginals(item, None)[self._cells]

    def moved(self, item: Item, context: int) -> Item:
        """A belief that is sure of its context, with another."""
        known = np.r_[item.clusters.known, 0]
        known[self.layout.in_context] = self._listed[context]
        return item._replace(clusters=item.clusters._replace(known=known[:-1]))

    def is_open(self, points: Iterable[Point]) -> Array:
        """Flags for the actions that none of their contexts forbids."""
        n_moves = np.diff(self.process.first_move).reshape(len(self.contexts), -1)
        return n_moves[[point.context for point in points], :-1].all(axis=0)

    def _marginals(self, item: Item, steps_left: int | None) -> Array:
        marginals = clusters.marginals(item.clusters, self.model.compiled.first_value)
        if not (size := self._clock):
            return marginals
        return np.r_[marginals, np.arange(size) == min(steps_left or size, size) - 1]

    def _likely(self, marginals: Array) -> Iterator[tuple[Context, float]]:
        parts = [marginals[self._first[v] : self._first[v + 1]] for v in self.layout.in_context]
        for context in itertools.product(*(own.nonzero()[0].tolist() for own in parts)):
            yield context, math.prod(own[value] for own, value in zip(parts, context, strict=True))
