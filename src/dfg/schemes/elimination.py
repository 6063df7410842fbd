"""Exact inference by bucket elimination: messages up a junction tree, posteriors back down.

The primitives consume the store and return it, since it may fill half of the machine's memory.
"""

from dfg.graph_records import Buckets
from dfg.protocol import Backend
from dfg.records import Array

ZERO = float("-inf")


def solve(
    backend: Backend,
    buckets: Buckets,
    store: Array,
    maximise: bool,
    log_scales: Array,
    assignment: Array,
) -> Array:
    """Leave the marginals in the store or, when maximising, the best values in `assignment`.

    `log_scales` add up to log Z, or to the best log weight. At a zero it stops.
    """
    n_buckets = len(log_scales)
    for bucket in range(n_buckets):
        store, log_scales[bucket] = backend.send_up(buckets, store, bucket, maximise)
        if log_scales[bucket] == ZERO:
            return store
    for bucket in range(n_buckets - 1, -1, -1):
        if maximise:
            assignment[bucket] = backend.best_value(buckets, store, bucket, assignment)
        else:
            store = backend.send_down(buckets, store, bucket)
    return store
