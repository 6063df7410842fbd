"""The backup of point-based value iteration."""

from typing import Any

import numpy as np

from dfg.backend import searching
from dfg.core import Array, checks
from dfg.core.arrays import as_index
from dfg.errors import InvalidInputError
from dfg.model.pomdp import Pomdp
from dfg.planning.lookahead import memory
from dfg.planning.lookahead.first_bounds import as_process
from dfg.planning.lookahead.problem import from_pomdp
from dfg.planning.lookahead.vectors import Held, Vectors
from dfg.schemes.lookahead.acting import new_vectors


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
    problem = from_pomdp(pomdp, pomdp.start, None, pomdp.discount)
    process = as_process(problem, np.zeros(len(pomdp.states), np.int64), np.zeros(1))
    bounds = memory.bounds_from(vectors.T[None], process.reward[None], 1)
    policy, (item, state) = Vectors(process, bounds, 0.0), np.nonzero(beliefs)
    held = Held(item, as_index(state), beliefs[item, state].astype(float), len(beliefs))
    actions, new = policy.choose(held, None, None), np.empty(beliefs.shape)
    tables = bounds.vectors, policy.parts(held)[0], actions, memory.new_desk(process, 0.0), new
    searching().run(new_vectors, process, *tables)
    return new, pomdp.actions.marked(actions)
