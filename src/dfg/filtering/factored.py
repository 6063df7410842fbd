"""The belief of a factored model: a product of clusters, exact wherever that is affordable."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dfg.backend import active
from dfg.core import Array, limits
from dfg.errors import DfgError
from dfg.filtering import clusters
from dfg.filtering.belief import impossible
from dfg.filtering.evidence import Soft, read_factored
from dfg.filtering.flat import FlatBelief
from dfg.model import FactoredModel, Model
from dfg.model.factored.compiled import Digits
from dfg.model.factored.simulator import FactoredSimulation
from dfg.protocol.factored import UNKNOWN, Clusters
from dfg.schemes.factored import filtering

ALWAYS_EXACT = 100_000  # joint values of a model
# The values (variables × joint values) that a table may grow to: in such a model, and in others.
ROOM_IF_SMALL, ROOM = 2**24, 2**18
TOLERANCE = {np.dtype(kind): float(np.finfo(kind).eps) ** 0.7 for kind in (np.float32, np.float64)}


class Item(NamedTuple):
    """One belief."""

    clusters: Clusters
    last: int  # the last action, or their number before the first
    room: int  # below ROOM once it is no longer exact

    def is_tied(self) -> bool:
        return len(self.clusters.members) > len(self.clusters.shapes) // 2

    def key(self) -> tuple[Any, ...]:
        return *map(np.ndarray.tobytes, self.clusters), self.last, self.room


def room_for(model: FactoredModel) -> int:
    return ROOM if model.n_states * model.n_hypotheses > ALWAYS_EXACT else ROOM_IF_SMALL


def filter_step(
    model: FactoredModel, item: Item, shown: Array, move: int, last: int, soft: Soft = None
) -> tuple[Item, float, int]:
    """The new belief, the log evidence, and the place of an impossible outcome."""
    backend, compiled = active(), model.compiled
    numbers = move, last, item.room, TOLERANCE[np.dtype(backend.precision())]
    forest, readings = compiled.softened(shown, soft) if soft else (compiled.forest, shown)
    after, evidence, room, culprit = backend.run(
        filtering.step, forest, compiled.wiring, item.clusters, readings, *numbers
    )
    if room < item.room == ROOM_IF_SMALL and len(item.clusters.members):
        return _step_by_cases(model, item, shown, move, last, soft)
    return Item(after, last, room), evidence, culprit


def _step_by_cases(
    model: FactoredModel, item: Item, shown: Array, move: int, last: int, soft: Soft
) -> tuple[Item, float, int]:
    """In a small model, a step that outgrows its room is taken for each value of one variable."""
    sizes, v = model.compiled.sizes, item.clusters.members[0]
    everything = Digits(range(len(sizes)), sizes)
    joint, culprit = np.full(everything.size, -np.inf), 0
    for value in range(sizes[v]):
        given = np.where(np.arange(len(sizes)) == v, value, UNKNOWN)
        case, log_chance, _ = filter_step(model, item, given, model.n_actions + 1, item.last)
        if log_chance > -np.inf:
            after, evidence, culprit = filter_step(model, case, shown, move, last, soft)
            places, weights = clusters.listed(after.clusters, everything.strides)
            joint[places] = np.logaddexp(joint[places], log_chance + evidence + weights)
    if (evidence := np.logaddexp.reduce(joint)) == -np.inf:
        return item, evidence, culprit
    table = clusters.from_table(everything, joint - evidence)
    return (
        Item(clusters.from_clusters(item.clusters.known, [table]), last, item.room),
        evidence,
        UNKNOWN,
    )


@dataclass(frozen=True, eq=False)
class FactoredBelief:
    """A `Belief`. An observation has a place for each variable and sensor, UNKNOWN if not seen."""

    model: FactoredModel
    items: tuple[Item, ...]

    def __len__(self) -> int:
        return len(self.items)

    def select(self, items: Array) -> "FactoredBelief":
        places = np.arange(len(self))[items].tolist()
        return FactoredBelief(self.model, tuple(self.items[i] for i in places))

    def distinct(self) -> tuple["FactoredBelief", Array]:
        if len(self) == 1:
            return self, np.zeros(1, int)
        places: dict[Any, int] = {}
        position = np.array([places.setdefault(item.key(), len(places)) for item in self.items])
        return self.select(np.unique(position, return_index=True)[1]), position

    def read(self, observation: Any) -> tuple[Array, Soft]:
        return read_factored(self.model, observation)

    def advanced(
        self, actions: Array | None, observations: Array | None, soft: Soft = None
    ) -> tuple["FactoredBelief", Array]:
        model, items, evidence = self.model, [], np.empty(len(self.items))
        taken = None if actions is None else actions.tolist()
        for i, item in enumerate(self.items):
            shown = model.compiled.nothing_shown if observations is None else observations[i]
            move, last = (model.n_actions + 1, item.last) if taken is None else (taken[i], taken[i])
            after, evidence[i], _ = filter_step(model, item, shown, move, last, soft)
            items.append(after)
        return FactoredBelief(model, tuple(items)), evidence

    def surviving(self) -> "FactoredBelief":
        compiled = self.model.compiled
        for item in self.items:
            if any(item.clusters.known[v] == UNKNOWN for v in compiled.read_by_endings):
                return self.advanced(None, [compiled.going_on] * len(self))[0]
        return self

    def why_impossible(self, outcomes: Array, when: str) -> DfgError:
        scope, item = self.model.scope, self.items[0]
        stay, n = self.model.n_actions + 1, len(scope.values)
        place = filter_step(self.model, item, outcomes, stay, item.last)[2]
        if place == UNKNOWN:
            return impossible("Its outcomes", when)
        slot, alone = place if place < n else n + place, np.full_like(outcomes, UNKNOWN)
        alone[place] = outcomes[place]
        culprit = f"{scope.name_at(slot)} = {scope.values_at(slot)[outcomes[place]]}"
        if filter_step(self.model, item, alone, stay, item.last)[1] > -np.inf:
            culprit += ", with the rest of what was seen,"
        return impossible(culprit, when)

    def worlds(self, rng: np.random.Generator, n: int) -> FactoredSimulation:
        """Episodes in states that are drawn from its one item."""
        (item,) = self.items
        return FactoredSimulation(
            self.model, [rng] * n, (clusters.drawn(item.clusters, rng, n), item.last)
        )

    def exact(self) -> Array:
        return np.array([item.room >= ROOM for item in self.items])

    def marginals(self) -> dict[Any, Array]:
        first = self.model.compiled.first_value
        table = np.array([clusters.marginals(item.clusters, first) for item in self.items])
        names, bounds = self.model.scope.variables.listed, first.tolist()
        return {name: table[:, bounds[v] : bounds[v + 1]] for v, name in enumerate(names)}

    def joint(self) -> Array:
        compiled = self.model.compiled
        table = self._table("belief", [*compiled.x.members, *compiled.theta.members])
        return table.reshape(len(self), compiled.x.size, compiled.theta.size)

    def state_marginals(self) -> Array:
        return self._table("state_belief", self.model.compiled.x.members)

    def theta_marginals(self) -> Array:
        return self._table("theta_belief", self.model.compiled.theta.members)

    def _table(self, name: str, members: list[int]) -> Array:
        digits = Digits(members, self.model.compiled.sizes)
        limit = limits.FLAT_ENTRIES._replace(
            advice="Use `marginals`, which has one for each variable."
        )
        limit.check(digits.size, name)
        lists = (clusters.listed(item.clusters, digits.by_variable) for item in self.items)
        return np.array([np.bincount(places, np.exp(logs), digits.size) for places, logs in lists])

    def flattened(self, flat: Model) -> FlatBelief:
        """On one of the model's flat forms."""
        compiled, n_hypotheses = self.model.compiled, flat.n_hypotheses
        strides = compiled.x.by_variable * n_hypotheses + compiled.theta.by_variable
        places, weights = zip(
            *(clusters.listed(item.clusters, strides) for item in self.items), strict=True
        )
        item = np.arange(len(self)).repeat([*map(len, places)])
        x, theta = np.divmod(np.concatenate(places), n_hypotheses)
        if flat.n_states > compiled.x.size:
            lasts = [own.last for own in self.items]
            x += compiled.x.size * self.model.flattening.outline.sensing[lasts][item]
        return FlatBelief.of_entries(flat, item, x, theta, np.concatenate(weights))
