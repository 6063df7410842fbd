"""`rules.allowed`, as the message-passing planners use it."""

from typing import TYPE_CHECKING

import numpy as np

from dfg.core import Array
from dfg.core.arrays import logs
from dfg.errors import DfgError, UnreachableGoalError
from dfg.model.dynamics import Dynamics

if TYPE_CHECKING:
    from dfg.model.flat import Model

MOST_NAMED = 4  # actions in an error


class Restrictions:
    """Where each action is forbidden. A pair (x, θ) at which the episode has ended forbids none.

    Attributes:
        dynamics: the model's, with weight zero under each θ that forbids an edge's action.
        log_share: (H|1, S) how much of the action prior is allowed; all of it at a dead end,
            whose loss nothing should make up for.
    """

    def __init__(self, model: "Model") -> None:
        self._model = model
        states, actions = np.arange(model.n_states)[:, None], np.arange(model.n_actions)
        # One hypothesis at a time, since the rules answer in floats.
        by_theta = (np.full(states.shape, theta) for theta in range(model.n_hypotheses))
        rules = model.rules
        allowed = np.array(
            [rules.permits(states, actions, h) | rules.ends(states, h) for h in by_theta]
        )
        if (allowed == allowed[:1]).all():
            allowed = allowed[:1]
        self.dynamics: Dynamics = model.dynamics.restricted(allowed)
        share = np.array([flags @ model.action_prior for flags in allowed])
        self.log_share = logs(np.where(share > 0, share, 1.0))
        # (S, H|1, A), in floats so that a matrix product counts the objections to each action.
        self._forbidden = np.ascontiguousarray(~allowed.swapaxes(0, 1), np.float32)

    def open_for_marginals(self, states: Array, thetas: Array) -> Array:
        """Flags (…, A) for the open actions, from flags (…, S) and (…, H) for what is possible."""
        n_states, n_hypotheses, n_actions = self._forbidden.shape
        counts = states.astype(np.float32) @ self._forbidden.reshape(n_states, -1)
        objects = counts.reshape(-1, n_hypotheses, n_actions) > 0
        if n_hypotheses > 1:
            objects = objects & thetas.reshape(-1, n_hypotheses, 1)
        is_open = ~objects.any(axis=1) & (self._model.action_prior[None] > 0)
        return is_open if max(states.ndim, thetas.ndim) == 2 else is_open[0]

    def open_for_pairs(self, states: Array, possible: Array) -> Array:
        """The same, (N, A), from flags (N, n, H) for the pairs of the listed states."""
        forbidden = self._forbidden[states]
        if forbidden.shape[1] == 1:
            possible = possible.any(axis=2)
        counts = possible.reshape(len(possible), -1) @ forbidden.reshape(-1, forbidden.shape[2])
        return (counts == 0) & (self._model.action_prior > 0)

    def why_none_is_open(self, states: Array, possible: Array) -> DfgError:
        """For one belief, with flags (n|1, H): a possible pair that objects to each action."""
        names, forbidden = self._model.names, self._forbidden[states] > 0
        actions, objections = np.flatnonzero(self._model.action_prior), []
        for action in actions[:MOST_NAMED]:
            x, theta = np.argwhere(forbidden[:, :, action] & possible)[0]
            under = f" under hypothesis {names.hypotheses[theta]}" if forbidden.shape[1] > 1 else ""
            objections.append(f"{names.actions[action]} in state {names.states[states[x]]}{under}")
        more = ", and so on" if len(actions) > MOST_NAMED else ""
        return UnreachableGoalError(
            "No action is open, that is, allowed in every state that the belief holds possible. "
            f"`allowed` forbids action {'; '.join(objections)}{more}. Allow some action "
            "everywhere, such as waiting, or add a sensor that tells these states apart."
        )
