"""Why a plan failed, in words. The kernels only report that it did."""

import math

import numpy as np

from dfg.core import Array
from dfg.errors import DfgError, UnreachableGoalError
from dfg.filtering.flat import FlatBelief
from dfg.model import Model
from dfg.model.goals import Goal, by_state


def _wanted(goal: Goal, theta_belief: Array) -> Array:
    """The states on which the goal has weight."""
    positive = np.asarray(by_state(goal).log_table[0]) > -np.inf
    positive = positive[theta_belief > 0] if len(positive) > 1 else positive
    return positive.all(axis=0) if goal.use.cautious else positive.any(axis=0)


def goal_distance(model: Model, goal: Goal, state_belief: Array, theta_belief: Array) -> float:
    """The fewest steps from a possible state to one that the goal has weight on."""
    from scipy.sparse import coo_array, csgraph

    dynamics = model.prepared().allowed_dynamics
    weights = dynamics.edges.log_weights
    possible = (weights[theta_belief > 0] if len(weights) > 1 else weights).max(axis=0) > -np.inf
    usable = possible[dynamics.edges.kind] & (model.action_prior > 0)[dynamics.action]
    ends = (dynamics.source[usable].astype(np.int32), dynamics.target[usable].astype(np.int32))
    graph = coo_array((np.ones(usable.sum()), ends), shape=(model.n_states, model.n_states))
    starts = np.flatnonzero(state_belief)
    steps = csgraph.dijkstra(graph.tocsr(), indices=starts, unweighted=True, min_only=True)
    return float(steps[_wanted(goal, theta_belief)].min(initial=math.inf))


def none_open(belief: FlatBelief) -> DfgError:
    """The error for a belief in which every action is forbidden somewhere."""
    restrictions = belief.model.prepared().restrictions
    assert restrictions is not None
    return restrictions.why_none_is_open(belief.states, belief.log_joint[0] > -np.inf)


def unreachable(
    model: Model, goal: Goal, horizon: int, state_belief: Array, theta_belief: Array
) -> DfgError:
    problem = f"The {goal.name} is unreachable within horizon={horizon}"
    if model.names.states.given:
        problem += f" from {model.names.states[int(np.argmax(state_belief))]}"
    if goal.use.every_step:
        return UnreachableGoalError(
            f"{problem}: it applies at every step, the first too, and every path meets a state "
            "of weight zero. To weigh only the last state, pass it as terminal_goal."
        )
    distance = goal_distance(model, goal, state_belief, theta_belief)
    if distance == math.inf:
        cause = "no allowed actions lead to it at all. Check the goal, action_prior and beliefs"
    elif distance > horizon:
        cause = f"it is {distance:.0f} steps away. Use a horizon of at least {distance:.0f}"
    else:
        cause = (
            "no path ends on it at exactly that step. Try another horizon, or let the agent "
            "stay on the goal"
        )
    return UnreachableGoalError(f"{problem}: {cause}.")
