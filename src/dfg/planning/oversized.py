"""Playing a flat model that has too many pairs (x, θ) to list."""

from contextlib import suppress
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.errors import DfgError, InvalidInputError
from dfg.filtering.flat import FlatBelief
from dfg.model import Model
from dfg.model.objective import Objective
from dfg.model.simulator import Simulation
from dfg.planning.audition import audition
from dfg.planning.lookahead.averaged import AveragedPlanner
from dfg.planning.messages.planner import MessagePlanner
from dfg.planning.messages.settings import by_messages
from dfg.planning.planner import Choice, Planner

FEWEST_AUDITIONS, MOST_AUDITIONS, LONGEST_AUDITION = 2, 8, 200  # episodes, and their steps
AUDITION_WORK = 2e9  # visits to an edge, which sets the number of episodes


class _Backed(Planner):
    """Message passing, with another planner for the beliefs in which it has no action."""

    def __init__(self, messages: MessagePlanner, backing: Planner) -> None:
        self._messages, self._backing = messages, backing

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        action, probs = self._messages.choose(belief, steps_left)
        if (stuck := action < 0).any():
            action[stuck], probs[stuck] = self._backing.choose(belief.select(stuck), steps_left)
        return Choice(action, probs)

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        scores = self._messages.scores(belief, steps_left)
        if (stuck := scores.max(axis=1) == -np.inf).any():
            scores[stuck] = self._backing.scores(belief.select(stuck), steps_left)
        return scores

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        is_stuck = self._messages.choose(belief, steps_left).action[0] < 0
        return (self._backing if is_stuck else self._messages).explain(
            belief, steps_left, is_sampled
        )

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return self._backing.why_stuck(belief, steps_left)

    def facts(self) -> dict[str, Any]:
        return self._messages.facts()


def best_that_fits(
    model: Model, goals: dict[str, Any], belief: FlatBelief, steps_left: int | None
) -> Planner:
    """Averaging over θ follows the objective but seeks no information. Message passing seeks it
    but follows only a goal. If both can run, a few simulated episodes choose between them."""
    override = model.read_goal(*goals.values())
    averaged, messages = AveragedPlanner(model, override, steps_left), None
    method = by_messages(override or model.goal)
    with suppress(InvalidInputError):  # it has no goal or no horizon, or does not fit either
        messages = MessagePlanner(model, method=method, max_steps=steps_left, **goals)
    if messages is None or model.n_hypotheses == 1:
        return averaged
    planners = averaged, _Backed(messages, averaged)
    return max(planners, key=lambda planner: _audition(planner, averaged.objective, belief))


def _audition(planner: Planner, objective: Objective, start: FlatBelief) -> float:
    """The reward of some episodes, which have the same luck for every planner."""
    model, weights = start.model, np.exp(start.log_joint[0], dtype=np.float64).ravel()
    longest = min(objective.horizon or LONGEST_AUDITION, LONGEST_AUDITION)
    affordable = AUDITION_WORK // (model.dynamics.n_edges * longest**2)
    n = int(np.clip(affordable, FEWEST_AUDITIONS, MOST_AUDITIONS))
    generators = [np.random.default_rng([1, i]) for i in range(n)]
    drawn = [rng.choice(len(weights), p=weights / weights.sum()) for rng in generators]
    position, thetas = np.divmod(drawn, model.n_hypotheses)
    world = Simulation(model, generators, (start.states[position].astype(np.int64), thetas))
    return float(audition(planner, objective, world, start, True, longest)[0].sum())
