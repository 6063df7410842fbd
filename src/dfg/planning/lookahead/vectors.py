"""A policy over beliefs: sets of vectors, and one step of look-ahead against them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.planning.lookahead import memory
from dfg.protocol.lookahead import ACTION, BELIEF, FORBIDDEN, N_NOTES, Beliefs, Process
from dfg.schemes.lookahead import acting
from dfg.schemes.lookahead.lower import ROUNDING, Desk
from dfg.schemes.lookahead.trials import Bounds


class Held(NamedTuple):
    """A batch of beliefs, as a list of their weights by item and then by state."""

    item: Array
    state: Array
    weight: Array
    n_items: int

    def sums(self, by_entry: Array) -> Array:
        """Rows, one for each entry, added up for each item."""
        if self.n_items == 1:
            return by_entry.sum(axis=0, keepdims=True)
        sums = np.zeros((self.n_items, by_entry.shape[1]))
        np.add.at(sums, self.item, by_entry)
        return sums


def first_best(values: Array, is_open: Array | None) -> Array:
    """In each row, the first open action that is as good as any, but for rounding."""
    values = values if is_open is None else np.where(is_open, values, -1e308)
    if len(values) == 1:  # an agent's step, for which NumPy is slow
        best = max(row := values[0].tolist())
        return np.array([[value >= best - ROUNDING * abs(best) for value in row].index(True)])
    best = values.max(axis=1, keepdims=True)
    return (values >= best - ROUNDING * np.abs(best)).argmax(axis=1)


class Vectors:
    """The bounds that a search left.

    Attributes:
        hastened: about the most that haste adds to a value.
        clock: the work that went into them.
    """

    method = "lookahead"

    def __init__(
        self, process: Process, bounds: Bounds, hastened: float, clock: float = 0.0
    ) -> None:
        self.process, self.bounds, self.hastened, self.clock = process, bounds, hastened, clock
        self._desks: list[Desk] = []  # those that no thread is using

    def __reduce__(self) -> tuple[Any, ...]:
        return Vectors, (self.process, self.bounds, self.hastened, self.clock)

    def copy(self) -> "Vectors":
        """One that a search may change."""
        vectors, archive, old = self.bounds
        ceiling = old._replace(corners=old.corners.copy(), points=memory.copied(old.points))
        bounds = Bounds(memory.copied(vectors), memory.copied(archive), ceiling)
        return Vectors(self.process, bounds, self.hastened, self.clock)

    @property
    def fixed(self) -> Array:
        """The values (stages, Z, policies) of the simple policies that the search started from."""
        return memory.fixed_of(self.bounds.vectors, len(self.process.reward))

    def stage(self, steps_left: int | None) -> int:
        last = len(self.process.haste) - 1
        return last if steps_left is None else min(steps_left, last)

    def parts(self, held: Held) -> tuple[Beliefs, Array]:
        """Each belief's part in each block; and the first entry of each."""
        block = self.process.block_of[held.state]
        if held.n_items == 1 and block[0] == block[-1]:
            starts, rows = np.zeros(1, int), memory.records(1, BELIEF)
            rows[0] = 0, len(block), block[0], 0, 0, 1.0
        else:
            key = held.item * len(self.process.first) + block
            edges = np.flatnonzero(np.diff(key, prepend=-1, append=-1))
            starts, rows = edges[:-1], memory.records(len(edges) - 1, BELIEF)
            rows["start"], rows["end"], rows["block"] = starts, edges[1:], block[starts]
        return Beliefs(rows, held.state, held.weight), starts

    def action_values(self, held: Held, steps_left: int | None) -> Array:
        """(N, A). A belief over several blocks is valued as if the agent will be told which."""
        (beliefs, starts), process = self.parts(held), self.process
        values = np.empty((len(starts), len(process.sensor)))
        desk = self._desks.pop() if self._desks else memory.new_desk(process, -np.inf)
        tables = process, *self.bounds[:2], self.stage(steps_left), beliefs, desk, values
        searching().run(acting.look_ahead, *tables)
        self._desks.append(desk)
        if len(starts) == 1 == held.n_items:
            return values
        return held._replace(item=held.item[starts]).sums(values)

    def choose(self, held: Held, steps_left: int | None, is_open: Array | None) -> Array:
        return first_best(self.action_values(held, steps_left), is_open)

    def listed(self, steps_left: int | None, worst: float) -> tuple[Array, Array]:
        """The vectors (M, Z) and their first actions. Outside its block each is the `worst`."""
        process, stage = self.process, self.stage(steps_left)
        n_states, n_actions = process.reward.shape
        # Where an action is forbidden, the policy that always takes it was given another.
        blind = np.where(process.reward > FORBIDDEN, self.fixed[stage, :, :n_actions], FORBIDDEN)
        is_own = np.logical_and.reduceat(process.reward > FORBIDDEN, process.first[:-1])
        tables = [np.where(is_own[process.block_of], blind, np.minimum(blind, worst)).T]
        actions = [np.arange(n_actions)]
        for shelves in self.bounds[:2]:
            for block, table in memory.tables(shelves, process.first, slice(stage, stage + 1)):
                own = table[:, shelves.n_fixed :]
                tables.append(np.full((own.shape[1], n_states), worst))
                tables[-1][:, process.block_of == block] = own[:-N_NOTES].T
                actions.append(own[ACTION - N_NOTES].astype(int))
        return np.concatenate(tables), np.concatenate(actions)


class Deferred(Vectors):
    """The first bounds of a search that had no time even to lay them out; they are on first use."""

    def __init__(self, process: Process, lay_out: Callable[[], Bounds], hastened: float) -> None:
        self.process, self._lay_out, self.hastened = process, lay_out, hastened
        self.clock, self._desks = 1.0, []

    @cached_property
    def bounds(self) -> Bounds:  # type: ignore[override]
        return self._lay_out()
