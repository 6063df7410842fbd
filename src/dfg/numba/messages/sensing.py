"""The observation channels, on the distinct tables and columns of `Sensors`."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.logspace import blend_into
from dfg.numba.support.compiler import compiled
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import ZERO, larger
from dfg.numba.support.vector import soft_max
from dfg.numba.tables import zeros
from dfg.protocol.messages import HARDENING_DAMPING, HARDENING_ROUND, HARDENING_TOLERANCE, Sensors


@compiled
def column_masses(sensors: Sensors, theta: Array) -> Array:
    n_columns, _, n_tables = sensors.log_columns.shape
    masses = zeros((len(sensors.column_of), n_columns))
    for h in range(theta.shape[1]):
        mass = math.exp(theta[0, h])
        for partition in range(len(masses)):
            masses[partition, sensors.column_of[partition, h]] += mass
    for partition in range(len(masses)):
        for column in range(n_columns):
            masses[partition, column] = math.log(masses[partition, column])
    out = np.empty((n_columns, 1, n_tables))
    for column in range(n_columns):
        for table in range(n_tables):
            out[column, 0, table] = masses[sensors.partition_of[table], column]
    return out


@compiled
def _by_outcome(columns: Array, masses: Array, channel: Array) -> Array:
    """Σ_θ q(θ) B r(y|x,θ)², of shape (outcomes, tables)."""
    n_columns, n_outcomes, n_tables = columns.shape
    terms, out = np.empty(columns.shape), np.empty((n_outcomes, n_tables))
    for c in range(n_columns):
        for y in range(n_outcomes):
            for n in range(n_tables):
                terms[c, y, n] = columns[c, y, n] + 2 * channel[c, y, n] + masses[c, 0, n]
    soft_max(terms.reshape((n_columns, -1)), 1.0, out.ravel(), np.empty(out.size))
    return out


@compiled
def _damp(old: Array, new: Array, damping: float, sums: Array, scratch: Array) -> None:
    """Blend `old` into `new`, both (outcomes, tables), and normalise each table in place."""
    blend_into(old.ravel(), new.ravel(), damping, new.ravel())
    soft_max(new, 1.0, sums, scratch)
    for y in range(new.shape[0]):
        for n in range(new.shape[1]):
            new[y, n] = new[y, n] - sums[n] if sums[n] > ZERO else ZERO


@compiled
def update_observation(
    columns: Array, masses: Array, channel: Array, outcome: Array, damping: float
) -> tuple[Array, Array, Array]:
    n_columns, n_outcomes, n_tables = columns.shape
    by_outcome, kappa = _by_outcome(columns, masses, channel), np.empty(columns.shape)
    by_table, sums, scratch = np.empty((1, n_tables)), np.empty(n_tables), np.empty(n_tables)
    inverse = np.empty(n_tables)
    for y in range(n_outcomes):
        for n in range(n_tables):
            inverse[n] = -outcome[0, y, n] if outcome[0, y, n] > ZERO else ZERO
            by_outcome[y, n] += inverse[n]
        for c in range(n_columns):
            for n in range(n_tables):
                kappa[c, y, n] = columns[c, y, n] + 2 * channel[c, y, n] + inverse[n]
    soft_max(by_outcome, 1.0, by_table[0], scratch)
    for c in range(n_columns):
        _damp(channel[c], kappa[c], damping, sums, scratch)
    _damp(outcome[0], by_outcome, damping, sums, scratch)
    return by_table, kappa, by_outcome.reshape(outcome.shape)


@compiled
def _take(values: Array, tables: Array) -> Array:
    out = np.empty((values.shape[0], values.shape[1], tables.size))
    for c in range(values.shape[0]):
        for y in range(values.shape[1]):
            for n in range(tables.size):
                out[c, y, n] = values[c, y, tables[n]]
    return out


@compiled
def _settle(columns: Array, masses: Array, tables: Array, limit: Array, rounds: int) -> float:
    """Iterate the given tables side by side, writing each one's channel into `limit`."""
    columns, masses = _take(columns, tables), _take(masses, tables)
    channel, outcome = zeros(columns.shape), zeros((1, columns.shape[1], tables.size))
    moving, residual = np.empty(tables.size, np.int64), 0.0
    for turn in range(rounds):
        for _ in range(HARDENING_ROUND):
            old = channel
            _, channel, outcome = update_observation(
                columns, masses, old, outcome, HARDENING_DAMPING
            )
        count, residual = 0, 0.0
        for n in range(channel.shape[2]):
            growth = 0.0
            for c in range(channel.shape[0]):
                for y in range(channel.shape[1]):
                    new = limit[c, y, tables[n]] = channel[c, y, n]
                    if new > old[c, y, n]:
                        growth = larger(growth, (new - old[c, y, n]) / (1 + abs(new)))
            if growth > HARDENING_TOLERANCE:
                moving[count], tables[count] = n, tables[n]
                count, residual = count + 1, larger(residual, growth)
        work = HARDENING_ROUND * columns.size
        if count == 0 or interrupted(turn * work, work):
            break
        kept = moving[:count]
        columns, masses = _take(columns, kept), _take(masses, kept)
        channel, outcome = _take(channel, kept), _take(outcome, kept)
    return residual


@compiled
def harden(
    columns: Array, masses: Array, limit: Array, contested: Array | None, rounds: int
) -> tuple[Array, Array, Array]:
    n_columns, _, n_tables = columns.shape
    by_table, residual = np.empty((1, n_tables)), 0.0
    if contested is not None:  # given None, Numba compiles none of this
        tables, count, limit = np.empty(n_tables, np.int64), 0, limit.copy()
        for table in range(n_tables):
            n_live = 0
            for column in range(n_columns):
                n_live += masses[column, 0, table] > ZERO
            if contested[table] and n_live > 1:
                tables[count] = table
                count += 1
        if count > 0:
            residual = _settle(columns, masses, tables[:count], limit, rounds)
    soft_max(_by_outcome(columns, masses, limit), 0.5, by_table[0], np.empty(n_tables))
    return by_table, limit, residual
