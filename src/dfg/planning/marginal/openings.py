"""The beliefs that episodes start from, once their first observation is in."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from dfg.core.arrays import distinct
from dfg.filtering.factored import FactoredBelief
from dfg.model.factored.simulator import FactoredObjective
from dfg.planning.marginal.task import MarginalTask, Point
from dfg.protocol.factored import UNKNOWN
from dfg.schemes.luck import MODULUS

REMEMBERED, DRAWN_AT_ONCE = 1000, 32
LEARNING, SELECTING, ESTIMATING = range(3)  # each purpose has luck of its own


class Openings:
    """Attributes:
    is_exact: whether the task's own episodes are those of the model.
    """

    def __init__(self, task: MarginalTask, start: FactoredBelief, observes_first: bool) -> None:
        self.task, self.start, self.observes_first = task, start, observes_first
        self.objective = FactoredObjective.played_in(task.model, task.horizon, task.discount)
        self._points: dict[bytes, Point] = {}
        (item,) = start.items
        is_unseen = ((item.clusters.known == UNKNOWN) & task.model.scope.seen).any()
        self.is_exact = task.is_exact and not item.is_tied() and (observes_first or not is_unseen)

    def endless(self, *seed: int) -> Iterator[tuple[Point | float, int]]:
        """Each with a seed for its episode."""
        rng = np.random.default_rng(seed)
        while True:
            seeds = rng.integers(1, MODULUS, DRAWN_AT_ONCE).tolist()
            yield from zip(self._draw(rng, DRAWN_AT_ONCE), seeds, strict=True)

    def _draw(self, rng: Generator, n: int) -> Iterator[Point | float]:
        """A number is the reward of an episode that has ended at its start."""
        worlds = self.start.worlds(rng, n)
        shown, position = distinct(worlds.observe(np.arange(n)))
        if not self.observes_first:  # but an episode needs to have its seen variables known
            shown[:, len(self.task.model.scope.seen) :] = UNKNOWN
        has_ended = self.objective.rules.ends(worlds.states, worlds.thetas).tolist()
        rewards = self.objective.at_start(worlds.states, worlds.thetas).tolist()
        return (
            reward if ended else self._after(shown[i])
            for reward, ended, i in zip(rewards, has_ended, position.tolist(), strict=True)
        )

    def _after(self, shown: np.ndarray) -> Point:
        if (point := self._points.get(key := shown.tobytes())) is None:
            (item,) = self.start.advanced(None, shown[None])[0].surviving().items
            ((_, point),) = self.task.points(item, self.task.horizon)
            if len(self._points) < REMEMBERED:
                self._points[key] = point
        return point
