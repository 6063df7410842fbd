"""`Outline`: a factored model with x listed and θ not. Each table is a list of `Branches`."""

from functools import cached_property

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import distinct, runs
from dfg.model.factored.cases import Branches, Cases
from dfg.model.factored.compiled import Compiled, Digits
from dfg.model.factored.diagram import Diagram

PROBES = 64  # rows from which the number of moves is foreseen


class Outline:
    """An episode that has ended stays where it is, whatever the action.

    Attributes:
        sensing: (A + 1,) for each action, and for the start, a number that is the same if the
            sensors are. The start's is 0.
    """

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.n_actions = compiled, len(compiled.scope.actions)
        self.n_states = compiled.x.size
        limits.FLAT_VALUES.check(self.n_states, "The variables that change or are seen")
        limits.FLAT_ENTRIES.check(self.n_states * self.n_actions, "The moves")
        self.cases = Cases(compiled.sizes, compiled.x, compiled.theta)
        self.states = Branches.of(np.arange(self.n_states))
        roots = np.array([np.zeros(self.n_actions + 1, int), *(d.roots for d in compiled.sensors)])
        kind = distinct(roots.T)[1]
        number = {k: i for i, k in enumerate(dict.fromkeys([kind[-1], *kind]))}
        self.sensing = np.array([number[k] for k in kind])

    @cached_property
    def examples(self) -> Array:
        """A root of the sensors for each number in `sensing`."""
        examples = np.unique(self.sensing, return_index=True)[1]
        examples[0] = self.n_actions
        return examples

    @cached_property
    def _living_and_ended(self) -> tuple[Branches, Branches]:
        living, ended = self.states, self.states.take(slice(0))
        for ending in filter(None, (self.compiled.terminal, self.compiled.success)):
            living, ends = self.cases.flags(ending, ending.roots[0], living)
            living, ended = living.take(~ends), ended.beside(living.take(ends))
        return living, ended

    @property
    def living(self) -> Branches:
        return self._living_and_ended[0]

    @property
    def ended(self) -> Branches:
        return self._living_and_ended[1]

    def with_actions(self, rows: Branches) -> Branches:
        """Each row under each action, as the item x · A + u."""
        limits.FLAT_ENTRIES.check(len(rows.item) * self.n_actions, "The moves")
        parent, action = runs(np.full(len(rows.item), self.n_actions))
        return rows.take(parent)._replace(item=rows.old[parent] * self.n_actions + action)

    def roots(self, diagram: Diagram, rows: Branches) -> Array:
        return diagram.roots[rows.item % self.n_actions]

    @cached_property
    def moves(self) -> Branches:
        """Those of episodes that go on, with their chances."""
        living = self.living
        if (n_rows := len(living.item) * self.n_actions) > 100 * PROBES:
            row, action = np.divmod(np.random.default_rng(0).choice(n_rows, PROBES), self.n_actions)
            sample = living.take(row)._replace(item=action)
            self._stepped(sample, n_rows / PROBES)
        return self._stepped(self.with_actions(living), 1)

    def _stepped(self, rows: Branches, stands_for: float) -> Branches:
        compiled, cases = self.compiled, self.cases
        for v in compiled.step_order:
            step = compiled.steps[v]
            if (moves := step.roots != compiled.idle[v]).any():
                moving = moves[rows.item % self.n_actions]
                moved, still = rows.take(moving), rows.take(~moving)
                moved, leaves = cases.follow(step, self.roots(step, moved), moved)
                moved = cases.settle(step, moved, leaves, cases.stride(v), compiled.sizes[v])
                rows = still.beside(moved)
            if (foreseen := len(rows.item) * stands_for) > 2 * limits.FLAT_ENTRIES.most:
                raise limits.FLAT_ENTRIES.passed(foreseen, "The moves, roughly and at the least")
        return rows

    def permitted(self, rows: Branches) -> tuple[Branches, Array]:
        """For rows `with_actions`, in which the episode goes on."""
        if (allowed := self.compiled.allowed) is None:
            return rows, np.ones(len(rows.item), bool)
        return self.cases.flags(allowed, self.roots(allowed, rows), rows)

    def sights(self, k: int, root: int) -> tuple[Branches, Array]:
        """A sensor's leaf in each state."""
        sensor = self.compiled.sensors[k]
        return self.cases.follow(sensor, sensor.roots[root], self.states)

    def columns(self, k: int, leaves: Array) -> Array:
        """Those leaves as distributions, with a first axis for the outcome."""
        sensor, n_outcomes = self.compiled.sensors[k], len(self.compiled.scope.outcomes[k])
        limits.FLAT_ENTRIES.check(
            n_outcomes * leaves.size, f"Sensor {self.compiled.scope.sensors[k]}"
        )
        owner, offset = runs(np.diff(sensor.start)[leaves.ravel()])
        entry, table = (
            sensor.start[leaves.ravel()][owner] + offset,
            np.zeros((n_outcomes, leaves.size)),
        )
        table[sensor.target[entry], owner] = sensor.weight[entry]
        return table.reshape(n_outcomes, *leaves.shape)

    def paid(self, term: Diagram, rows: Branches, actions: Array) -> tuple[Branches, Array]:
        """A reward term's expectation over the outcomes that it reads. `actions` are by item."""
        compiled, cases, first = self.compiled, self.cases, 2 * len(self.compiled.sizes)
        read = [slot - first for slot in term.reads() if slot >= first]
        outcomes = Digits(read, [*map(len, compiled.scope.outcomes)]) if read else None
        if outcomes is not None:
            limits.FLAT_ENTRIES.check(outcomes.size, "The outcomes that one reward reads")
            for k, size, stride in zip(read, outcomes.sizes, outcomes.strides, strict=True):
                sensor = compiled.sensors[k].on_next_state(len(compiled.sizes))
                rows, leaves = cases.follow(sensor, sensor.roots[actions[rows.item]], rows)
                rows = cases.settle(sensor, rows, leaves, self.n_states * stride, size)
        rows, amounts = cases.numbers(term, term.roots[actions[rows.item]], rows, outcomes)
        return rows, amounts * rows.weight


def first_belief(compiled: Compiled, digits: Digits) -> Array:
    """The start of x, or of θ."""
    cases, rows = (
        Cases(compiled.sizes, digits, Digits([], compiled.sizes)),
        Branches.of(np.zeros(1, int)),
    )
    for v in filter({*digits.members}.__contains__, compiled.start_order):
        start = compiled.starts[v]
        rows, leaves = cases.follow(start, start.roots[0], rows)
        rows = cases.settle(start, rows, leaves, cases.stride(v), compiled.sizes[v])
    return np.bincount(rows.new, rows.weight, digits.size)
