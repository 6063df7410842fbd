"""The backup of point-based value iteration."""

from typing import Any

import numpy as np

from dfg.backend import searching
from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead.backups import Backups
from dfg.planning.lookahead.problem import from_pomdp


def point_backup(pomdp: Pomdp, beliefs: Any, vectors: Any) -> tuple[Array, Array]:
    """For each belief, the best vector that one step of look-ahead can make, and its action.

    α(s) = R(a, s) + γ Σ_s' T(s' | s, a) Σ_o O(o | s', a) α_o(s'), where α_o is the best of
    `vectors` for the belief that follows a and o. Nothing here is in logs.

    Args:
        beliefs: (N, S).
        vectors: (M, S).
    """
    if not isinstance(pomdp, Pomdp):
        raise InvalidInputError(f"pomdp must be a dfg.Pomdp; got {pomdp!r}.")
    beliefs = checks.distributions("beliefs", checks.numbers("beliefs", beliefs), 1, "item, state")
    vectors = checks.finite("vectors", vectors)
    checks.check_rank("vectors", vectors, "vector, state")
    if not beliefs.shape[1] == vectors.shape[1] == len(pomdp.states):
        raise InvalidInputError(
            f"beliefs and vectors have shapes {beliefs.shape} and {vectors.shape}, but the last "
            f"axis of each must have the {len(pomdp.states)} states."
        )
    backend, beliefs, table = searching(), beliefs.copy(), vectors.T.copy()
    backups = Backups(backend, from_pomdp(pomdp, pomdp.start))
    branches = backups.branch(beliefs)
    later, best = backend.best_vectors(branches.beliefs, table, len(vectors))
    actions = backups.action_values(beliefs, branches, later).argmax(axis=1)
    pairs = np.arange(len(beliefs)) * len(pomdp.actions) + actions
    policies = backups.new_policies(branches, best, pairs, vectors.__getitem__)
    return np.array([policy.vector for policy in policies]), pomdp.actions.marked(actions)
