"""`Solution`: what `dfg.solve` returns."""

import time
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.notebook import html_table
from dfg.core.status import Status, has_converged, is_ok
from dfg.errors import InvalidInputError
from dfg.model.names import Axis
from dfg.planning.lookahead.backups import as_rows
from dfg.planning.lookahead.search import BATCH_VALUES, Search

NEGLIGIBLE = 1e-10  # relative to a belief's likeliest state


class Solution:
    """A policy over beliefs, and bounds on the best expected reward from the start.

    Attributes:
        value: a lower bound: the value of a policy that was found.
        upper_bound: no policy does better.
        action, action_name: the best first action found, before anything is seen.
        status, ok, converged: `converged` if the bounds met within the tolerance; always `ok`.
        horizon: the steps planned for, or None for ever.
        discount: the one planned with.
        seconds: how long it took.
    """

    def __init__(
        self, search: Search, converged: bool, start: Array, names: Axis, started: float
    ) -> None:
        self._search, self._shape, self._names = search, start.shape, names
        self.value = search.lower + search.problem.head_start
        self.upper_bound = search.upper + search.problem.head_start
        self.status = int(Status.OK if converged else Status.NOT_CONVERGED)
        self.horizon, self.discount = len(search.stages) - 1 or None, search.problem.discount
        self.action = self.act(start)
        self.action_name = names[self.action]
        self.seconds = time.monotonic() - started

    ok = property(is_ok)
    converged = property(has_converged)

    def decide(self, places: Array, beliefs: Array, steps_left: int | None) -> tuple[Array, Array]:
        """Each belief's action, and the most that it can still earn.

        `beliefs` (N, n) gives the weights of some ascending places in a flattened belief.
        """
        search, backups, states = self._search, self._search.backups, self._search.problem.states
        stage = search.stages[-1 if self.horizon is None or steps_left is None else steps_left]
        column = np.searchsorted(states, places).clip(max=len(states) - 1)
        live, size = states[column] == places, max(1, min(64, BATCH_VALUES // len(states)))
        negligible, actions, hopes = search.scale.negligible(NEGLIGIBLE, search.lower), [], []
        for first in range(0, len(beliefs), size):
            batch = np.zeros((len(beliefs[first : first + size]), len(states)))
            batch[:, column[live]] = beliefs[first : first + size, live]
            batch[batch < negligible * batch.max(axis=1, keepdims=True)] = 0
            # Being asked for an action shows that the episode has not ended.
            batch /= batch.sum(axis=1, keepdims=True) + ~batch.any(axis=1, keepdims=True)
            branches = backups.branch(batch)
            values = backups.lower_values(stage, batch, branches)
            chosen = search.ties.choose(values, search.ties.discounted_values(batch, branches))
            # The backup sees only the vectors at hand, and can fall short of an archived policy.
            promised, action = stage.lower.best_ever(as_rows(batch))
            short = values.max(axis=1) < promised - search.scale.tie(promised)
            actions.append(np.where(short, action, chosen))
            hopes.append(batch @ stage.upper.corners[:, 0])
        return search.problem.actions[np.concatenate(actions)], np.concatenate(hopes)

    def act(self, belief: Any, steps_left: int | None = None) -> int:
        """The action for a belief that can follow the start: (S,) for a `Pomdp`, else (S, H).

        With a finite horizon, `steps_left` counts this action too. By default all are left.
        """
        weights = checks.finite("belief", belief)
        if weights.shape != self._shape:
            raise InvalidInputError(f"belief has shape {weights.shape}, but needs {self._shape}.")
        checks.check_belief("belief", weights)
        if steps_left is not None:
            steps_left = checks.count("steps_left", steps_left, 1, self.horizon or 2**62)
        places = np.flatnonzero(weights)
        if not np.isin(places, self._search.problem.states).any():
            raise InvalidInputError(
                "In every state of this belief the episode has ended, or cannot be reached from "
                "the start that was solved for."
            )
        actions, _ = self.decide(places, weights.ravel()[None, places], steps_left)
        return self._names.marked(int(actions[0]))

    def _facts(self) -> dict[str, str]:
        bounds = {"value": f"{self.value:.6g}", "upper bound": f"{self.upper_bound:.6g}"}
        return bounds | {"action": self.action_name}

    def __repr__(self) -> str:
        return f"<Solution: {', '.join(map(' '.join, self._facts().items()))}>"

    def _repr_html_(self) -> str:
        return html_table("Look-ahead solution", self._facts())
