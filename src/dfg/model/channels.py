"""The observation channels as a model keeps them, and reading them from what was given."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index, distinct
from dfg.errors import InvalidInputError
from dfg.model.compact import Noiseless, Shared, one_for_each_state, state_index


class TableChannel(NamedTuple):
    tables: Array  # (n, Y, H|1) distinct
    index: Array  # (S,)

    @property
    def n_outcomes(self) -> int:
        return self.tables.shape[1]

    @property
    def n_hypotheses(self) -> int:
        return self.tables.shape[2]

    def chances(self, outcomes: Array, states: Array, thetas: Array) -> Array:
        """B[y, x, θ], for arrays that broadcast."""
        return self.tables[self.index[states], outcomes, thetas % self.n_hypotheses]

    def rows(self, states: Array, thetas: Array) -> Array:
        """B[:, x, θ] for each pair, of shape (pairs, Y)."""
        return self.tables[self.index[states], :, thetas % self.n_hypotheses]

    def certain_outcomes(self, states: Array, thetas: Array) -> Array | None:
        """What each pair shows, or None if there is noise in any."""
        at = self.index[states], thetas % self.n_hypotheses
        return self.tables.argmax(axis=1)[at] if (self.tables.max(axis=1)[at] == 1).all() else None


class NoiselessChannel(NamedTuple):
    outcome: Array  # (S,)
    n_outcomes: int
    n_hypotheses: int = 1

    def chances(self, outcomes: Array, states: Array, thetas: Array) -> Array:
        return 1.0 * (self.outcome[states] == outcomes)

    def certain_outcomes(self, states: Array, thetas: Array) -> Array:
        return self.outcome[states]


Channel = TableChannel | NoiselessChannel


Stated = tuple[Array | None, Array]  # tables (n, Y, H|1) and each state's; or None and its outcome


def merged(tables: Array | None, index: Array) -> Channel:
    """A stated channel, with each distinct table once."""
    if tables is None:
        return NoiselessChannel(index, int(index.max()) + 1)
    tables, position = distinct(tables)
    return TableChannel(tables, as_index(position)[index])


def read_channels(observation: Any, n_states: int) -> list[Stated]:
    """Check a (K, Y, S, H) table, or a list of channels: (Y, S, H), `Shared` or `Noiseless`."""
    if observation is None:
        return []
    if isinstance(observation, Shared | Noiseless):
        kind = type(observation).__name__
        raise InvalidInputError(f"observation must list its channels: write [{kind}(...)].")
    if not isinstance(observation, Sequence) or isinstance(observation, str):
        table = checks.numbers("observation", observation)
        table = checks.distributions("observation", table, 1, "k, y, x, θ")
        _check_states("observation", table.shape, n_states, "k, y, x, θ")
        return [_channel(channel, np.arange(n_states)) for channel in table]
    return [_read(f"observation[{k}]", given, n_states) for k, given in enumerate(observation)]


def _read(name: str, given: Any, n_states: int) -> Stated:
    if isinstance(given, Noiseless):
        name = f"{name}.outcome"
        outcome = checks.indices(name, given.outcome, n_states, "an outcome")
        return None, as_index(one_for_each_state(name, outcome, n_states))
    shared = isinstance(given, Shared)
    table = checks.numbers(name, given.table if shared else given)
    table = checks.distributions(name, table, 0, "y, x, θ")
    if not shared:
        _check_states(name, table.shape, n_states, "y, x, θ")
    index = state_index(name, given, table.shape[1], n_states) if shared else np.arange(n_states)
    return _channel(table, index)


def _check_states(name: str, shape: tuple[int, ...], n_states: int, axes: str) -> None:
    if shape[-2] != n_states:
        raise InvalidInputError(
            f"{name} has shape {shape}, but the transitions have {n_states} states. "
            f"Its axes must be ({axes})."
        )


def _channel(table: Array, index: Array) -> Stated:
    # Adding makes the model's own copy, and turns -0.0 into 0.0.
    return np.add(table.transpose(1, 0, 2), 0.0, order="C"), as_index(index)
