"""The three ways to state the moves, each read into one list of edges."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model.compact import SparseTransition

LARGEST_INDEX = 2**31 - 1


class Transitions(NamedTuple):
    n_states: int
    n_actions: int
    row: Array  # (E,) u · S + x, ascending
    target: Array  # (E,)
    weights: Array  # (E, H|1)
    n_hypotheses: int


def read_transitions(transition: Any, next_state: Any) -> Transitions:
    if (transition is None) == (next_state is None):
        raise InvalidInputError("Give exactly one of transition and next_state.")
    if next_state is not None:
        return from_next_state(next_state)
    if isinstance(transition, SparseTransition):
        return from_sparse(transition)
    return from_table(transition)


def from_table(transition: Any) -> Transitions:
    array = checks.numbers("transition", transition)
    axes = "x_new, x_old, θ, u"
    if array.ndim == 4 and array.shape[0] != array.shape[1]:
        raise InvalidInputError(
            f"transition has shape {array.shape}, but its first two axes both count states. "
            f"Transpose it to ({axes})."
        )
    table = checks.distributions("transition", array, 0, axes).transpose(3, 1, 0, 2)
    n_actions, n_states = table.shape[:2]
    action, source, target = np.nonzero(table.any(axis=3))
    row = action * n_states + source
    return Transitions(
        n_states, n_actions, row, target, table[action, source, target], table.shape[3]
    )


def from_next_state(next_state: Any, name: str = "next_state") -> Transitions:
    array = checks.numbers(name, next_state)
    checks.check_rank(name, array, "x_old, u, θ")
    n_states, n_actions, n_hypotheses = array.shape
    if (array == array[:, :, :1]).all():
        array = array[:, :, :1]
    targets = checks.indices(name, array, n_states, "with axes (x_old, u, θ), a next state")
    keys = np.arange(n_actions * n_states).reshape(n_actions, n_states, 1) * n_states
    keys, edge = np.unique(keys + targets.transpose(1, 0, 2), return_inverse=True)
    weights = np.zeros((len(keys), array.shape[2]), bool)
    weights[edge.reshape(-1, array.shape[2]), np.arange(array.shape[2])] = True
    return Transitions(
        n_states, n_actions, keys // n_states, keys % n_states, weights, n_hypotheses
    )


def from_sparse(sparse: SparseTransition) -> Transitions:
    given = checks.numbers("transition.probability", sparse.probability)
    given = given[:, None] if given.ndim == 1 else given
    checks.check_rank("transition.probability", given, "edge, θ")
    checks.check_weights("transition.probability", given)
    source = checks.indices("transition.source", sparse.source, LARGEST_INDEX, "a state")
    action = checks.indices("transition.action", sparse.action, LARGEST_INDEX, "an action")
    shapes = [source.shape, action.shape, np.shape(sparse.target), given.shape[:1]]
    if len(set(shapes)) > 1:
        raise InvalidInputError(
            "transition's source, action, target and probability must be lists of one "
            f"length; got shapes {shapes}."
        )
    n_states, n_actions = int(source.max()) + 1, int(action.max()) + 1
    if n_states * n_actions > len(source):
        raise InvalidInputError(
            f"transition has {len(source):,} entries, but each of its {n_states:,} states "
            f"needs one for each of its {n_actions:,} actions. An absorbing state leads "
            "to itself."
        )
    what = "a state that is also listed in transition.source"
    target = checks.indices("transition.target", sparse.target, n_states, what)
    row = action * n_states + source
    sums = np.zeros((n_actions * n_states, given.shape[1]))
    np.add.at(sums, row, given)
    wrong = np.abs(sums - 1) > checks.sum_tolerance(given)
    if wrong.any():
        bad_row, theta = checks.first_entry("", wrong)[1]
        fix = "Add the missing entries, or divide by the sum."
        if sums[bad_row, theta] == 0:
            fix = "Every action leads somewhere; an absorbing state leads to itself."
        raise InvalidInputError(
            f"transition from state {bad_row % n_states} under action {bad_row // n_states} "
            f"and θ = {theta} sums to {sums[bad_row, theta]:.6g}, but must sum to 1. {fix}"
        )
    live = given.any(axis=1)
    keys, edge = np.unique((row * n_states + target)[live], return_inverse=True)
    weights = np.zeros((len(keys), given.shape[1]))
    np.add.at(weights, edge, given[live])
    row = keys // n_states
    weights = checks.rescaled(weights, sums[row])
    return Transitions(n_states, n_actions, row, keys % n_states, weights, given.shape[1])
