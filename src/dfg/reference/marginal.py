"""Diagrams and value functions on marginals. Slot s has the marginal b_s = store[at[s]:]."""

import numpy as np

from dfg.core import Array
from dfg.protocol.factored import LEAF
from dfg.protocol.marginal import Blackboard, Programs, Tangents


def _entries(functions: Programs, node: int) -> tuple[Array, Array]:
    entries = slice(functions.start[node], functions.start[node + 1])
    return functions.target[entries], functions.weight[entries]


def _below(functions: Programs, f: int, at: Array, store: Array) -> dict[int, Array]:
    """For each node, from the leaves up, the chance of each outcome once it is reached."""
    own, below = functions.index[f], dict[int, Array]()
    for node in functions.members[own.first_member : own.last_member][::-1]:
        targets, weights = _entries(functions, node)
        if functions.slot[node] == LEAF:
            below[node] = np.bincount(targets, weights, own.n_outcomes)
        else:
            marginal = store[at[functions.slot[node]] :][: len(targets)]
            below[node] = marginal @ [below[child] for child in targets]
    return below


def outcome_chances(
    functions: Programs, f: int, at: Array, store: Array, flow: Array, out: Array
) -> None:
    """out(y) = Σ_x f(y | x) Π_s b_s(x_s). For a reward, the one entry is its expectation."""
    *_, at_root = _below(functions, f, at, store).values()
    out[: len(at_root)] = at_root


def add_slopes(
    functions: Programs,
    f: int,
    at: Array,
    store: Array,
    flow: Array,
    worth: Array,
    slopes: Array,
    to: Array,
) -> None:
    """slopes[to[s] + v] += ∂/∂b_s(v) of Σ_y worth(y) out(y), for `outcome_chances`."""
    below = _below(functions, f, at, store)
    nodes, worth = [*below][::-1], worth[: functions.index[f].n_outcomes].copy()
    reach = dict.fromkeys(nodes, 0.0) | {nodes[0]: 1.0}
    for node in nodes:
        if (slot := functions.slot[node]) != LEAF:
            for v, child in enumerate(_entries(functions, node)[0]):
                reach[child] += reach[node] * store[at[slot] + v]
                slopes[to[slot] + v] += reach[node] * (below[child] @ worth)


def best_tangent(
    tangents: Tangents, context: int, first: Array, at: Array, store: Array, board: Blackboard
) -> tuple[float, int]:
    """max_k c_k + Σ_i e_ki − doubt Σ_{i≠j} |e_ki e_kj|, where e_ki = w_ki · b_i; and that k."""
    table = tangents.slopes[context, :, : tangents.count[context]].astype(np.float64)
    effects = np.zeros((len(first) - 1, table.shape[1]))
    for i in range(len(effects)):
        own = table[first[i] : first[i + 1]]
        effects[i] = store[at[i] :][: len(own)] @ own
    products = abs(effects).sum(axis=0) ** 2 - (effects**2).sum(axis=0)
    scores = table[-1] + effects.sum(axis=0) - tangents.doubt * products
    return float(scores.max()), int(scores.argmax())
