"""The one loop of every agent: observe, then decide. `Agent` runs it on a batch of one."""

from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.filtering import Belief
from dfg.filtering.evidence import Soft
from dfg.planning import Choice, Planner
from dfg.planning.efe import EfePlanner


class Course(NamedTuple):
    """Where a batch of episodes stands. Each step gives a new one."""

    planner: Planner
    belief: Belief
    steps_left: int | None
    heeds_survival: bool = True  # whether being asked to act shows that the episode goes on
    is_planned: bool = False  # whether the planner has started from here, or from what led here
    chosen: Array | None = None  # the actions whose effect the belief does not yet show
    is_fresh: bool = True  # whether nothing has happened yet
    opening: Belief | None = None  # the first belief, while only one observation has followed it

    def observed(
        self, observations: Array | None, taken: Array | None = None, soft: Soft = None
    ) -> tuple["Course", Array]:
        """After the actions, as chosen or as taken, and what they showed; and its log evidence."""
        # An action that was not chosen here also shows that the episode went on.
        before = self._going_on() if taken is not None and self.chosen is None else self.belief
        actions = self.chosen if taken is None else taken
        belief, log_evidence = before.advanced(actions, observations, soft)
        followed = taken is None or (
            self.chosen is not None and taken.tolist() == self.chosen.tolist()
        )
        opens = self.is_fresh and taken is None and observations is not None
        course = Course(
            self.planner,
            belief,
            self.steps_left,
            self.heeds_survival,
            is_planned=self.is_planned and followed,
            is_fresh=False,
            opening=self.belief if opens else None,
        )
        return course, log_evidence

    def decided(self) -> tuple["Course", Choice]:
        belief, planner, steps_left = self._going_on(), self.planner, self.steps_left
        if not self.is_planned:
            # Started from the first belief, a planner serves every episode, whatever it shows.
            start = belief if self.opening is None else self.opening
            planner = planner.starting_from(start, steps_left, self.opening is not None, None)
        choice = _checked(planner, planner.choose(belief, steps_left), belief)
        steps_left = None if steps_left is None else steps_left - 1
        stands = {"is_planned": True, "chosen": choice.action, "is_fresh": False}
        return Course(planner, belief, steps_left, self.heeds_survival, **stands), choice

    def select(self, items: Array) -> "Course":
        chosen = None if self.chosen is None else self.chosen[items]
        return self._replace(belief=self.belief.select(items), chosen=chosen)

    def _going_on(self) -> Belief:
        return self.belief.surviving() if self.heeds_survival else self.belief


def _checked(planner: Planner, choice: Choice, belief: Belief) -> Choice:
    """A planner may be anyone's, and the kernels check no index."""
    if type(planner) is EfePlanner:  # whose whole step takes only a few times as long as this
        return choice
    (action, probs), shape = map(np.asarray, choice), (len(belief), belief.model.n_actions)
    fits = (action.shape, probs.shape, action.dtype.kind) == (shape[:1], shape, "i")
    if not (fits and min(listed := action.tolist()) >= -1 and max(listed) < shape[1]):
        raise InvalidInputError(
            f"{type(planner).__name__} must choose {shape[0]} integers from -1 to {shape[1] - 1}, "
            f"with probabilities of shape {shape}; got {choice!r}."
        )
    return Choice(action.astype(np.int64, copy=False), probs)
