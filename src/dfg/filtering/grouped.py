"""The belief of an agent that learns, or scores by expected free energy: a table for each group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import untraced
from dfg.core import Array, checks
from dfg.core.arrays import logs
from dfg.errors import DfgError, InvalidInputError
from dfg.filtering import clusters
from dfg.filtering.evidence import Soft, read_factored
from dfg.filtering.factored import FactoredBelief, Item, room_for
from dfg.filtering.first import first_factored_belief
from dfg.model import FactoredModel
from dfg.model.circuits.circuits import Circuits, circuits_of
from dfg.model.circuits.counts import can_learn, is_dirichlet
from dfg.protocol.circuits import SOFT
from dfg.protocol.factored import UNKNOWN
from dfg.schemes.circuits import learning
from dfg.schemes.factored.workspace import Cluster

FLOOR = 1e-150  # what is possible keeps this much, so that no run of evidence rules it out
ONLY = np.zeros(1, int)


class Rates(NamedTuple):
    learning: float
    forgetting: float


def read_rates(model: Any, learning: Any, forgetting: Any, may_learn: bool = True) -> Rates:
    """By default an agent learns whatever it can, and forgets nothing."""
    learns = may_learn and can_learn(model)
    rates = Rates(
        float(learns) if learning is None else checks.share("learning_rate", learning, 1e12),
        0.0 if forgetting is None else checks.share("forgetting", forgetting, 1),
    )
    if any(rates) and not learns:
        why = "the model has no Dirichlet table to learn" if may_learn else "a solution is followed"
        name = "learning_rate" if rates.learning else "forgetting"
        raise InvalidInputError(f"{name} has no effect, since {why}. Leave it out.")
    return rates


def as_tables(circuits: Circuits, item: Item) -> Array:
    lists = (
        (clusters.listed(item.clusters, group.by_variable), group.size)
        for group in circuits.grouping.groups
    )
    return np.concatenate([np.bincount(at, np.exp(own) + FLOOR, size) for (at, own), size in lists])


def circuits_for(model: FactoredModel, item: Item) -> Circuits:
    return circuits_of(
        model, (own.slots.tolist() for own in clusters.each_cluster(item.clusters, 2))
    )


class GroupedBelief:
    """A `Belief` of one item, with the counts that it has learnt.

    Attributes:
        model: the one that it started with.
        first: its tables after the episode's first observation, or None before.
    """

    __slots__ = ("circuits", "counts", "first", "last", "model", "rates", "tables")

    def __init__(
        self,
        circuits: Circuits,
        rates: Rates,
        tables: Array,
        counts: Array,
        last: int,
        first: Array | None = None,
    ) -> None:
        self.circuits, self.model, self.rates = circuits, circuits.model, rates
        self.tables, self.counts, self.last, self.first = tables, counts, last, first

    @classmethod
    def of(cls, belief: FactoredBelief, rates: Rates) -> "GroupedBelief":
        (item,) = belief.items
        circuits = circuits_for(belief.model, item)
        return cls(circuits, rates, as_tables(circuits, item), circuits.stated_counts(), item.last)

    def __len__(self) -> int:
        return 1

    def select(self, items: Array) -> "GroupedBelief":
        return self

    def distinct(self) -> tuple["GroupedBelief", Array]:
        return self, ONLY

    def read(self, observation: Any) -> tuple[Array, Soft]:
        return read_factored(self.model, observation)

    def advanced(
        self, actions: Array | None, observations: Array | None, soft: Soft = None
    ) -> tuple["GroupedBelief", Array]:
        circuits, rates = self.circuits, self.rates
        last = self.last if actions is None else actions.item(0)
        block = last if actions is not None else self.model.n_actions + last % circuits.n_stays
        shown = self.model.compiled.nothing_shown if observations is None else observations[0]
        evidence = self._softened(shown, soft) if soft else (shown, circuits.unsoftened)
        state = circuits.sieve, self.tables, self.counts, block
        tables, counts, log_evidence = untraced().run(
            learning.step, *state, *evidence, rates.learning > 0, *rates, FLOOR
        )
        is_first = actions is None and last == self.model.n_actions and observations is not None
        first = tables if is_first else self.first
        return GroupedBelief(circuits, rates, tables, counts, last, first), np.array([log_evidence])

    def _softened(self, shown: Array, soft: Mapping[int, Array]) -> tuple[Array, Array]:
        shown, likelihoods, first = (
            shown.copy(),
            self.circuits.unsoftened.copy(),
            self.circuits.first_gate,
        )
        for place, likelihood in soft.items():
            shown[place], likelihoods[first[place] : first[place + 1]] = SOFT, likelihood
        return shown, likelihoods

    def surviving(self) -> "GroupedBelief":
        if (goes_on := self.circuits.goes_on) is None:
            return self
        tables = untraced().run(learning.surviving, self.tables, goes_on)
        return GroupedBelief(self.circuits, self.rates, tables, self.counts, self.last, self.first)

    def learnt_model(self) -> FactoredModel:
        return self.circuits.counts.model_with(self.counts) if self.rates.learning else self.model

    def restarted(self, state_belief: Any, theta_belief: Any) -> "GroupedBelief":
        """For a new episode. A start that is learnt now gains its counts."""
        circuits, counts, model = self.circuits, self.counts, self.model
        if (news := self._news_of_the_start() * circuits.counts.learns).any():
            forgetting = self.rates.forgetting * (
                untraced().run_sums(news, circuits.counts.first) > 0
            )
            counts = learning.learnt(
                counts, circuits.sieve.prior, self.rates.learning * news, forgetting
            )
        if any(map(is_dirichlet, model.parts.starts)):
            model = circuits.counts.model_with(counts)
        (item,) = first_factored_belief(model, state_belief, theta_belief).items
        return GroupedBelief(circuits, self.rates, as_tables(circuits, item), counts, item.last)

    def _news_of_the_start(self) -> Array:
        """From the last belief if what a start reads never changes, and else from the first."""
        grouping, model, news = self.circuits.grouping, self.model, np.zeros(len(self.counts))
        if self.first is None and self.last == model.n_actions:
            return news
        starts: Any = enumerate(model.parts.starts)
        for v, table in (pair for pair in starts if is_dirichlet(pair[1])):
            reads = [*(slot - len(model.scope.values) for slot in table.parents), v]
            known = self.tables if {*reads} <= {*model.compiled.theta.members} else self.first
            if known is not None:
                places, columns = grouping.listed(grouping.home[v])
                cells, first = self.circuits.counts.of(table)
                cell = np.ravel_multi_index([columns[w] for w in reads], table.numbers.shape)
                news[first : first + len(cells)] += np.bincount(
                    cell, known[places], table.numbers.size
                )[cells]
        return news

    def on(self, model: FactoredModel) -> FactoredBelief:
        """The same belief in clusters, for a model with the same variables."""
        grouping, known, parts = (
            self.circuits.grouping,
            np.full(len(model.scope.values), UNKNOWN),
            [],
        )
        for group, table in zip(
            grouping.groups, np.split(self.tables, grouping.first[1:-1]), strict=True
        ):
            slots, values, weights = clusters.from_table(group, logs(table))
            is_sure = (values == values[:, :1]).all(axis=1)
            known[slots[is_sure]] = values[is_sure, 0]
            parts.append(Cluster(slots[~is_sure], values[~is_sure], weights))
        return FactoredBelief(
            model, (Item(clusters.from_clusters(known, parts), self.last, room_for(model)),)
        )

    def why_impossible(self, outcomes: Array, when: str) -> DfgError:
        return self.on(self.model).why_impossible(outcomes, when)

    def exact(self) -> Array:
        return np.ones(1, bool)

    def marginals(self) -> dict[Any, Array]:
        return self.on(self.model).marginals()

    def joint(self) -> Array:
        return self.on(self.model).joint()

    def state_marginals(self) -> Array:
        return self.on(self.model).state_marginals()

    def theta_marginals(self) -> Array:
        return self.on(self.model).theta_marginals()
