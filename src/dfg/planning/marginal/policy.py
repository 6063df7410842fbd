"""`MarginalPolicy`: a value function, and the actions that it chooses."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.threads import in_chunks
from dfg.errors import DfgError
from dfg.filtering.factored import FactoredBelief, Item
from dfg.planning.explanation import owed
from dfg.planning.marginal.learners import NEVER, Kind, Walker
from dfg.planning.marginal.task import MarginalTask, Point
from dfg.planning.messages.unlisted import no_open_action
from dfg.planning.planner import Choice, Planner
from dfg.protocol.marginal import NONE
from dfg.schemes.marginal.values import ValueFunction

MOST_CONTEXTS = 8  # that are weighed, if a seen variable was left out of an observation
MOST_MUTED, TRIALS = 12, 4  # readings that are tried on the real belief, and how often each
TOGETHER = 16  # beliefs that are worth a thread


class MarginalPolicy(Planner):
    """Chooses by one step of look-ahead from the marginals of a belief."""

    recedes = False

    def __init__(self, task: MarginalTask, kind: Kind, values: ValueFunction) -> None:
        self.task, self.kind, self.values = task, kind, values
        self._idle: list[Walker] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return MarginalPolicy, (self.task, self.kind, self.values)

    def serves(self, item: Item, steps_left: int | None) -> bool:
        """Whether it has all of a belief's contexts."""
        return sum(chance for chance, _ in self.task.points(item, steps_left)) > 1 - 1e-6

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()

        def actions_of(first: int, last: int) -> list[int]:
            return [self.decide(item, steps_left)[0] for item in belief.items[first:last]]

        actions = np.concatenate(in_chunks(actions_of, len(belief), TOGETHER))[position]
        return Choice(actions, 1.0 * (actions[:, None] == np.arange(belief.model.n_actions)))

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        return np.array([self.decide(item, steps_left)[1] for item in belief.items])

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        (item,) = belief.items
        unseen = self._in_several(Walker(self.task, 1, NEVER), self.task.points(item, steps_left))[
            1
        ]
        return owed(self.decide(item, steps_left)[1], unseen)

    def decide(self, item: Item, steps_left: int | None) -> tuple[int, Array]:
        """The action, or NONE if none is open; and the value of each."""
        try:
            walker = self._idle.pop()
        except IndexError:
            walker = Walker(self.task, 1)
        points = self.task.points(item, steps_left)
        if len(points) == 1:
            made = self._in_one_context(walker, item, points[0][1])
        else:
            made = self._in_several(walker, points)
        self._idle.append(walker)
        return made

    def _in_one_context(self, walker: Walker, item: Item, point: Point) -> tuple[int, Array]:
        """Where variables are tied, the marginals can promise news from a reading for ever."""
        muted: list[int] = []
        while True:
            action, values, way_out = walker.decide(self.values, point, muted)
            is_sure = way_out == NONE or len(muted) == MOST_MUTED or not item.is_tied()
            if is_sure or self._news(item, way_out) > self.task.quiet:
                return action, values
            muted.append(way_out)

    def _news(self, item: Item, row: int) -> float:
        """How far an action in a context moves the marginals of the real belief."""
        task, (context, action) = self.task, divmod(row, self.task.model.n_actions + 1)
        belief, everyone = (
            FactoredBelief(task.model, (task.moved(item, context),)),
            np.arange(TRIALS),
        )
        worlds, actions = belief.worlds(np.random.default_rng(0), TRIALS), np.full(TRIALS, action)
        worlds.act(everyone, actions)
        after = belief.select(0 * everyone).advanced(actions, worlds.observe(everyone))[0]
        before = task.factor_marginals(item)
        return sum(abs(task.factor_marginals(own) - before).sum() for own in after.items) / (
            2 * TRIALS
        )

    def _in_several(self, walker: Walker, points: list[tuple[float, Point]]) -> tuple[int, Array]:
        values = np.full(self.task.model.n_actions, -np.inf)
        if likeliest := sorted(points, key=lambda pair: -pair[0])[:MOST_CONTEXTS]:
            each = [walker.decide(self.values, point, [])[1] for _, point in likeliest]
            values = np.average(each, 0, [chance for chance, _ in likeliest])
            values[~self.task.is_open(point for _, point in points)] = -np.inf
        return int(values.argmax()) if values.max() > -np.inf else NONE, values

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return no_open_action()
