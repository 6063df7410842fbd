"""Exact inference by bucket elimination: messages up a junction tree, posteriors back down.

The primitives consume the store and return it, since it may fill half of the machine's memory.
"""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.graphs import Buckets, GraphBackend

ZERO = float("-inf")


def clique_work(buckets: Buckets, bucket: int) -> int:
    """The clique's entries, times the inputs that each is read from."""
    separator = buckets.message_start[bucket + 1] - buckets.message_start[bucket]
    n_inputs = buckets.input_start[bucket + 1] - buckets.input_start[bucket]
    return int(separator * buckets.shape[buckets.axis_start[bucket]] * n_inputs)


@Form.IRREGULAR
def solve(
    backend: GraphBackend,
    buckets: Buckets,
    store: Array,
    maximise: bool,
    log_scales: Array,
    assignment: Array,
) -> Array:
    """Leave the marginals in the store or, when maximising, the best values in `assignment`.

    `log_scales` add up to log Z, or to the best log weight. At a zero it stops.
    """
    n_buckets, done = len(log_scales), 0
    for bucket in range(n_buckets):
        store, log_scales[bucket] = backend.send_up(buckets, store, bucket, maximise)
        work = clique_work(buckets, bucket)
        if log_scales[bucket] == ZERO or backend.interrupted(done, work):
            return store
        done += work
    for bucket in range(n_buckets - 1, -1, -1):
        if maximise:
            assignment[bucket] = backend.best_value(buckets, store, bucket, assignment)
        else:
            store = backend.send_down(buckets, store, bucket)
        work = clique_work(buckets, bucket)
        if backend.interrupted(done, work):
            break
        done += work
    return store
