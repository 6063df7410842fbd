"""Trying a planner out in simulated episodes."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.filtering import Belief
from dfg.model.objective import Objective
from dfg.planning.planner import Planner


def audition(
    planner: Planner,
    objective: Objective,
    worlds: Any,
    start: Belief,
    observes_first: bool,
    n_steps: int,
) -> tuple[Array, Array]:
    """The reward and the steps of each episode of a simulation that began as `start` says."""
    n, thetas = len(worlds.states), worlds.thetas
    playing, steps, rewards = (
        np.arange(n),
        np.zeros(n, int),
        objective.at_start(worlds.states, thetas),
    )
    belief, actions = start.select(0 * playing), None
    for step in range(n_steps):
        going = ~objective.rules.ends(worlds.states[playing], thetas[playing])
        if not going.any():
            break
        shown = worlds.observe(playing) if step or observes_first else None
        belief = belief.advanced(actions, shown)[0].select(going).surviving()
        actions = planner.choose(belief, objective.horizon and objective.horizon - step).action
        playing, belief, actions = (
            playing[going][actions >= 0],
            belief.select(actions >= 0),
            actions[actions >= 0],
        )
        if not len(playing):
            break
        here = worlds.states[playing]
        worlds.act(playing, actions)
        paid = objective.for_move(here, actions, worlds.states[playing], thetas[playing])
        rewards[playing] += objective.discount**step * paid
        steps[playing] += 1
    return rewards + objective.after_ending(worlds.states, thetas, steps), steps
