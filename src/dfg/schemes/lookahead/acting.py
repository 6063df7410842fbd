"""Using a lower bound, once the search is over."""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import ACTION, Beliefs, Process, SearchBackend
from dfg.schemes.lookahead.lower import Desk, best_on, branched, later_value, write_vector
from dfg.schemes.lookahead.shelves import Shelves, note_at


@Form.IN_PLACE
def look_ahead(
    backend: SearchBackend,
    process: Process,
    vectors: Shelves,
    archive: Shelves,
    stage: int,
    beliefs: Beliefs,
    desk: Desk,
    out: Array,
) -> None:
    """Write each belief's action values (N, A), by one backup."""
    for row in range(len(out)):
        for action in range(out.shape[1]):
            reward, count = branched(backend, process, stage, beliefs, row, action, desk)
            later = later_value(backend, vectors, stage, count, desk)
            out[row, action] = reward + process.discount * later
        # The backup sees only the vectors at hand, and can fall short of one made from others.
        for shelves in (vectors, archive):
            belief = beliefs.rows[row]
            shelf = shelves.index[stage, belief.block]
            if shelf.count > shelves.n_fixed:
                value = best_on(backend, shelves, stage, beliefs, row, desk)
                if belief.column >= shelves.n_fixed:
                    action = int(shelves.values[note_at(shelf, ACTION, belief.column)])
                    out[row, action] = max(out[row, action], value)


@Form.IN_PLACE
def new_vectors(
    backend: SearchBackend,
    process: Process,
    vectors: Shelves,
    beliefs: Beliefs,
    actions: Array,
    desk: Desk,
    out: Array,
) -> None:
    """Write the best vector for each belief and its action, with one block and no horizon."""
    for row in range(len(out)):
        count = branched(backend, process, 0, beliefs, row, actions[row], desk)[1]
        later_value(backend, vectors, 0, count, desk)
        branches = desk.branches.rows[:count]
        write_vector(backend, process, vectors, 0, 0, actions[row], branches, desk, out[row])
