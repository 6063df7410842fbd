"""The planners that hold θ at its prior, on a factored model whose θ is never listed."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, limits
from dfg.core.arrays import distinct, logs
from dfg.errors import DfgError, UnreachableGoalError
from dfg.filtering import clusters
from dfg.filtering.factored import FactoredBelief, Item
from dfg.model import FactoredModel
from dfg.model.factored.stand_in import StandIn
from dfg.planning.flattened import Flattened
from dfg.planning.messages.planner import MessagePlanner
from dfg.planning.messages.request import Request
from dfg.planning.messages.settings import holds_theta
from dfg.planning.messages.starts import Starts, parts_of, probabilities
from dfg.planning.planner import Planner
from dfg.protocol.factored import UNKNOWN, Clusters
from dfg.protocol.messages import AnyQuery, Decision, Query
from dfg.schemes.factored.clusters import product
from dfg.schemes.factored.workspace import Cluster

FEW_HYPOTHESES = 16  # so few are quicker to list


def leaves_theta_unlisted(model: FactoredModel, method: Any, goals: Any) -> bool:
    """`goals` may replace the model's; one with an axis for θ lists it."""
    by_theta = any(np.shape(getattr(goal, "table", goal))[1:] > (1,) for goal in goals)
    return model.n_hypotheses > FEW_HYPOTHESES and holds_theta(method) and not by_theta


def for_factored(model: FactoredModel, *, method: str, **options: Any) -> Planner:
    goals = [given for name, given in options.items() if name.endswith("goal")]
    if leaves_theta_unlisted(model, method, goals):
        return UnlistedPlanner(model, method=method, **options)
    flat = model.flattening.stated
    return Flattened(MessagePlanner(flat, method=method, **options), flat)


class UnlistedRequest(Request):
    """For one belief about θ, given as the probability of each case."""

    lists_theta = False

    def __init__(self, stand_in: StandIn, chances: Array, request: Request) -> None:
        vars(self).update(vars(request))
        place, self._stand_in = self.backend.place, stand_in
        edges, sensors = (
            place(stand_in.edges(chances)),
            self.heard(place(stand_in.sensors(chances))),
        )
        self.task = self.task._replace(edges=edges, sensors=sensors)
        if self.goal is self.model.goal:
            log_goal = stand_in.log_goal(chances).astype(self.prepared.precision, copy=False)
            self.goal_tables = self.goal_tables._replace(for_batch=log_goal[None], for_one=log_goal)
        if self.restrictions:
            self.log_share = place(stand_in.log_share(chances))

    def largest_log_share(self) -> Array:
        return self._stand_in.largest_log_share()

    def query(self, state: Array, is_open: Array | None) -> AnyQuery:
        beliefs = (
            b.astype(self.prepared.precision) for b in (state, self.model.rules.theta_belief)
        )
        query = Query(next(beliefs), next(beliefs), self.goal_tables.for_one)
        return query if is_open is None else self.opened(query, is_open)


class UnlistedPlanner(MessagePlanner):
    """In its `Starts`, a belief about θ is the probability of each case."""

    def __init__(self, model: FactoredModel, **options: Any) -> None:
        self._reader = case_reader(model)
        super().__init__(self._reader.stand_in.model, **options)

    def _distinct(self, belief: Any) -> tuple[Any, Array]:
        return belief.distinct()

    def _starts(self, belief: Any) -> tuple[Starts, Array | None]:
        return self._reader.starts(belief, self._joint)

    def _each(
        self, request: Request, starts: Starts, is_open: Array | None
    ) -> Iterator[tuple[Request, AnyQuery]]:
        for item, state, chances in zip(starts.item, starts.state, starts.theta, strict=True):
            own = UnlistedRequest(self._reader.stand_in, chances, request)
            yield own, own.query(state, None if is_open is None else is_open[item])

    def _solve(self, request: Request, starts: Starts, is_open: Array | None) -> Decision:
        made = (own.solve(query, None)[0] for own, query in self._each(request, starts, is_open))
        return Decision(*map(np.array, zip(*made, strict=True)))

    def _why_none_is_open(self, belief: Any) -> DfgError:
        return no_open_action()


def no_open_action() -> DfgError:
    return UnreachableGoalError(
        "No action is open, that is, allowed in every state that the belief holds possible. Allow "
        "some action everywhere, such as waiting, or add a sensor that tells these states apart."
    )


def case_reader(model: FactoredModel) -> "CaseReader":
    return model.remembered(CaseReader)


class CaseReader:
    """From a factored belief to what a `StandIn` takes."""

    def __init__(self, model: FactoredModel) -> None:
        self.stand_in, self._compiled = StandIn(model), model.compiled
        self._sensing, self._fixed = model.flattening.outline.sensing, self.stand_in.fixed
        theta = self._compiled.theta.members
        self._case, column = (self._fixed != UNKNOWN).nonzero()
        self._cell = self._compiled.first_value[theta][column] + self._fixed[self._case, column]
        self._column = np.full(len(self._compiled.sizes), UNKNOWN)
        self._column[theta] = range(len(theta))

    def starts(self, belief: FactoredBelief, joint: bool) -> tuple[Starts, Array | None]:
        """Also flags (N, A) for the open actions, if the model forbids any."""
        found, is_open = [], []
        for i, item in enumerate(belief.items):
            parts = [
                (i, mass, self._state(own, item.last), self._chances(own))
                for mass, own in self._parts(item)
            ]
            if self._compiled.allowed:
                is_open.append(np.all([self.stand_in.open_actions(*part[2:]) for part in parts], 0))
            if not joint and len(parts) > 1:
                parts = [
                    (i, 0.0, self._state(item.clusters, item.last), self._chances(item.clusters))
                ]
            found += parts
        return Starts(*map(np.array, zip(*found, strict=True))), np.array(
            is_open
        ) if is_open else None

    def _state(self, belief: Clusters, last: int) -> Array:
        x = self._compiled.x
        states, weights = clusters.listed(belief, x.by_variable)
        places = states + x.size * self._sensing[last]
        return np.bincount(places, probabilities(weights), self.stand_in.model.n_states)

    def _chances(self, belief: Clusters) -> Array:
        first, fixed = self._compiled.first_value, self._fixed
        by_value, total = logs(clusters.marginals(belief, first)), np.zeros(len(fixed))
        for slots, values, weights in clusters.each_cluster(belief, 2):
            is_theta = self._column[slots] != UNKNOWN
            for v in slots[is_theta]:
                by_value[first[v] : first[v + 1]] = 0
            if is_theta.any():
                total += _log_chances(
                    fixed[:, self._column[slots[is_theta]]], values[is_theta], weights
                )
        return probabilities(total + np.bincount(self._case, by_value[self._cell], len(fixed)))

    def _parts(self, item: Item) -> list[tuple[float, Clusters]]:
        """Split by q(θ | x), as a flat belief is."""

        def is_mixed(cluster: Cluster) -> bool:
            return len({*(self._column[cluster.slots] == UNKNOWN).tolist()}) == 2

        if not (mixed := [*filter(is_mixed, clusters.each_cluster(item.clusters, 2))]):
            return [(0.0, item.clusters)]
        limits.FLAT_ENTRIES.check(math.prod(len(c.logs) for c in mixed), "The belief")
        slots, values, weights = reduce(lambda a, b: product(active(), a, b)[0], mixed)
        is_x = self._column[slots] == UNKNOWN
        (xs, x), (thetas, theta) = distinct(values[is_x].T), distinct(values[~is_x].T)
        limits.FLAT_ENTRIES.check(len(xs) * len(thetas), "The belief")
        joint = np.full((len(xs), len(thetas)), -np.inf)
        joint[x, theta] = weights
        rest = [c for c in clusters.each_cluster(item.clusters) if not is_mixed(c)]
        parts = []
        for mass, by_x, by_theta in zip(
            *parts_of(joint, np.logaddexp.reduce(joint, 1)), strict=True
        ):
            halves = (slots[is_x], xs, by_x), (slots[~is_x], thetas, by_theta)
            own = [
                Cluster(members, rows[p > -np.inf].T, p[p > -np.inf]) for members, rows, p in halves
            ]
            parts.append((mass, clusters.from_clusters(item.clusters.known, rest + own)))
        return parts


def _log_chances(fixed: Array, values: Array, weights: Array) -> Array:
    """Of each row of `fixed`, under a cluster of those variables."""
    masks, mask_of = distinct(fixed != UNKNOWN)
    found, n = np.ones(len(fixed)), len(weights)
    for i, mask in enumerate(masks):
        if mask.any():
            kind = distinct(np.concatenate([values[mask].T, fixed[mask_of == i][:, mask]]))[1]
            found[mask_of == i] = np.bincount(kind[:n], probabilities(weights), len(kind))[kind[n:]]
    return logs(found)
