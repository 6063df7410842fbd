"""`MarginalTask`: a factored model as look-ahead on marginals takes it."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.filtering import clusters
from dfg.filtering.factored import Item
from dfg.model import FactoredModel
from dfg.planning.marginal.layout import Context, Layout
from dfg.planning.marginal.problem import diagrams_of, with_clock
from dfg.planning.marginal.process import Translation

# Past this horizon the steps left are not worth learning one by one, and a discount stands in.
LONGEST_CLOCK = 40
FADED = 1e-3  # the weight at which an episode without a horizon is cut short
LONG_RUN, CROSSINGS, LONGEST_EPISODE = 100, 5, 10_000  # steps, as for a flat model
HASTE = 0.02  # what a whole horizon is discounted by, so that the agent does not dawdle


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
        start: Array | list[Context],
        in_context: list[int] | None = None,
    ) -> None:
        """`start` is all the variables' marginals, or contexts of the variables `in_context`."""
        self.model, self.horizon, compiled = model, horizon, model.compiled
        problem = diagrams_of(model, horizon or 1 / max(1 - model.discount, 1 / LONG_RUN))
        if horizon and horizon <= LONGEST_CLOCK:
            problem = with_clock(problem, horizon)
        self._has_clock = problem.clock is not None
        self.layout = (
            Layout.of(problem) if in_context is None else Layout(problem.sizes, in_context)
        )
        self._first = np.cumsum([0, *problem.sizes])
        self._cells = np.flatnonzero(
            np.isin(np.arange(len(problem.sizes)), self.layout.factors).repeat(problem.sizes)
        )
        if isinstance(start, np.ndarray):
            start = [context for context, _ in self._likely(self._timed(start, horizon))]
        translation = Translation(problem, self.layout, start)
        self.contexts, self.is_exact = translation.contexts, translation.is_exact
        planned = _planned_discount(model.discount, horizon, self._has_clock, translation.depth)
        self.process = translation.process(planned)
        is_endless = not (horizon or compiled.can_end)
        self.discount = planned if is_endless else model.discount
        fading = math.log(FADED) / math.log(self.discount) if self.discount < 1 else math.inf
        self.n_steps = math.ceil(min(horizon or LONGEST_EPISODE, max(fading, 1)))
        lasting = min(1 / (1 - planned), horizon if self._has_clock and horizon else math.inf)
        self.floor = (min(translation.floor, 0) if problem.endings else translation.floor) * lasting

    def marginals_of(self, item: Item) -> Array:
        return clusters.marginals(item.clusters, self.model.compiled.first_value)

    def points(self, marginals: Array, steps_left: int | None) -> list[tuple[float, Point]]:
        """With their chances: several if a variable of the context was not seen, and none that was
        not solved for."""
        timed = self._timed(marginals, steps_left)
        own = timed[self._cells]
        return [
            (chance, Point(self.contexts[context], own))
            for context, chance in self._likely(timed)
            if context in self.contexts
        ]

    def is_open(self, points: Iterable[Point]) -> Array:
        """Flags for the actions that none of their contexts forbids."""
        n_moves = np.diff(self.process.first_move).reshape(len(self.contexts), -1)
        return n_moves[[point.context for point in points], :-1].all(axis=0)

    def _timed(self, marginals: Array, steps_left: int | None) -> Array:
        if not (self._has_clock and self.horizon):
            return marginals
        return np.r_[
            marginals, np.arange(self.horizon) == min(steps_left or self.horizon, self.horizon) - 1
        ]

    def _likely(self, marginals: Array) -> Iterator[tuple[Context, float]]:
        parts = [marginals[self._first[v] : self._first[v + 1]] for v in self.layout.in_context]
        supports: Iterable[list[int]] = (own.nonzero()[0].tolist() for own in parts)
        for context in itertools.product(*supports):
            yield context, math.prod(own[value] for own, value in zip(parts, context, strict=True))


def _planned_discount(discount: float, horizon: int | None, has_clock: bool, depth: int) -> float:
    if horizon:
        return min(discount, 1 - (HASTE if has_clock else 1) / horizon)
    return discount if discount < 1 else 1 - 1 / max(LONG_RUN, CROSSINGS * depth)
