"""The observation channels, reduced to their distinct tables and θ columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import as_index, distinct, logs
from dfg.model.channels import Channel, TableChannel
from dfg.protocol.filtering import Likelihoods
from dfg.protocol.messages import Sensors

ROUNDING = 5e-7  # entries of one table this close, relatively, are equal: four float32 steps


class Group(NamedTuple):
    """The distinct tables of one shape."""

    columns: Array  # (n, widest, Y), padded with zeros
    column_of: Array  # (n, H)
    width: Array  # (n,)
    noiseless: bool = False  # table y shows outcome y, and `columns` holds only that entry


def _snapped(tables: Array) -> Array:
    """Make equal the entries of a table that differ only by rounding.

    The channel update doubles any difference between columns at each iteration, and would turn
    noise into curiosity.
    """
    flat = tables.reshape(len(tables), -1)
    order = np.argsort(flat, axis=1)
    ascending = np.take_along_axis(flat, order, 1)
    distinct_value = np.diff(ascending, axis=1, prepend=-1.0) > ROUNDING * ascending
    first = np.maximum.accumulate(np.where(distinct_value, np.arange(flat.shape[1]), 0), axis=1)
    snapped = np.empty_like(flat)
    np.put_along_axis(snapped, order, np.take_along_axis(ascending, first, 1), 1)
    snapped = snapped.reshape(tables.shape)
    return checks.rescaled(snapped, snapped.sum(axis=1, keepdims=True))


def _group(tables: Array, n_hypotheses: int) -> Group:
    n, n_outcomes, given = tables.shape
    values, value_of = distinct(tables.transpose(0, 2, 1).reshape(-1, n_outcomes))
    keys = np.repeat(np.arange(n), given) * len(values) + value_of
    keys, position = np.unique(keys, return_inverse=True)
    table, value = np.divmod(keys, len(values))
    start = np.searchsorted(table, np.arange(n + 1))
    width = np.diff(start)
    columns = np.zeros((n, width.max(), n_outcomes))
    columns[table, np.arange(len(keys)) - start[table]] = values[value]
    column_of = as_index(position.reshape(n, given) - start[:-1, None])
    return Group(columns, np.broadcast_to(column_of, (n, n_hypotheses)), width)


def _groups(
    channels: Sequence[Channel], n_states: int, n_hypotheses: int, snap: bool
) -> tuple[Array, list[Group]]:
    """Each channel's table at each state, as a number that counts through the groups."""
    table_of = np.empty((len(channels), n_states), np.uint32)
    by_shape: dict[tuple[int, ...], dict[int, TableChannel]] = defaultdict(dict)
    n_before = 0  # the noiseless channels come first, and share their tables
    for k, channel in enumerate(channels):
        if isinstance(channel, TableChannel):
            by_shape[channel.tables.shape[1:]][k] = channel
        else:
            table_of[k], n_before = channel.outcome, max(n_before, channel.n_outcomes)
    groups = []
    if n_before:
        groups.append(_group(np.ones((n_before, 1, 1)), n_hypotheses)._replace(noiseless=True))
    for members in by_shape.values():
        tables = np.concatenate([channel.tables for channel in members.values()])
        tables, position = distinct(_snapped(tables) if snap else tables)
        ends = np.cumsum([len(channel.tables) for channel in members.values()])
        for k, own in zip(members, np.split(position, ends[:-1]), strict=True):
            table_of[k] = (n_before + own)[members[k].index]
        groups.append(_group(tables, n_hypotheses))
        n_before += len(tables)
    return table_of, groups or [_group(np.ones((1, 1, 1)), n_hypotheses)]


def _partitions(groups: list[Group]) -> tuple[Array, Array]:
    """Each table's way of dividing the hypotheses, and the distinct ways."""
    column_of, partition_of = distinct(np.concatenate([group.column_of for group in groups]))
    return as_index(partition_of), as_index(column_of)


def _laid_out(group: Group) -> tuple[Array, Array]:
    """A group's entries in one list, and where each table starts in it."""
    columns, _, width, noiseless = group
    if noiseless:
        # The tables overlap: each is a window on one list of zeros with a 1 in the middle.
        last = len(columns) - 1
        return 1.0 * (np.arange(2 * last + 1) == last), last - np.arange(last + 1)
    real = np.arange(columns.shape[1]) < width[:, None, None]
    sizes = width * columns.shape[2]
    return columns.mT[np.broadcast_to(real, columns.mT.shape)], np.cumsum(sizes) - sizes


def likelihoods(channels: Sequence[Channel], n_states: int, n_hypotheses: int) -> Likelihoods:
    """The channels for the filter, exactly as given."""
    table_of, groups = _groups(channels, n_states, n_hypotheses, snap=False)
    values, starts = zip(*map(_laid_out, groups), strict=True)
    offsets = np.cumsum([0, *map(len, values[:-1])])
    start = np.concatenate([own + offset for own, offset in zip(starts, offsets, strict=True)])
    width = np.concatenate([group.width for group in groups])
    partition_of, column_of = _partitions(groups)
    log_values = logs(np.concatenate(values))
    return Likelihoods(
        table_of, as_index(start), as_index(width), partition_of, column_of, log_values
    )


def sensors(channels: Sequence[Channel], n_states: int, n_hypotheses: int) -> tuple[Sensors, Array]:
    """The channels for the planner. Each table keeps only the outcomes that it can show.

    Also returns which outcomes those are, of shape (outcomes, tables), with -1 for padding.
    """
    table_of, groups = _groups(channels, n_states, n_hypotheses, snap=True)
    width = np.concatenate([group.width for group in groups])
    possible = [group.columns.any(axis=1) for group in groups]
    n_outcomes = max(shown.sum(axis=1).max() for shown in possible)
    columns = np.zeros((width.max(), n_outcomes, len(width)))
    outcome_of, n_before = np.full((n_outcomes, len(width)), -1), 0
    for group, shown in zip(groups, possible, strict=True):
        table, outcome = np.nonzero(shown)
        slot, place = (np.cumsum(shown, axis=1) - 1)[table, outcome], n_before + table
        columns[: group.columns.shape[1], slot, place] = group.columns[table, :, outcome].T
        outcome_of[slot, place] = table if group.noiseless else outcome
        n_before += len(shown)
    likeliest = (columns == columns.max(axis=1, keepdims=True)) & (columns > 0)
    limit = likeliest / np.maximum(likeliest.sum(axis=1, keepdims=True), 1)
    partition_of, column_of = _partitions(groups)
    contested = contested_tables(columns, likeliest, width)
    contested = contested if contested.any() else None
    record = Sensors(table_of, logs(columns), partition_of, column_of, logs(limit), contested)
    return record, outcome_of


def contested_tables(columns: Array, likeliest: Array, width: Array) -> Array:
    """The tables in which a column may harden to something other than its likeliest outcome.

    A lone column cannot, nor can columns without noise. Nor can two columns that favour opposite
    sides of a two-way outcome: updates keep their order, and an outcome that both abandon is
    pulled back by the one that favours it, however small its mass.
    """
    noiseless = ((columns > 0).sum(axis=1) <= 1).all(axis=0)
    two_way = columns.any(axis=0).sum(axis=0) == 2
    strict = (likeliest.sum(axis=1) <= 1).all(axis=0)
    opposed = (width == 2) & two_way & strict & (likeliest.any(axis=0).sum(axis=0) == 2)
    return ~((width == 1) | noiseless | opposed)


def negentropy(record: Sensors) -> Array:
    """Σ_k Σ_y B log B, of shape (H, S)."""
    log_columns = record.log_columns
    by_column = (np.exp(log_columns) * np.where(log_columns > -np.inf, log_columns, 0.0)).sum(1)
    by_table = np.take_along_axis(by_column, record.column_of[record.partition_of].T, 0)
    total = np.zeros((len(by_table), record.table_of.shape[1]))
    for tables in record.table_of:
        total += by_table[:, tables]
    return total
