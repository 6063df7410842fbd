"""`Circuits`: a model's records for expected free energy and learning, each made on first use."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import logs
from dfg.model.circuits import anatomy, wiring
from dfg.model.circuits.counts import Counts
from dfg.model.circuits.grouping import Grouping
from dfg.model.factored.model import EFE_TERMS, FactoredModel
from dfg.model.factored.tables import ACTION
from dfg.model.flat import Model
from dfg.protocol.circuits import Circuit, CountRows, Outlook, Sieve

NO_ROWS = CountRows(np.zeros(1, np.int64), 0, 0)


def circuits_of(model: Model | FactoredModel, ties: Iterable[Sequence[int]] = ()) -> "Circuits":
    """`ties` are sets of variables that a belief holds together."""
    if isinstance(model, Model):
        return model.prepared().recent(Circuits, ())
    usual = model.remembered(Circuits, ())
    home = usual.grouping.home
    extra = tuple(tuple(tied) for tied in ties if len({home[v] for v in tied}) > 1)
    return model.remembered(Circuits, extra) if extra else usual


class Circuits:
    def __init__(self, model: Any, ties: tuple[tuple[int, ...], ...]) -> None:
        self.model, self._ties, self._outlooks = model, ties, dict[tuple[str, ...], Outlook]()
        self.counts: Any = Counts(model) if isinstance(model, FactoredModel) else None
        self._rows = self.counts.rows if self.counts else NO_ROWS
        self._anatomy = (
            anatomy.of_factored(model, self.counts) if self.counts else anatomy.of_flat(model)
        )
        self.grouping = Grouping(self._anatomy.sizes, [*self._anatomy.ties(), *ties])
        self.n_stays, self.first_gate = (
            wiring.n_stays(self._anatomy),
            wiring.first_gates(self._anatomy),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return circuits_of, (self.model, self._ties)

    def stated_counts(self, xp: Any = np) -> Array:
        return self.counts.as_stated(xp) if self.counts else np.zeros(0)

    @cached_property
    def goes_on(self) -> Array | None:
        """1 for each joint value at which the episode does; None if it never ends."""
        if not self._anatomy.endings:
            return None
        places, columns = self.grouping.listed(0)
        return 1.0 * wiring.going_on(self._anatomy, columns | {ACTION: 0 * places})

    @cached_property
    def start(self) -> Circuit:
        return wiring.start_circuit(self._anatomy, self.grouping, self.model.start_order)

    def sieve_for(self, xp: Any) -> Sieve:
        first = self.first_gate
        channel = np.r_[0, np.arange(len(first) - 1).repeat(np.diff(first))]
        return Sieve(
            wiring.filter_circuit(self._anatomy, self.grouping),
            self._rows._replace(n_sensed=0, n_novel=0),
            self.grouping.first,
            np.arange(self.model.n_actions + self.n_stays)[:, None].copy(),
            channel,
            np.arange(len(channel)) - first[channel],
            self.counts.first,
            self.stated_counts(xp),
            self.counts.learns,
        )

    @cached_property
    def sieve(self) -> Sieve:
        return self.sieve_for(np)

    @cached_property
    def unsoftened(self) -> Array:
        """The gates' likelihoods in an observation that has none."""
        return np.ones(self.first_gate[-1])

    def outlook(self, terms: tuple[str, ...], xp: Any = np) -> Outlook:
        if xp is np and terms in self._outlooks:
            return self._outlooks[terms]
        model, with_novelty = self.model, "novelty" in terms
        wired = wiring.OutlookWiring(self._anatomy, self.grouping, self._rows)
        outlook = Outlook(
            wired.circuit(with_novelty),
            self._rows._replace(n_novel=self._rows.n_novel * with_novelty),
            wired.n_sensed,
            self._utilities(wired, xp),
            np.array([1.0 * (term in terms) for term in EFE_TERMS]),
            logs(model.action_prior / model.action_prior.mean()),
            float(model.discount if self.counts else model.rules.discount),
        )
        return self._outlooks.setdefault(terms, outlook) if xp is np else outlook

    def _utilities(self, wired: wiring.OutlookWiring, xp: Any) -> Array:
        liked = self.model.parts.preferences if self.counts else ()
        by_sensor = {k: table.by_step for k, table in enumerate(liked) if table}
        steps = np.arange(max(map(len, by_sensor.values()), default=1))
        utilities = xp.zeros((len(steps), wired.n_outcomes))
        for k, rows in by_sensor.items():
            first = wired.first_outcome[k]
            margins = (0, 0), (first, wired.n_outcomes - first - rows.shape[1])
            utilities = utilities + xp.pad(rows[steps.clip(max=len(rows) - 1)], margins)
        return utilities
