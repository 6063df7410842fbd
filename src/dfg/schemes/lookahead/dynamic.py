"""Dynamic programming for an agent that sees the state."""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import ABREAST, TOGETHER, Rows, SearchBackend, Sweeper


@Form.IN_PLACE
def bundle(backend: SearchBackend, moves: Rows, n_actions: int, slots: Array, out: Sweeper) -> None:
    """Lay rows z · A + a out as bundles; or, if `out` has no room yet, only find its `start`.

    `slots` (Z, 2) starts as -1, and keeps where each next state was last put, and for whom.
    """
    n_states, n_groups = len(slots), -(-n_actions // TOGETHER)
    for i in range(len(out.start) - 1):
        first, group, end = i // n_groups * ABREAST, i % n_groups * TOGETHER, out.start[i] + 0
        for z in range(first, min(first + ABREAST, n_states)):
            free, owner = out.start[i] + 0, z * n_actions + group
            for a in range(min(TOGETHER, n_actions - group)):
                for e in range(moves.start[owner + a], moves.start[owner + a + 1]):
                    target = moves.column[e]
                    if slots[target, 1] != owner:
                        slots[target, 0], slots[target, 1], free = free, owner, free + 1
                    if len(out.target) > 0:
                        out.target[slots[target, 0], z - first] = target
                        out.chance[slots[target, 0], a, z - first] += moves.value[e]
            end = max(end, free)
        out.start[i + 1] = end


@Form.IN_PLACE
def sweep(
    backend: SearchBackend,
    sweeper: Sweeper,
    haste: Array,
    values: Array,
    actions: Array,
    action_values: Array,
) -> None:
    """For each weight in `haste`, back every state up once. Z is padded to whole bundles.

    Args:
        values: (2, Z, 2) each state's value and progress, read from row 0 and then from each
            other's row in turn. With one row the sweeps are Gauss-Seidel's, and go to and fro.
        actions, action_values: (n, Z) and (n, states, A), for the last n sweeps. The values include
            their progress, times the haste.
    """
    (n_kept, n_states, n_actions), ahead = action_values.shape, sweeper.ahead
    for step in range(len(haste)):
        later, now = values[step % len(values)], values[(step + 1) % len(values)]
        left = len(haste) - step
        chosen = actions[max(len(actions) - left, 0)]
        for i in range(0, len(now), ABREAST):
            first = i if step % 2 else len(now) - ABREAST - i
            backend.bellman(sweeper, first, later, now, chosen)
            for z in range(min(ABREAST, n_states - first) if left <= n_kept else 0):
                for a in range(n_actions):
                    value = ahead[a, 0, z] + haste[step] * ahead[a, 1, z]
                    action_values[n_kept - left, first + z, a] = value
