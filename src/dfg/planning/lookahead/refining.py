"""Improving a solution while it is played, where an agent has been led off its path."""

from functools import cached_property

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.planning.lookahead import memory
from dfg.planning.lookahead.scale import Scale
from dfg.planning.lookahead.search import LEAST_STATE, TARGET_OF_GAP
from dfg.planning.lookahead.solution import Solution
from dfg.planning.lookahead.vectors import Held, Vectors
from dfg.planning.lookahead.worker import Worker
from dfg.schemes.lookahead.trials import Bounds

STEP_WORK = 1e6  # for each kind of trial: a few milliseconds together
NO_GAIN = 1e-3  # of the value
UNUSUAL = 2.0  # times the gap at the start
LONGEST_REST = 32  # steps, after searches that gained nothing


def _working_copy(policy: Vectors) -> Vectors:
    """Quick to make: it has no points, and shares the archive, since no old vector makes way."""
    (vectors, archive, old), n_blocks = policy.bounds, len(policy.process.first) - 1
    # By a clock that starts again, none is stale.
    vectors = memory.copied(vectors, vectors.n_used[0] + 2 * memory.LEAST_ROOM)._replace(
        growth=memory.ARCHIVE_GROWTH
    )
    points = memory.new_shelves((*old.informed.shape[:2], 0), n_blocks, memory.POINT_GROWTH)
    ceiling = old._replace(corners=old.corners.copy(), points=points)
    bounds = Bounds(vectors, archive._replace(growth=0.0), ceiling)
    return Vectors(policy.process, bounds, policy.hastened)


class Refinement:
    """One agent's own copy of a solution, made when it is first needed.

    Attributes:
        solution: the original or the copy.
    """

    def __init__(self, solution: Solution) -> None:
        self.solution, self._scale = solution, Scale.of(solution.solved.problem)
        self._is_own, self._rest, self._resting = False, 0, 0

    def choose(self, held: Held, steps_left: int | None) -> Array:
        """The action for one belief, perhaps after a brief search from it."""
        policy = self.solution.solved.policy
        if not isinstance(policy, Vectors) or len(held.state) == 0:
            return self.solution.choose(held, steps_left)
        held = Held(held.item, held.state, held.weight / held.weight.sum(), 1)
        values, stage = policy.action_values(held, steps_left), policy.stage(steps_left)
        before = max(values[0].tolist())
        notable = NO_GAIN * self._scale.size(before)
        informed = held.weight @ policy.bounds.ceiling.informed[stage].take(held.state, axis=0)
        gap, self._resting = max(informed.tolist()) - before, self._resting - 1
        # After each search in vain it rests twice as long, but not where the policy falls much
        # further short of an informed agent than it does at the start.
        if gap > notable and (self._resting < 0 or gap > UNUSUAL * self._usual_gap):
            policy = self._searched(
                policy if self._is_own else _working_copy(policy), held, stage, gap
            )
            self.solution, self._is_own = self.solution.with_policy(policy), True
            values = policy.action_values(held, steps_left)
            is_useful = values.max() - before > notable
            self._rest = self._resting = 0 if is_useful else min(2 * self._rest + 1, LONGEST_REST)
        return self.solution.choose(held, steps_left, values)

    @cached_property
    def _usual_gap(self) -> float:
        problem, policy, lower, _ = self.solution.solved
        assert isinstance(policy, Vectors)
        return float(problem.start @ policy.bounds.ceiling.informed[-1].max(axis=1)) - lower

    def _searched(self, policy: Vectors, held: Held, stage: int, gap: float) -> Vectors:
        openings, starts = policy.parts(held)
        openings.rows["chance"] = np.add.reduceat(held.weight, starts)
        worker = Worker(policy.process, policy.bounds, policy.clock, seed=3)
        worker.walker.negligible = self._scale.negligible(LEAST_STATE, self.solution.value)
        for probes in False, self.solution.solved.problem.sensing.is_complete:
            worker.start_from(openings, stage)
            worker.walker.probes = probes
            worker.walker.target = gap * (TARGET_OF_GAP if probes else NO_GAIN)
            worker.run(STEP_WORK / searching().SLOWNESS)
        return Vectors(policy.process, worker.bounds, policy.hastened, worker.clock)
