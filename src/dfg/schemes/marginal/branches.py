"""What one action leads to: a tree with a branch for each outcome that is worth telling apart."""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.lookahead import fields
from dfg.protocol.marginal import (
    GIVEN,
    LATER,
    NONE,
    PAY,
    READ,
    STEP,
    MarginalBackend,
    MarginalProcess,
)
from dfg.schemes.marginal.tape import CHANCES, Tape, condition, evaluated, zeros

IMPOSSIBLE = 1e-13  # a branch that is less likely is left out

# A branch runs its move's instructions from `next` on. `chance` is a place in the store. A leaf
# has the next `context`, and leaves the readings from `unread` on unread.
BRANCH = fields("move next parent chance context unread vector", "mass worth value")
# A branch that is less likely than `forking`, within its move, reads no more.
TREE = fields("n_branches n_paths most_paths has_read", "forking")


class OutcomeTree(NamedTuple):
    state: Any
    branches: Array
    at: Array  # (branches, slots)


def grow(
    backend: MarginalBackend, process: MarginalProcess, tape: Tape, tree: OutcomeTree, row: int
) -> float:
    """From the belief at the start of the store. Gives the expected reward."""
    m, state, reward = len(process.first) - 1, tree.state, 0.0
    state.n_branches = state.n_paths = process.first_move[row + 1] - process.first_move[row]
    state.has_read = False
    for b in range(state.n_branches):
        root, move = tree.branches[b], process.first_move[row] + b
        root.move, root.next, root.parent = move, process.moves[move].first, NONE
        root.unread, root.mass, at = NONE, process.moves[move].chance, tree.at[b]
        for i in range(m):
            at[i] = at[m + i] = process.first[i]
    b = 0
    while b < state.n_branches:
        reward += _run(backend, process, tape, tree, b)
        b += 1
    return reward


def _run(
    backend: MarginalBackend, process: MarginalProcess, tape: Tape, tree: OutcomeTree, b: int
) -> float:
    """Follow a branch until it forks or is a leaf. Gives what it is paid."""
    branch, at, m = tree.branches[b], tree.at[b], len(process.first) - 1
    move, functions = process.moves[branch.move], process.functions
    branch.worth, branch.context = 0.0, NONE
    for i in range(branch.next, move.last):
        kind, f, target = (
            process.instructions[i].kind,
            process.instructions[i].function,
            process.instructions[i].target,
        )
        size = functions.index[f].n_outcomes
        if kind == LATER or (kind == READ and not _may_fork(tree, branch, move, size)):
            branch.unread = i if branch.unread == NONE else branch.unread
            if target == NONE:
                continue
        record = evaluated(backend, functions, tape, f, at, kind >= GIVEN)
        place = tape.records[record + CHANCES]
        if kind == PAY:
            branch.worth += branch.mass * tape.store[place]
            tape.slopes[place] += branch.mass
        elif kind == STEP or (kind != GIVEN and branch.unread != NONE):
            at[m + target] = place
        else:
            n_before = tree.state.n_branches
            tree.state.has_read |= kind == READ
            for y in range(target if kind == GIVEN else 0, target + 1 if kind == GIVEN else size):
                if branch.mass * tape.store[place + y] > IMPOSSIBLE:
                    child = tree.at[_fork(tree, b, i + 1, place + y, tape.store[place + y])]
                    take(
                        backend, process, tape, record, y, NONE if kind == GIVEN else target, child
                    )
            tree.state.n_paths += max(tree.state.n_branches - n_before - 1, 0)
            return branch.worth
    branch.context = move.context
    return branch.worth


def _may_fork(tree: OutcomeTree, branch: Any, move: Any, size: int) -> bool:
    is_likely = branch.unread == NONE and branch.mass >= tree.state.forking * move.chance
    return is_likely and tree.state.n_paths + size <= tree.state.most_paths


def _fork(tree: OutcomeTree, b: int, following: int, place: int, chance: float) -> int:
    parent, child = tree.branches[b], tree.branches[tree.state.n_branches]
    child.move, child.next, child.parent, child.chance = parent.move, following, b, place
    child.unread, child.mass = parent.unread, parent.mass * chance
    old, new = tree.at[b], tree.at[tree.state.n_branches]
    for slot in range(len(new)):
        new[slot] = old[slot]
    tree.state.n_branches += 1
    return tree.state.n_branches - 1


def take(
    backend: MarginalBackend,
    process: MarginalProcess,
    tape: Tape,
    record: int,
    outcome: int,
    factor: int,
    at: Array,
) -> None:
    """Condition on an outcome, which is the new value of a factor unless that is NONE."""
    condition(backend, process.functions, process.first, tape, record, outcome, at)
    if factor != NONE:
        show(process.first, tape, factor, outcome, at)


def show(first: Array, tape: Tape, factor: int, value: int, at: Array) -> None:
    place = zeros(tape, first[factor + 1] - first[factor])
    tape.store[place + value], at[len(first) - 1 + factor] = 1.0, place


def credit_chances(tape: Tape, tree: OutcomeTree) -> None:
    """Give each outcome's chance its slope: the worth of all that hangs on it, without it."""
    for b in range(tree.state.n_branches - 1, -1, -1):
        branch = tree.branches[b]
        if branch.parent != NONE:
            tree.branches[branch.parent].worth += branch.worth
            tape.slopes[branch.chance] += branch.worth / tape.store[branch.chance]
