"""`MarginalPolicy`: a value function, and the actions that it chooses."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.threads import in_chunks
from dfg.errors import DfgError
from dfg.planning.marginal.learners import Kind, Walker
from dfg.planning.marginal.task import MarginalTask
from dfg.planning.messages.unlisted import no_open_action
from dfg.planning.planner import Choice, Planner
from dfg.protocol.marginal import NONE
from dfg.schemes.marginal.values import Values

MOST_CONTEXTS = 8  # that are weighed, if a seen variable was left out of an observation
TOGETHER = 16  # beliefs that are worth a thread


class MarginalPolicy(Planner):
    """Chooses by one step of look-ahead from the marginals of a belief."""

    recedes = False

    def __init__(self, task: MarginalTask, kind: Kind, values: Values) -> None:
        self.task, self.kind, self.values = task, kind, values
        self._idle: list[Walker] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return MarginalPolicy, (self.task, self.kind, self.values)

    def serves(self, marginals: Array, steps_left: int | None) -> bool:
        """Whether it has all of a belief's contexts."""
        return sum(chance for chance, _ in self.task.points(marginals, steps_left)) > 1 - 1e-6

    def decide(self, marginals: Array, steps_left: int | None) -> tuple[int, Array]:
        """The action, or NONE if none is open; and the value of each."""
        points = sorted(self.task.points(marginals, steps_left), key=lambda pair: -pair[0])
        try:
            walker = self._idle.pop()
        except IndexError:
            walker = Walker(self.task, 1)
        made = [walker.decide(self.values, point) for _, point in points[:MOST_CONTEXTS]]
        self._idle.append(walker)
        if len(points) == 1:
            return made[0]
        values = np.full(self.task.model.n_actions, -np.inf)
        if points:
            chances = [chance for chance, _ in points[:MOST_CONTEXTS]]
            values = np.average([own for _, own in made], 0, chances)
            values[~self.task.is_open(point for _, point in points)] = -np.inf
        return int(values.argmax()) if values.max() > -np.inf else NONE, values

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()

        def actions_of(first: int, last: int) -> list[int]:
            marginals = map(self.task.marginals_of, belief.items[first:last])
            return [self.decide(own, steps_left)[0] for own in marginals]

        actions = np.concatenate(in_chunks(actions_of, len(belief), TOGETHER))[position]
        return Choice(actions, 1.0 * (actions[:, None] == np.arange(belief.model.n_actions)))

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return no_open_action()
