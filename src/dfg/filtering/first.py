"""The belief that an episode starts with."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import logs
from dfg.filtering import clusters
from dfg.filtering.belief import Belief
from dfg.filtering.factored import ROOM_IF_SMALL, FactoredBelief, Item, filter_step, room_for
from dfg.filtering.flat import product_belief
from dfg.model import FactoredModel, Model
from dfg.model.factored.flattening import joint_axis
from dfg.protocol.factored import UNKNOWN


def first_belief(
    model: Model | FactoredModel, state_belief: Any = None, theta_belief: Any = None
) -> Belief:
    """A batch of one, q(x) q(θ): as given, or as the model starts."""
    if isinstance(model, FactoredModel):
        return first_factored_belief(model, state_belief, theta_belief)
    return product_belief(model, *model.start(state_belief, theta_belief))


def first_factored_belief(
    model: FactoredModel, state_belief: Any, theta_belief: Any
) -> FactoredBelief:
    """Each belief is as for the flat form, or a dict that gives some variables another start."""
    compiled, starts, tables = model.compiled, dict[Any, Any](), []
    for name, what, belief, digits in (
        ("state_belief", "state", state_belief, compiled.x),
        ("theta_belief", "hypothesis", theta_belief, compiled.theta),
    ):
        if is_by_variable(model, belief):
            starts |= belief
        elif belief is not None:
            chances = joint_axis(model.scope, what, digits).belief(name, belief)
            tables.append(clusters.from_table(digits, logs(chances)))
    first = _started(model, starts)
    if tables:
        replaced = {v for table in tables for v in table.slots}
        kept = (c for c in clusters.each_cluster(first.clusters) if c.slots[0] not in replaced)
        first = first._replace(
            clusters=clusters.from_clusters(first.clusters.known, [*kept, *tables])
        )
    return FactoredBelief(model, (first._replace(room=min(first.room, room_for(model))),))


def is_by_variable(model: FactoredModel, belief: Any) -> bool:
    """Whether it is a dict by the names of variables, and not of joint values."""
    names = model.scope.variables.position
    return isinstance(belief, Mapping) and (not belief or any(key in names for key in belief))


def _started(model: FactoredModel, starts: Mapping[Any, Any]) -> Item:
    compiled, n_actions = model.compiled, model.n_actions
    if compiled.first_marginals is not None and (chances := _replaced(model, starts)) is not None:
        return Item(
            clusters.from_marginals(chances, compiled.first_value), n_actions, ROOM_IF_SMALL
        )
    zeros = np.zeros(len(compiled.sizes), np.int64)
    nothing = Item(clusters.from_clusters(zeros, []), n_actions, ROOM_IF_SMALL)
    return filter_step(
        model.with_tables(start=starts), nothing, zeros + UNKNOWN, n_actions, n_actions
    )[0]


def _replaced(model: FactoredModel, starts: Mapping[Any, Any]) -> Array | None:
    """The independent starts, with these in place; or None if one needs a closer reading."""
    scope, first = model.scope, model.compiled.first_value
    chances, bounds = np.array(model.compiled.first_marginals), first.tolist()
    for name, given in starts.items():
        v = scope.variables.of(name)
        own = chances[bounds[v] : bounds[v + 1]]
        if isinstance(given, np.ndarray) and given.shape == own.shape and given.dtype.kind == "f":
            own[:] = given
        elif isinstance(given, int | str | tuple):
            own[:] = 0
            own[scope.values[v].of(given)] = 1
        else:
            return None
    sums = np.add.reduceat(chances, first[:-1])
    is_valid = chances.min() >= 0 and abs(sums - 1).max() <= checks.TABLE_TOLERANCE
    return chances / sums.repeat(model.compiled.sizes) if is_valid else None
