"""A `MarginalSolution` as the header and the arrays of an archive, with its model."""

import math

import numpy as np

from dfg.core import Array, checks
from dfg.filtering import clusters
from dfg.filtering.factored import ROOM_IF_SMALL, FactoredBelief, Item
from dfg.io import factored_file
from dfg.io.archive import Header
from dfg.io.stored_arrays import StoredArrays, require
from dfg.model import FactoredModel
from dfg.planning.marginal.learners import KINDS, Kind, new_values
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.marginal.solution import MarginalSolution
from dfg.planning.marginal.task import MarginalTask
from dfg.protocol.factored import UNKNOWN, Clusters
from dfg.schemes.marginal.values import ValueFunction

MODEL = "model_"  # before the names of its arrays


def stored(solution: MarginalSolution) -> tuple[Header, dict[str, Array]]:
    task, values, (start,) = solution.policy.task, solution.policy.values, solution.start.items
    model, arrays = factored_file.stored(task.model)
    header = {
        **{key: getattr(solution, key) for key in ("method", "kind", "horizon", "seconds")},
        "model": model,
        "estimate": solution.estimate,
        "upper_bound": solution.upper_bound if math.isfinite(solution.upper_bound) else None,
        "observes_first": solution.observes_first,
        "last_action": start.last,
        "room": start.room,
        "in_context": task.layout.in_context,
        "doubt": values.tangents.doubt,
        "episodes_learnt": int(values.clock[0]),
    }
    arrays = {MODEL + name: array for name, array in arrays.items()}
    arrays |= {f"start_{name}": array for name, array in start.clusters._asdict().items()}
    arrays["contexts"] = np.array([*task.contexts], np.int64)
    if len(values.curves):
        return header, arrays | {"curves": values.curves}
    count, is_made = values.tangents.count, _is_made(values)
    tangents = values.tangents.slopes.transpose(0, 2, 1)[is_made]
    return header, arrays | {
        "count": count,
        "tangents": tangents,
        "origins": values.origins[is_made],
    }


def _is_made(values: ValueFunction) -> Array:
    return np.arange(values.origins.shape[1]) < values.tangents.count[:, None]


def restored(header: Header, members: dict[str, Array]) -> MarginalSolution:
    own = {name.removeprefix(MODEL): a for name, a in members.items() if name.startswith(MODEL)}
    model, arrays = factored_file.restored(header["model"], own), StoredArrays(members)
    horizon = None if header["horizon"] is None else checks.count("horizon", header["horizon"], 1)
    task = _task(model, horizon, header["in_context"], arrays)
    kind = {kind.name: kind for kind in KINDS}[header["kind"]]
    policy = MarginalPolicy(task, kind, _values(task, kind, header, arrays))
    last = checks.count("last_action", header["last_action"], 0, model.n_actions)
    room = checks.count("room", header["room"], 1, ROOM_IF_SMALL)
    start = FactoredBelief(model, (Item(_start(model, arrays), last, room),))
    require(policy.serves(start.items[0], horizon), "start")
    mean, half, episodes = checks.finite("estimate", header["estimate"]).tolist()
    upper = math.inf if header["upper_bound"] is None else float(header["upper_bound"])
    found = (mean, half, int(episodes)), float(header["seconds"]), upper
    return MarginalSolution(policy, start, bool(header["observes_first"]), *found)


def _task(
    model: FactoredModel, horizon: int | None, in_context: list[int], arrays: StoredArrays
) -> MarginalTask:
    """The contexts keep their numbers, since all are given as starts."""
    sizes, seen = [*model.compiled.sizes, horizon], [*model.scope.seen, horizon is not None]
    in_context = [checks.count("in_context", v, 0, len(sizes) - 1) for v in in_context]
    require(in_context == sorted({v for v in in_context if seen[v]}), "in_context")
    limits = np.array([sizes[v] for v in in_context], int)
    contexts = [*map(tuple, arrays.indices("contexts", limits, None, len(limits)).tolist())]
    task = MarginalTask(model, horizon, contexts, in_context)
    require(contexts and [*task.contexts] == contexts, "contexts")
    return task


def _values(task: MarginalTask, kind: Kind, header: Header, arrays: StoredArrays) -> ValueFunction:
    if not kind.width:
        values = new_values(task, kind)
        values.curves[:] = arrays.floats("curves", *values.curves.shape)
    else:
        count = arrays.indices("count", kind.width + 1, len(task.contexts), least=1)
        values = new_values(task, kind, int(count.max()))
        n_values, (slopes, _, _) = values.origins.shape[2], values.tangents
        doubt = float(checks.finite("doubt", header["doubt"]))
        values = values._replace(
            tangents=values.tangents._replace(count=count.astype(np.int64), doubt=doubt)
        )
        is_made, n_made = _is_made(values), int(count.sum())
        slopes.transpose(0, 2, 1)[is_made] = arrays.floats("tangents", n_made, n_values + 1)
        values.origins[is_made] = arrays.floats("origins", n_made, n_values).clip(0, 1)
    values.clock[0] = checks.count("episodes_learnt", header["episodes_learnt"], 0)
    return values


def _start(model: FactoredModel, arrays: StoredArrays) -> Clusters:
    sizes = np.array(model.compiled.sizes)
    known = arrays.indices("start_known", sizes, len(sizes), least=UNKNOWN).astype(np.int64)
    shapes = arrays.indices("start_shapes", 2**31, None, least=1).astype(np.int64)
    m, n = shapes.reshape(-1, 2).T
    members = arrays.indices("start_members", len(sizes), int(m.sum())).astype(np.int64)
    require(np.array_equal(np.sort(members), np.flatnonzero(known == UNKNOWN)), "start_members")
    values = arrays.indices("start_values", 2**31, int(m @ n)).astype(np.int32)
    start = Clusters(known, shapes, members, values, arrays.floats("start_logs", int(n.sum())))
    for slots, own, logs in clusters.each_cluster(start):
        require((sizes[slots] > own.T).all() and abs(np.logaddexp.reduce(logs)) < 1e-3, "start")
    return start
