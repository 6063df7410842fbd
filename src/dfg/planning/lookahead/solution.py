"""`Solution`: what `dfg.solve` returns."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index
from dfg.core.notebook import html_table
from dfg.core.status import Status, has_converged, is_ok
from dfg.errors import InvalidInputError, UnreachableGoalError
from dfg.model.names import Names
from dfg.planning.lookahead import rows
from dfg.planning.lookahead.solver import Solved
from dfg.planning.lookahead.vectors import Held, Vectors, first_best


class Question(NamedTuple):
    """What was solved for."""

    start: Array  # (S,) for a `Pomdp`, else (S, H)
    observes_first: bool
    horizon: int | None
    discount: float
    names: Names


class AnySolution:
    """What every kind of solution shows. `interval` is None if `value` is a bound."""

    method: str
    value: float
    upper_bound: float
    action_name: Any
    interval: tuple[float, float] | None = None

    ok = property(is_ok)
    converged = property(has_converged)

    @property
    def is_estimate(self) -> bool:
        return self.interval is not None

    def _facts(self) -> dict[str, str]:
        facts = {"value": f"{self.value:.6g}", "upper bound": f"{self.upper_bound:.6g}"}
        if self.interval:
            facts["value"] += " (estimated: {:.4g} to {:.4g})".format(*self.interval)
        return facts | {"action": self.action_name}

    def __repr__(self) -> str:
        return f"<Solution by {self.method}: {', '.join(map(' '.join, self._facts().items()))}>"

    def _repr_html_(self) -> str:
        return html_table(f"Solution by {self.method}", self._facts())


class Solution(AnySolution):
    """A policy over beliefs, and bounds on the best expected reward from the start.

    A belief is (S,) for a `Pomdp`, and else (S, H). With a finite horizon, `steps_left` counts the
    action to take too; by default all are left.

    Attributes:
        value: a lower bound: the value of a policy that was found.
        upper_bound: no policy does better.
        action, action_name: the best first action found, before anything is seen.
        status, ok, converged: `converged` if the bounds met within the tolerance; always `ok`.
        method: "dynamic-programming" or "lookahead".
        horizon: the steps planned for, or None for ever.
        discount: the one planned with.
        seconds: how long it took.
    """

    def __init__(self, question: Question, solved: Solved, converged: bool, seconds: float) -> None:
        self.question, self.solved, self.seconds = question, solved, seconds
        problem, policy, lower, upper = solved
        self.value, self.upper_bound = (float(b + problem.head_start) for b in (lower, upper))
        self.status = int(Status.OK if converged else Status.NOT_CONVERGED)
        self.method, self.horizon, self.discount = (
            policy.method,
            question.horizon,
            question.discount,
        )
        self._order = as_index(problem.places.argsort(kind="stable"))
        self._places = problem.places[self._order]
        self._is_shut = None if problem.is_open.all() else 1.0 * ~problem.is_open

    @cached_property
    def action(self) -> Any:
        held = self._read(self.question.start, None)
        action = int(self.choose(held, None)[0])
        if action < 0:  # what is seen first will open one
            action = int(self.solved.policy.choose(held, None, None)[0])
        return self.question.names.actions.marked(action)

    @property
    def action_name(self) -> str:
        return self.question.names.actions[self.action]

    def act(self, belief: Any, steps_left: int | None = None) -> int:
        """The best action found for a belief."""
        if (action := int(self.choose(self._read(belief, steps_left), steps_left)[0])) < 0:
            raise UnreachableGoalError("No action is allowed in every state of this belief.")
        return self.question.names.actions.marked(action)

    def action_values(self, belief: Any, steps_left: int | None = None) -> Array:
        """For each action, what taking it and then following the policy earns at least, given that
        the episode has not ended; -inf if it is not allowed."""
        return self.open_values(self._read(belief, steps_left), steps_left)

    def open_values(self, held: Held, steps_left: int | None) -> Array:
        """The same, for a batch of one."""
        policy = self.solved.policy
        if len(held.state) == 0:
            return np.where(self.solved.problem.is_open[0], 0.0, -np.inf)
        if isinstance(policy, Vectors) and len(policy.parts(held)[1]) > 1:
            # Such a belief cannot follow the start, and a backup would assume that it knew more.
            vectors, actions = policy.listed(steps_left, self._worst)
            values = np.full(len(self.question.names.actions), -np.inf)
            np.maximum.at(values, actions, vectors[:, held.state] @ held.weight)
        else:
            values = policy.action_values(held, steps_left)[0]
        is_open = self._open(held)
        return values if is_open is None else np.where(is_open[0], values, -np.inf)

    def unseen_values(self, held: Held, steps_left: int | None) -> Array:
        """As `open_values`, if the next action had to be chosen without the next observation."""
        mdp, values = self.solved.problem.mdp, self.open_values(held, steps_left)
        if (left := self.horizon and min(steps_left or self.horizon, self.horizon)) == 1:
            return values
        for action in np.flatnonzero(values > -np.inf):
            moves = rows.picked(mdp.moves, held.state * len(values) + action)
            after = np.bincount(moves.column, moves.value * held.weight[rows.owners(moves)])
            (states,), later = after.nonzero(), 0.0
            if len(states):
                predicted = Held(0 * states, as_index(states), after[states] / after.sum(), 1)
                later = self.solved.policy.action_values(predicted, left and left - 1).max()
            reward = held.weight @ mdp.reward[held.state, action]
            values[action] = reward + mdp.discount * after.sum() * max(later, self._worst)
        return values

    def value_at(self, belief: Any, steps_left: int | None = None) -> float:
        """The best of the `action_values`."""
        return float(self.action_values(belief, steps_left).max())

    @property
    def vectors(self) -> Array:
        """The values of some policies in each state, with all steps left: (M, *a belief's shape).

        They are 0 where the episode has ended or cannot be, and low where they were not needed.
        """
        vectors, start = self.solved.policy.listed(None, self._worst)[0], self.question.start
        whole = np.zeros((len(vectors), start.size))
        whole[:, self.solved.problem.places] = vectors
        return whole.reshape(-1, *start.shape)

    @property
    def vector_actions(self) -> Array:
        """The first action of each of the `vectors`."""
        return self.question.names.actions.marked(self.solved.policy.listed(None, self._worst)[1])

    @property
    def _worst(self) -> float:
        problem = self.solved.problem
        discount, worst = (
            problem.mdp.discount,
            problem.mdp.reward.min(initial=0, where=problem.is_open),
        )
        return worst * min(self.horizon or np.inf, 1 / max(1 - discount, 1e-300))

    def with_policy(self, policy: Vectors) -> "Solution":
        """The same but for a better policy."""
        improved = copy(self)
        improved.solved = self.solved._replace(policy=policy)
        return improved

    def held(self, item: Array, places: Array, weight: Array, n_items: int) -> Held:
        """Beliefs from their weights on places in a flattened one, without those not solved for."""
        position = self._places.searchsorted(places)
        is_listed = self._places.take(position, mode="clip") == places
        if np.count_nonzero(is_listed) < len(places):
            item, position, weight = item[is_listed], position[is_listed], weight[is_listed]
        state = self._order[position]
        if len(state) > 1:
            order = (state if n_items == 1 else item * len(self._order) + state).argsort()
            item, state, weight = item[order], state[order], weight[order]
        return Held(item, state, weight, n_items)

    def choose(self, held: Held, steps_left: int | None, values: Array | None = None) -> Array:
        """Each belief's action, or -1 if none is open. `values` are the actions', if at hand."""
        is_open = self._open(held)
        if len(held.state) == 0:
            return np.full(held.n_items, self.solved.problem.is_open[0].argmax())
        if values is None:
            actions = self.solved.policy.choose(held, steps_left, is_open)
        else:
            actions = first_best(values, is_open)
        return actions if is_open is None else np.where(is_open.any(axis=1), actions, -1)

    def _open(self, held: Held) -> Array | None:
        return None if self._is_shut is None else held.sums(self._is_shut[held.state]) == 0

    def _read(self, belief: Any, steps_left: int | None) -> Held:
        weights, shape = checks.finite("belief", belief), self.question.start.shape
        if weights.shape not in (shape, shape[:1] if shape[1:] == (1,) else shape):
            raise InvalidInputError(f"belief has shape {weights.shape}, but needs {shape}.")
        checks.check_belief("belief", weights)
        if steps_left is not None:
            checks.count("steps_left", steps_left, 1, self.horizon or 2**62)
        places = np.flatnonzero(weights)
        held = self.held(0 * places, places, weights.ravel()[places], 1)
        if len(held.state) == 0:
            raise InvalidInputError(
                "In every state of this belief the episode has ended, or cannot be reached from "
                "the start that was solved for."
            )
        return held._replace(weight=held.weight / held.weight.sum())
