"""The forward and backward passes, on a dense or a sparse reduced kernel."""

from functools import lru_cache
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.model.dynamics import Dynamics
from dfg.model.edge_values import EdgeValues
from dfg.ops.call import Call
from dfg.ops.edge_list import as_kinds, own_kinds
from dfg.protocol.messages import Backup, Kernel, Trellis


@lru_cache(maxsize=4)
def _every_edge(n_states: int, n_actions: int) -> Dynamics:
    row, target = np.divmod(np.arange(n_actions * n_states**2), n_states)
    return Dynamics(n_states, n_actions, row, target, np.ones((len(row), 1)))


def _trellis(call: Call, log_reduced: Any, log_action: Any, log_local: Any, steps: Any) -> Trellis:
    if isinstance(log_reduced, EdgeValues):
        dynamics = log_reduced.edges
        sizes = dynamics.n_states, dynamics.n_actions, dynamics.n_edges
        call.bind("log_reduced", sizes, "x, u, edge")
        values = call.logs("log_reduced", log_reduced.values, "T, edge")
    else:
        table = call.logs("log_reduced", log_reduced, "T, x_new, x_old, u")
        dynamics = _every_edge(*table.shape[2:])
        values = table[:, dynamics.target, dynamics.source, dynamics.action]
    edges, by_row = own_kinds(call, dynamics), call.action_weights(log_action)[:, :, None]
    by_target = call.xp.zeros((1, dynamics.n_states))
    kernel = Kernel(call.contiguous(by_row), as_kinds(call, edges, values), by_target)
    local = call.logs("log_obs_to_x", log_local, "T+1, x")
    return Trellis(edges, kernel, local, call.horizon(steps))


def _inertia(call: Call, log_previous: Any, damping: Any, like: Array) -> tuple[Array, Any]:
    damping = call.damping(damping)
    if log_previous is not None:
        return call.logs("log_previous", log_previous, "T+1, x"), damping
    if call.backend.is_traced(damping) or damping != 1:
        raise InvalidInputError("damping needs log_previous, the messages to damp against.")
    return call.xp.zeros_like(like), damping


def forward_pass(
    log_reduced: Any,
    log_q0: Any,
    log_action: Any,
    log_obs_to_x: Any,
    horizon: int | None = None,
    *,
    log_previous: Any = None,
    damping: Any = 1.0,
) -> Array:
    """Step 5: α_0 = q(x_0) and α_{t+1} ∝ Σ_{x,u} α_t ℓ_t · p(u) R_t, as logs of shape (T+1, x).

    `log_reduced` is (T, x_new, x_old, u) or `EdgeValues`. With `log_previous`, each message is
    damped against its old value before the pass goes on.
    """
    call = Call()
    trellis = _trellis(call, log_reduced, log_action, log_obs_to_x, horizon)
    start = call.logs("log_q0", log_q0, "x")[None]
    inertia = _inertia(call, log_previous, damping, trellis.local)
    return call.out(call.backend.forward(trellis, start, *inertia))


def backward_pass(
    log_reduced: Any,
    log_fwd: Any,
    log_goal: Any,
    log_action: Any,
    log_obs_to_x: Any,
    horizon: int | None = None,
    *,
    log_previous: Any = None,
    damping: Any = 1.0,
) -> tuple[Array, Array]:
    """Steps 4 and 6: log β, (T+1, x), and the probabilities q(u_t), (T, u).

    β_T is the goal, and each β_t ∝ Σ_{u,x'} p(u) R_t · ℓ_{t+1} β_{t+1} is normalised. The other
    arguments are as for `forward_pass`.
    """
    call = Call()
    trellis = _trellis(call, log_reduced, log_action, log_obs_to_x, horizon)
    leaving = (call.logs("log_fwd", log_fwd, "T+1, x") + trellis.local)[:-1]
    goal = call.logs("log_goal", log_goal, "x")[None]
    inertia = _inertia(call, log_previous, damping, trellis.local)
    beta, values, _ = call.backend.backward(
        trellis, goal, Backup(1.0, 1.0, greedy=False, averages_logs=None), *inertia
    )
    actions = call.normalise(call.sum(values + leaving[:, None, :], 2), 1)
    return call.out(call.xp.concatenate([call.normalise(beta[:-1], 1), goal])), call.xp.exp(actions)
