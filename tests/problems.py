"""Small problems for the tests, and answers worked out without dfg."""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

import dfg

ROOT = Path(__file__).parent.parent
DATA, SHARED = ROOT / "tests/data", ROOT.parent / "shared/data/public"
CASES = json.loads((DATA / "planners.json").read_bytes())["cases"]
THETA_PRIOR = ("region-extended", "precise-info-seeking", "aif-mp")
seeds = st.integers(0, 2**32 - 1)


class Problem(NamedTuple):
    state_belief: np.ndarray
    theta_belief: np.ndarray
    transition: np.ndarray
    observation: np.ndarray
    goal: np.ndarray
    action_prior: np.ndarray

    @classmethod
    def from_case(cls, case):
        return cls(*(np.array(case[name]) for name in cls._fields))

    def model(self, **changes):
        return dfg.Model(**{name: getattr(self, name) for name in self._fields[2:]} | changes)

    def plan(self, model=None, **options):
        return dfg.plan(model or self.model(), self.state_belief, self.theta_belief, **options)


def distribution(rng, shape, axis=0, zeros=0.3):
    """A random table that sums to 1 along an axis, with some exact zeros."""
    weights = rng.uniform(0.05, 1, shape)
    kept = (rng.random(shape) >= zeros) | (weights == weights.max(axis, keepdims=True))
    return weights * kept / (weights * kept).sum(axis, keepdims=True)


def random_problem(seed, sizes=(4, 3, 3), every_step=False, zeros=0.4):
    """With zeros everywhere, and a state that nothing leads to."""
    rng, (n_states, n_actions, n_hypotheses) = np.random.default_rng(seed), sizes
    reached = max(1, n_states - 1)
    transition = np.zeros((n_states, n_states, n_hypotheses, n_actions))
    transition[:reached] = distribution(rng, transition[:reached].shape, zeros=zeros)
    goal_shape = (n_states, n_hypotheses) if every_step else (n_states,)
    return Problem(
        distribution(rng, n_states, zeros=zeros),
        distribution(rng, n_hypotheses, zeros=zeros / 2),
        transition,
        distribution(rng, (2, 3, n_states, n_hypotheses), 1, zeros),
        distribution(rng, goal_shape, zeros=zeros / 2),
        distribution(rng, n_actions, zeros=zeros / 2),
    )


def enumerate_paths(problem, horizon):
    """Z, q(u_0) and the state marginals, by summing over every path under hypothesis 0."""
    moves = problem.transition[:, :, 0] * problem.action_prior
    n_states, _, n_actions = moves.shape
    first, marginals = np.zeros(n_actions), np.zeros((horizon + 1, n_states))
    for path in itertools.product(range(n_states), repeat=horizon + 1):
        goal = problem.goal[path[-1]] if problem.goal.ndim == 1 else problem.goal[path, 0].prod()
        for actions in itertools.product(range(n_actions), repeat=horizon):
            weight = (
                problem.state_belief[path[0]] * goal * moves[path[1:], path[:-1], actions].prod()
            )
            first[actions[0]] += weight
            marginals[range(horizon + 1), path] += weight
    total = first.sum()
    return total, first / (total or 1), marginals / (total or 1)


def grid(rows=4, columns=8, **more):
    """Stay, up, down, left and right, from the top left to the bottom right."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    steps = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]
    targets = [
        (row + i).clip(0, rows - 1) * columns + (column + j).clip(0, columns - 1) for i, j in steps
    ]
    start, goal = np.zeros((2, rows * columns))
    start[0] = goal[-1] = 1
    return dfg.Model(next_state=np.stack(targets, 1)[:, :, None], goal=goal, **more), start


def best_success(transition, start, goal, horizon):
    """Exact value iteration on (x_new, x_old, u): the best chance of ending on the goal."""
    value = goal
    for _ in range(horizon):
        value = np.einsum("yxu,y->xu", transition, value).max(axis=1)
    return start @ value


def planner_success(model, transition, start, goal, horizon, **options):
    """The exact chance of ending on the goal, planning afresh from every state at every step."""
    value, states = goal, np.arange(len(goal))
    for left in range(1, horizon + 1):
        actions = np.asarray(dfg.plan(model, np.eye(len(goal)), horizon=left, **options).action)
        value = np.where(actions >= 0, value @ transition[:, states, actions], 0)
    return start @ value


def on_each_backend(name, values, ids=str, others=("reference", "numba")):
    """Run every value on the three backends, with JAX's two precisions taking turns, since JAX
    compiles for each. `others` are the backends beside JAX."""
    params = [
        pytest.param(backend, value, id=f"{backend}-{ids(value)}")
        for i, value in enumerate(values)
        for backend in (*others, ("jax", "jax32")[i % 2])
    ]
    return pytest.mark.parametrize(("backend", name), params, indirect=["backend"])


# For logic that is the same in either precision, where other tests run its arithmetic in float32.
in_float64 = pytest.mark.parametrize("backend", ["reference", "numba", "jax"], indirect=True)
