"""The filter's flat tables for a factored model of which JAX is tracing some numbers.

Which edges and sensor tables there are cannot depend on such numbers. So the model is flattened
with positive ones in their place, and the traced ones are then gathered onto the result.
"""

from copy import copy
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, limits
from dfg.core.arrays import logs
from dfg.model.factored.model import FactoredModel
from dfg.model.factored.parts import Parts
from dfg.model.factored.tables import ACTION, Holds, Table
from dfg.protocol.filtering import Likelihoods, Moves


def _is_traced(part: Any) -> bool:
    return isinstance(part, Table) and not isinstance(part.numbers, np.ndarray)


def _all_parts(model: FactoredModel) -> list[Any]:
    return [part for own in model.parts if type(own) is tuple for part in own]


def has_traced_tables(model: Any) -> bool:
    return isinstance(model, FactoredModel) and any(map(_is_traced, _all_parts(model)))


def _stand_in(part: Any) -> Any:
    """With rows that all differ, so that none is merged with another."""
    if not _is_traced(part):
        return part
    numbers, table = 1 + np.random.default_rng(0).random(part.numbers.shape), copy(part)
    holds = Holds.NUMBERS if part.holds is Holds.NUMBERS else Holds.COUNTS
    vars(table).update(numbers=numbers, holds=holds)
    return table


class TracedTables:
    """Attributes:
    flat: the model's flat form, with the wrong numbers wherever they are traced.
    """

    def __init__(self, model: FactoredModel) -> None:
        fields: Any = (
            tuple(map(_stand_in, own)) if type(own) is tuple else own for own in model.parts
        )
        self._traced, self._plain = model.parts, model.with_parts(Parts(*fields))
        self.flat = self._plain.flattening.stated

    @property
    def moves(self) -> Moves:
        edges, xp = self.flat.dynamics, active().xp
        limits.FLAT_ENTRIES.check(edges.n_edges * self.flat.n_hypotheses, "The traced moves")
        weights, goes_on = logs(edges.probabilities()), ~self.flat.ends_at(edges.source)
        slots = self._values(edges.source) + self._values(edges.target)
        for v, step in enumerate(self._traced.steps):
            if _is_traced(step):
                chosen = slots, edges.action[:, None], slots[len(slots) // 2 + v]
                change = _log_entries(step, *chosen) - _log_entries(
                    self._plain.parts.steps[v], *chosen
                )
                weights = weights + xp.where(goes_on, change, 0.0)
        lists = edges.source, edges.action, edges.target, np.arange(edges.n_edges)
        return Moves._make((*(own.astype(np.int32) for own in lists), weights))

    @property
    def likelihoods(self) -> Likelihoods:
        flat, xp, tables = self.flat, active().xp, list[Array]()
        n_states, n_hypotheses = flat.n_states, flat.n_hypotheses
        limits.FLAT_ENTRIES.check(
            sum(flat.n_outcomes) * n_states * n_hypotheses, "The traced sensors"
        )
        states = np.arange(n_states)
        parts: list[Any] = [None] * sum(self._plain.scope.seen) + [*self._traced.sensors]
        roots = self._plain.flattening.outline.examples[states // self._plain.n_states]
        for channel, part in zip(flat.channels, parts, strict=True):
            y, x, theta = np.indices((channel.n_outcomes, n_states, n_hypotheses))
            table = logs(channel.chances(y, x, theta))
            if _is_traced(part):
                is_real = (y < part.numbers.shape[-1]) & (roots[x] < len(part.controls))
                entries = _log_entries(part, self._values(states), roots[x] * is_real, y * is_real)
                table = xp.where(is_real, entries, table)
            tables.append(table.swapaxes(0, 1).ravel())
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

    def _values(self, states: Array) -> list[Array]:
        """Each variable's position, with axes (state|1, θ|1)."""
        x, theta = self._plain.compiled.x, self._plain.compiled.theta
        values = dict(zip(x.members, x.values(states % x.size)[:, :, None], strict=True))
        values |= zip(theta.members, theta.values(np.arange(theta.size))[:, None], strict=True)
        return [values[v] for v in sorted(values)]


def _log_entries(table: Any, slots: list[Array], roots: Array, outcomes: Array) -> Array:
    numbers = table.numbers
    if table.holds is Holds.COUNTS:
        numbers = numbers / numbers.sum(axis=-1, keepdims=True)
    index = [table.controls[roots] if slot == ACTION else slots[slot] for slot in table.parents]
    return active().safe_log(active().xp.asarray(numbers))[*np.broadcast_arrays(*index, outcomes)]
