"""When to back a pool of beliefs up at every stage, and which beliefs."""

import numpy as np

from dfg.planning.lookahead.worker import Worker

LEAST_HORIZON = 8  # with a shorter one, trials alone do as well
N_REMEMBERED, FIRST_POOL, POOL_GROWTH = 20_000, 12, 2.0
# Rehearsing after a pass, as a share of its work: at least this, and this over the horizon.
LEAST_REST, REST_BY_HORIZON = 0.5, 32
FIRST_REST = 2e6
SAME_DIGITS = 3  # beliefs that agree to this many are one


class Passes:
    """Lets a worker take turns at rehearsing and at passes, each with a larger pool."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._size = worker, FIRST_POOL
        self._began: float | None = None
        self._next = worker.clock + FIRST_REST

    @property
    def is_in_first(self) -> bool:
        return self._worker.walker.pass_stage > 0 and self._size == FIRST_POOL

    def attend(self) -> None:
        """Call it between two rounds."""
        worker, walker = self._worker, self._worker.walker
        if walker.pass_stage > 0:
            return
        if self._began is not None:
            rest = max(LEAST_REST, REST_BY_HORIZON / walker.root)
            self._next = worker.clock + rest * (worker.clock - self._began)
            self._began, walker.n_met = None, 0
            self._size = int(POOL_GROWTH * self._size)
        elif worker.clock >= self._next and walker.n_met > 0:
            met = worker.trial.met
            rows = met.rows[: walker.n_met]
            states, weights = met.state[: rows[-1].end], met.weight[: rows[-1].end]
            keys = np.add.reduceat(weights.round(SAME_DIGITS) * np.sin(states + 1.0), rows["start"])
            _, first, counts = np.unique(keys, return_index=True, return_counts=True)
            commonest = first[np.lexsort((np.sin(first), -counts))[: self._size]]
            # Nothing more is remembered during a pass, so the pool can share these entries.
            worker.trial = worker.trial._replace(pool=met._replace(rows=rows[commonest]))
            self._began, walker.pass_stage, walker.pass_row = worker.clock, 1, 0
