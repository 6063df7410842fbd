"""The lower bound: the values α(z) of policies, of which a belief takes the best."""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.lookahead import ACTION, LAST_USED, Beliefs, Process, Scratch, SearchBackend
from dfg.schemes.lookahead.shelves import Shelves, note_at, vacancy

ROUNDING = 4e-15  # relative: what a backup can lose

# Work is counted, not timed, so that a budget ends at the same place in every run. Its unit is
# about a nanosecond, and these are the costs of a call, of a sparse entry and of a multiply-add.
CALL, ENTRY, TERM = 45.0, 5.0, 0.05
FRESH = 40.0  # to write a value into memory that is used for the first time


class Desk(NamedTuple):
    """What one thread works with."""

    branches: Beliefs
    chosen: Array  # the rows of the best action's branches
    scratch: Scratch
    work: Array  # (1,) done so far, which is also the clock for a column's last use


def best_on(
    backend: SearchBackend, shelves: Shelves, stage: int, beliefs: Beliefs, row: int, desk: Desk
) -> float:
    """A belief's value. Its `column` becomes the vector that gives it."""
    belief = beliefs.rows[row]
    shelf, spare = shelves.index[stage, belief.block], desk.scratch.spare
    value, belief.column = backend.best_vector(
        shelves.values, shelf.origin, shelf.width, shelf.count, beliefs, row, spare
    )
    desk.work[0] += CALL + TERM * (belief.end - belief.start + 4) * (shelf.count + 16)
    if belief.column >= shelves.n_fixed:
        used = note_at(shelf, LAST_USED, belief.column)
        shelves.values[used] = max(shelves.values[used], desk.work[0])
    return value


def mean_of(table: Array, action: int, beliefs: Beliefs, row: int) -> float:
    """Σ_z b(z) table[z, action]."""
    total = 0.0
    for e in range(beliefs.rows[row].start, beliefs.rows[row].end):
        total += beliefs.weight[e] * table[beliefs.state[e], action]
    return total


def branched(
    backend: SearchBackend,
    process: Process,
    stage: int,
    beliefs: Beliefs,
    row: int,
    action: int,
    desk: Desk,
) -> tuple[float, int]:
    """An action's reward, and the number of its branches, which are left on the desk."""
    count = backend.branch(process, beliefs, row, action, desk.scratch, desk.branches)
    n_entries = desk.branches.rows[count - 1].end if count else 0
    n_entries += beliefs.rows[row].end - beliefs.rows[row].start
    desk.work[0] += 3 * CALL + 3 * ENTRY * n_entries
    progress = process.haste[stage] * mean_of(process.progress, action, beliefs, row)
    return mean_of(process.reward, action, beliefs, row) + progress, count


def later_value(
    backend: SearchBackend, vectors: Shelves, stage: int, n_branches: int, desk: Desk
) -> float:
    """The value of all the branches on the desk, one step after `stage`."""
    total = 0.0
    for row in range(n_branches):
        total += best_on(backend, vectors, max(stage - 1, 0), desk.branches, row, desk)
    return total


def write_vector(
    backend: SearchBackend,
    process: Process,
    vectors: Shelves,
    stage: int,
    block: int,
    action: int,
    branches: Array,
    desk: Desk,
    out: Array,
) -> None:
    """The values of taking an action, and going on as `later_value` chose."""
    shelves = vectors.index[max(stage - 1, 0)]
    backend.backup(process, vectors.values, shelves, branches, block, action, desk.scratch, out)
    first, last = process.first[block], process.first[block + 1]
    for z in range(first, last):
        now = process.reward[z, action] + process.haste[stage] * process.progress[z, action]
        out[z - first] = now + process.discount * out[z - first]
    desk.work[0] += 3 * CALL + ENTRY * (process.fan + 3 + len(branches) / 4) * (last - first)


def shelve(vectors: Shelves, archive: Shelves, firsts: Array, news: Array, work: Array) -> None:
    """Put a vector at hand. `news` holds its stage, its block, its action and its values.

    It replaces one that it matches everywhere, if there is any. Other policies may have been built
    on one that makes way otherwise, so that goes to the archive.
    """
    stage, block = int(news[0]), int(news[1])
    first, last, shelf = firsts[block], firsts[block + 1], vectors.index[stage, block]
    n_before, values = shelf.count, vectors.values
    work[0] += 2 * CALL + ENTRY * (4 * (last - first) + n_before)
    column = _outdone(vectors, shelf, first, last, news[3:])
    if column < 0:
        column = vacancy(vectors, shelf, first, last, work[0])
        if 0 <= column < n_before and archive.growth > 0:
            kept = archive.index[stage, block]
            place = vacancy(archive, kept, first, last, 0.0)
            work[0] += FRESH * (last - first)
            for z in range(first, last + ACTION + 1 if place >= 0 else first):
                value = values[shelf.origin + z * shelf.width + column]
                archive.values[kept.origin + z * kept.width + place] = value
    if column >= 0:
        for z in range(first, last):
            values[shelf.origin + z * shelf.width + column] = news[3 + z - first]
        values[note_at(shelf, ACTION, column)] = news[2]
        values[note_at(shelf, LAST_USED, column)] = work[0]


def _outdone(vectors: Shelves, shelf: Any, first: int, last: int, vector: Array) -> int:
    for column in range(vectors.n_fixed, shelf.count):
        z = first
        while (
            z < last
            and vectors.values[shelf.origin + z * shelf.width + column] <= vector[z - first]
        ):
            z += 1
        if z == last:
            return column
    return -1
