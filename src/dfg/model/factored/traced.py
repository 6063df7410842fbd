"""The filter's flat tables for a factored model of which JAX is tracing some numbers.

Which edges and sensor tables there are cannot depend on such numbers. So the model is flattened
with positive ones in their place, and the traced ones are then gathered onto the result.
"""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, limits
from dfg.core.arrays import logs
from dfg.model.factored.model import FactoredModel
from dfg.model.factored.parts import Parts
from dfg.model.factored.tables import ACTION, Holds, is_traced
from dfg.protocol.filtering import Likelihoods, Moves


def _all_parts(model: FactoredModel) -> list[Any]:
    return [part for own in model.parts if type(own) is tuple for part in own]


def has_traced_tables(model: Any) -> bool:
    return isinstance(model, FactoredModel) and any(map(is_traced, _all_parts(model)))


def _stand_in(rng: np.random.Generator, part: Any) -> Any:
    """With rows that all differ, so that none is merged with another."""
    if not is_traced(part):
        return part
    numbers, table = 1 + rng.random(part.numbers.shape), copy(part)
    holds = Holds.NUMBERS if part.holds is Holds.NUMBERS else Holds.COUNTS
    vars(table).update(numbers=numbers, holds=holds, earlier=None)
    return table


class TracedTables:
    """Attributes:
    flat: the model's flat form, with the wrong numbers wherever they are traced.
    """

    def __init__(self, model: FactoredModel) -> None:
        stand_in = partial(_stand_in, np.random.default_rng(0))
        fields: Any = (
            tuple(map(stand_in, own)) if type(own) is tuple else own for own in model.parts
        )
        self._traced, self.plain = model.parts, model.with_parts(Parts(*fields))
        self.flat = self.plain.flattening.stated

    @property
    def moves(self) -> Moves:
        edges, xp = self.flat.dynamics, active().xp
        limits.FLAT_ENTRIES.check(edges.n_edges * self.flat.n_hypotheses, "The traced moves")
        weights, goes_on = logs(edges.probabilities()), ~self.flat.ends_at(edges.source)
        slots = self.values(edges.source) + self.values(edges.target)
        for v, step in enumerate(self._traced.steps):
            if is_traced(step):
                chosen = slots, edges.action[:, None], slots[len(slots) // 2 + v]
                change = _log_entries(step, *chosen) - _log_entries(
                    self.plain.parts.steps[v], *chosen
                )
                weights = weights + xp.where(goes_on, change, 0.0)
        lists = edges.source, edges.action, edges.target, np.arange(edges.n_edges)
        return Moves._make((*(own.astype(np.int32) for own in lists), weights))

    def holding(self, model: FactoredModel) -> "TracedTables":
        """The same, for a model with other numbers in the traced tables."""
        other = copy(self)
        other._traced = model.parts
        return other

    @property
    def sensor_tables(self) -> list[Array]:
        """Each channel's logs, with axes (y, x, θ)."""
        flat, xp, tables = self.flat, active().xp, list[Array]()
        n_states, n_hypotheses = flat.n_states, flat.n_hypotheses
        limits.FLAT_ENTRIES.check(
            sum(flat.n_outcomes) * n_states * n_hypotheses, "The traced sensors"
        )
        states = np.arange(n_states)
        parts: list[Any] = [None] * sum(self.plain.scope.seen) + [*self._traced.sensors]
        roots = self.plain.flattening.outline.examples[states // self.plain.n_states]
        for channel, part in zip(flat.channels, parts, strict=True):
            y, x, theta = np.indices((channel.n_outcomes, n_states, n_hypotheses))
            table = logs(channel.chances(y, x, theta))
            if is_traced(part):
                is_real = (y < part.numbers.shape[-1]) & (roots[x] < len(part.controls))
                entries = _log_entries(part, self.values(states), roots[x] * is_real, y * is_real)
                table = xp.where(is_real, entries, table)
            tables.append(xp.asarray(table))
        return tables

    @property
    def likelihoods(self) -> Likelihoods:
        flat, xp = self.flat, active().xp
        n_states, n_hypotheses = flat.n_states, flat.n_hypotheses
        tables = [table.swapaxes(0, 1).ravel() for table in self.sensor_tables]
        sizes = np.repeat(flat.n_outcomes, n_states) * n_hypotheses
        lists = (
            np.arange(len(sizes)).reshape(-1, n_states),
            sizes.cumsum() - sizes,
            np.full(len(sizes), n_hypotheses),
            0 * sizes,
            np.arange(n_hypotheses)[None],
        )
        return Likelihoods._make(
            (*(own.astype(np.int32) for own in lists), xp.concatenate([np.zeros(0), *tables]))
        )

    def values(self, states: Array) -> list[Array]:
        """Each variable's position, with axes (state|1, θ|1)."""
        x, theta = self.plain.compiled.x, self.plain.compiled.theta
        values = dict(zip(x.members, x.values(states % x.size)[:, :, None], strict=True))
        values |= zip(theta.members, theta.values(np.arange(theta.size))[:, None], strict=True)
        return [values[v] for v in sorted(values)]


def _log_entries(table: Any, slots: list[Array], roots: Array, outcomes: Array) -> Array:
    numbers = table.numbers / table.numbers.sum(axis=-1, keepdims=True)
    index = [table.controls[roots] if slot == ACTION else slots[slot] for slot in table.parents]
    return active().safe_log(active().xp.asarray(numbers))[*np.broadcast_arrays(*index, outcomes)]
