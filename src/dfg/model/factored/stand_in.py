"""`StandIn`: a flat model without θ, whose numbers are averaged anew for each belief about θ.

A planner that holds θ at its prior uses it only in averages, each of which reads few variables. So
it needs only the probabilities of the `Cases`, and each table is a weighted sum of those.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index, distinct, logs
from dfg.model import observations
from dfg.model.channels import TableChannel
from dfg.model.compact import SparseTransition
from dfg.model.factored.cases import Branches
from dfg.model.flat import Model
from dfg.model.goals import Derived
from dfg.model.last_action import LastActionModel
from dfg.model.names import Names
from dfg.model.rules import Rules
from dfg.protocol.messages import Edges, Sensors

if TYPE_CHECKING:
    from dfg.model.factored.model import FactoredModel


class Average(NamedTuple):
    """For each of `size` items, a weighted sum over cases."""

    item: Array
    case: Array
    weight: Array
    size: int

    @classmethod
    def over(cls, rows: Branches, weight: Array, size: int) -> "Average":
        return cls(rows.item, rows.case, weight, size)

    def __call__(self, chances: Array) -> Array:
        return np.bincount(self.item, self.weight * chances[self.case], self.size).astype(float)

    def merged(self) -> tuple["Average", Array]:
        """With items that have the same terms as one; and each item's place among those."""
        term = distinct(np.stack([1.0 * self.case, self.weight], axis=1))[1]
        codes = np.random.default_rng(0).integers(2**63, size=(len(term), 2))
        sums = np.zeros((self.size, 2), np.int64)  # a hash of 126 bits
        np.add.at(sums, self.item, codes[term])
        kind = distinct(sums)[1]
        kept = np.isin(self.item, np.unique(kind, return_index=True)[1])
        return Average(
            kind[self.item[kept]], self.case[kept], self.weight[kept], kind.max() + 1
        ), kind


class StandIn:
    """Attributes:
    model: it has every edge and goal state that some θ has. Its hypotheses are not θ's: they
        number the columns of a sensor's table, whose masses `sensors` folds into the columns.
    """

    def __init__(self, model: "FactoredModel") -> None:
        flattening, self._compiled = model.flattening, model.compiled
        self._outline = outline = flattening.outline
        self._n_copies, self._goal_name = flattening.n_copies, model.parts.goal_name
        moves, permits = outline.permitted(outline.moves)
        moves = moves._replace(weight=moves.weight * permits).beside(
            outline.with_actions(outline.ended)
        )
        rows, edges = flattening.edges(moves, self._n_copies)
        n_edges = len(edges["source"]) // self._n_copies
        self._moves, kind = Average.over(rows, rows.weight, n_edges).merged()
        self._sensors, self._masses = self._read_sensors(model)
        self._goal, self._shares = self._read_goal(), self._read_shares(model.action_prior)
        rows, permits = outline.permitted(outline.with_actions(outline.living))
        self._forbidden = rows.take(~permits)

        row = edges["action"] * (outline.n_states * self._n_copies) + edges["source"]
        tables = {
            "transition": SparseTransition(**edges, probability=1 / np.bincount(row)[row]),
            "action_prior": model.action_prior,
            "names": Names(
                states=flattening.state_names(self._n_copies), actions=model.scope.actions
            ),
            "rules": self._rules(model, moves),
            **self._possible_goal(),
        }
        self.model: Model = LastActionModel(flattening.states, **tables)
        order = np.lexsort((edges["target"], row))
        self._kind = np.empty(len(row), np.uint32)
        self._kind[self.model.dynamics.edges_of(np.arange(row.max() + 1))[0]] = kind[
            order % n_edges
        ]

    @cached_property
    def fixed(self) -> Array:
        """What each case fixes. Flattening the model may add more, which are of no use here."""
        return self._outline.cases.fixed

    def edges(self, chances: Array) -> Edges:
        """Given each case's probability. A forbidden action has weight zero."""
        row, target, _, _ = self.model.dynamics.edges
        return Edges(row, target, self._kind, logs(self._moves(chances))[None])

    def sensors(self, chances: Array) -> Sensors:
        record, n_columns = self._sensors, len(self._sensors.log_columns)
        masses = self._masses(chances).reshape(n_columns, 1, -1)
        contested = record.contested
        if contested is not None:
            contested = contested & (np.count_nonzero(masses, axis=0)[0] > 1)
        return record._replace(
            log_columns=record.log_columns + logs(masses * n_columns), contested=contested
        )

    def log_goal(self, chances: Array) -> Array:
        """Of shape (1, S)."""
        if self._goal_name != "cautious_goal":
            return self._for_copies(logs(self._goal(chances)))
        is_zero = self._goal.weight == 0
        expected = self._goal._replace(weight=logs(self._goal.weight + is_zero))(chances)
        risks_zero = self._goal._replace(weight=is_zero)(chances) > 0
        return self._for_copies(np.where(risks_zero, -np.inf, expected))

    def log_share(self, chances: Array) -> Array:
        """As in `Restrictions`."""
        return self._for_copies(logs(self._shares(chances)))

    def largest_log_share(self) -> Array:
        largest = np.zeros(self._shares.size)
        np.maximum.at(largest, self._shares.item, self._shares.weight)
        return self._for_copies(logs(largest))[0]

    def open_actions(self, state: Array, chances: Array) -> Array:
        """Flags (A,), for a belief in which x and θ are independent."""
        rows, n_actions = self._forbidden, self.model.n_actions
        possible = state.reshape(self._n_copies, -1).any(axis=0)[rows.old] & (
            chances[rows.case] > 0
        )
        return (np.bincount(rows.item[possible] % n_actions, None, n_actions) == 0) & (
            self.model.action_prior > 0
        )

    def _for_copies(self, by_state: Array) -> Array:
        return np.concatenate([by_state] * self._n_copies)[None]

    def _rules(self, model: "FactoredModel", moves: Branches) -> Rules:
        outline, n_columns, allowed = self._outline, len(self._sensors.log_columns), None
        if self._compiled.allowed:
            ever = np.bincount(moves.item, moves.weight).reshape(-1, outline.n_actions) > 0
            allowed = np.concatenate([ever] * self._n_copies)
        return Rules(
            theta_belief=np.full(n_columns, 1 / n_columns),
            allowed=allowed,
            reward=np.zeros((outline.n_states * self._n_copies, model.n_actions, 1))
            if self._compiled.rewards
            else None,
            max_steps=model.max_steps,
            horizon=model.horizon,
        )

    def _read_goal(self) -> Average:
        """The product of the terms; or, for a cautious goal, a row for each, whose logs add."""
        outline, compiled = self._outline, self._compiled
        terms = (
            compiled.goal
            if self._goal_name or not compiled.success
            else [compiled.success.as_numbers()]
        )
        rows = outline.states
        for term in terms:
            is_apart = self._goal_name == "cautious_goal"
            own, weights = outline.cases.numbers(
                term, term.roots[0], outline.states if is_apart else rows
            )
            own = own._replace(weight=own.weight * weights)
            rows = rows.beside(own) if is_apart else own
        return Average.over(rows, rows.weight, outline.n_states)

    def _possible_goal(self) -> dict[str, Any]:
        ever = np.bincount(self._goal.item, self._goal.weight) > 0
        weights = np.concatenate([ever] * self._n_copies)[:, None]
        if self._goal_name:
            return {self._goal_name: weights}
        return {"terminal_goal": Derived(weights)} if self._compiled.success and ever.any() else {}

    def _read_shares(self, action_prior: Array) -> Average:
        outline, allowed = self._outline, self._compiled.allowed
        rows = outline.living._replace(weight=0 * outline.living.weight)
        if allowed is not None:
            for root, prior in zip(allowed.roots, action_prior, strict=True):
                rows, permits = outline.cases.flags(allowed, root, rows)
                rows = rows._replace(weight=rows.weight + prior * permits)
        rows = rows.beside(outline.ended)
        return Average.over(rows, np.where(rows.weight > 0, rows.weight, 1.0), outline.n_states)

    def _read_sensors(self, model: "FactoredModel") -> tuple[Sensors, Average]:
        """A table for each distinct way in which a sensor depends on θ, and its columns' masses."""
        outline, n_states = self._outline, self._outline.n_states * self._n_copies
        channels = [TableChannel(np.ones((1, 1, 1)), np.zeros(n_states, int))]
        sights = [Average(np.zeros(1, int), np.zeros(1, int), np.zeros(1, int), 1)]
        for k in sorted({*range(len(model.scope.sensors))} - {*model.filter_only}):
            rows, leaves = zip(*(outline.sights(k, root) for root in outline.examples), strict=True)
            state = [own.item + copy * outline.n_states for copy, own in enumerate(rows)]
            case = np.concatenate([own.case for own in rows])
            by_table, table_of = Average(
                np.concatenate(state), case, np.concatenate(leaves), n_states
            ).merged()
            leaves, position = _by_rank(by_table.item, by_table.weight)
            channels.append(TableChannel(outline.columns(k, leaves).swapaxes(0, 1), table_of))
            sights.append(by_table._replace(weight=position))
        width = max(channel.n_hypotheses for channel in channels)
        channels = [
            c._replace(tables=c.tables[:, :, np.arange(width).clip(max=c.n_hypotheses - 1)])
            for c in channels
        ]
        record = observations.sensors(channels, n_states, width)[0]
        firsts = np.cumsum([0, *(own.size for own in sights)])
        table_of = np.array([first + c.index for first, c in zip(firsts, channels, strict=False)])
        old = np.empty(firsts[-1], int)
        old[table_of] = record.table_of
        table = np.concatenate(
            [first + own.item for first, own in zip(firsts, sights, strict=False)]
        )
        case, position = (np.concatenate([own[i] for own in sights]) for i in (1, 2))
        column = record.column_of[record.partition_of[old[table]], position].astype(int)
        n_columns, contested = len(record.log_columns), record.contested
        laid_out = Sensors(
            as_index(table_of[1:]),
            record.log_columns.take(old, 2),
            as_index(0 * old),
            as_index(np.arange(n_columns)[None]),
            record.log_limit.take(old, 2),
            None if contested is None else contested[old],
        )
        return laid_out, Average(
            column * len(old) + table, case, np.ones(len(case)), n_columns * len(old)
        )


def _by_rank(table: Array, leaf: Array) -> tuple[Array, Array]:
    """Each table's distinct leaves, as a row padded with its last; and each pair's place there."""
    n_leaves = int(leaf.max()) + 1
    keys, position = np.unique(table * n_leaves + leaf, return_inverse=True)
    start = keys.searchsorted(np.arange(table.max() + 2) * n_leaves)
    entries = np.minimum(start[:-1, None] + np.arange(np.diff(start).max()), start[1:, None] - 1)
    return keys[entries] % n_leaves, position - start[table]
