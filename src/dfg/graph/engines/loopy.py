"""Approximate inference on a discrete graph, by damped loopy belief propagation."""

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.errors import InvalidInputError
from dfg.graph.engines.answer import Answer, Impossible, Strategy
from dfg.graph.engines.discrete import Discrete
from dfg.graph.engines.ordering import degrees
from dfg.graph.engines.witness import WitnessFinder
from dfg.protocol import Backend
from dfg.protocol.graphs import FactorGroup
from dfg.schemes.graphs import loopy

USUAL = loopy.Schedule(iterations=1000, damping=0.5, tolerance=1e-9)
JITTER = 1e-5  # breaks ties between best assignments, which could otherwise be mixed
MOST_EFFORT = 1000  # times the usual budget of the search for a possible assignment


def _groups(backend: Backend, graph: Discrete) -> list[FactorGroup]:
    return [
        FactorGroup(
            backend.place(logs.reshape(len(logs), -1).T.copy()),
            np.array(logs.shape[1:]),
            backend.place(as_index(graph.start[variables])),
        )
        for variables, logs in graph.as_tables
    ]


def _flat(group: FactorGroup) -> Array:
    values = np.arange(group.shape.max())[:, None] < group.shape[:, None, None]
    return np.where(values, np.zeros(group.position.shape[1]), -np.inf)


def _factors_log_z(backend: Backend, groups: list[FactorGroup], outcome: loopy.Outcome) -> float:
    """Σ_f log Z_f, where Z_f is an undamped message times its cavity."""
    log_z = 0.0
    for group, old in zip(groups, outcome.messages, strict=True):
        new, scales = backend.factor_messages(group, outcome.beliefs, old, 1.0, False)
        size, positions = group.shape[0], np.asarray(group.position[0])
        beliefs = np.asarray(outcome.beliefs)[np.add.outer(np.arange(size), positions)]
        sums = backend.log_sum(backend.divide(beliefs + new[0, :size], old[0, :size])[None])
        log_z += float(np.sum(np.asarray(sums) + np.asarray(scales[0]), dtype=np.float64))
    return log_z


def _log_weight(graph: Discrete, unary: Array, values: Array) -> float:
    own = unary[graph.start[:-1] + values].sum()
    return float(own + sum(batch.logs_at(values).sum() for batch in graph.as_tables))


def _bytes_needed(graph: Discrete) -> float:
    """Old and new messages, a group's normalised too; the groups; and the beliefs."""
    messages = [variables.size * max(logs.shape[1:]) for variables, logs in graph.as_tables]
    groups = sum(variables.size / 2 + logs.size for variables, logs in graph.as_tables)
    beliefs = 3 * len(graph.unary) + 2 * len(graph.sizes)
    return 8 * (2 * sum(messages) + 2 * max(messages, default=0) + groups + beliefs)


def _propagate(
    backend: Backend, graph: Discrete, unary: Array, strategy: Strategy, maximise: bool
) -> tuple[list[FactorGroup], loopy.Outcome]:
    strategy.require("Loopy belief propagation", _bytes_needed(graph))
    groups, schedule = _groups(backend, graph), strategy.schedule(USUAL, backend.precision())
    start = unary + JITTER * np.random.default_rng(0).random(len(unary)) if maximise else unary
    return groups, loopy.discrete(
        backend, groups, backend.place(start), [*map(_flat, groups)], schedule, maximise
    )


def joints(
    backend: Backend, graph: Discrete, unary: Array, strategy: Strategy, pairs: Array
) -> Array:
    """For each pair (2, F), the belief of a factor on just those two."""
    _, outcome = _propagate(backend, graph, unary, strategy, False)
    beliefs, width = np.asarray(outcome.beliefs, np.float64), int(graph.sizes[pairs].max())
    joint, found = np.full((pairs.shape[1], width, width), -np.inf), np.zeros(pairs.shape[1], bool)
    for (variables, logs), messages in zip(graph.as_tables, outcome.messages, strict=True):
        if len(variables) != 2 or max(logs.shape[1:]) > width:
            continue
        keys = [len(graph.sizes), 1] @ variables
        order = np.argsort(keys)
        for wanted, out in (pairs, joint), (pairs[::-1], joint.mT):
            place = np.searchsorted(keys, [len(graph.sizes), 1] @ wanted, sorter=order)
            factor = order[place.clip(max=len(order) - 1)]
            here = (variables[:, factor] == wanted).all(axis=0)
            cavities = []
            for side, size in enumerate(logs.shape[1:]):
                belief = beliefs[graph.start[wanted[side, here], None] + np.arange(size)]
                sent = np.asarray(messages)[side, :size, factor[here]]
                cavities.append(belief - np.where(sent > -np.inf, sent, 0))
            rows, columns = cavities[0][:, :, None], cavities[1][:, None]
            tables = logs[factor[here]] if len(logs) > 1 else logs
            out[here, : logs.shape[1], : logs.shape[2]] = tables + rows + columns
            found |= here
    if not found.all():
        raise InvalidInputError(
            "Loopy propagation knows the joint only of two variables that have a factor of their "
            'own. Choose such pairs, or infer with method="exact".'
        )
    weights = np.exp(joint - joint.max(axis=(1, 2), keepdims=True))
    return weights / weights.sum(axis=(1, 2), keepdims=True)


def solve(
    backend: Backend, graph: Discrete, unary: Array, strategy: Strategy, maximise: bool
) -> Answer:
    schedule = strategy.schedule(USUAL, backend.precision())
    groups, outcome = _propagate(backend, graph, unary, strategy, maximise)
    beliefs, firsts = np.asarray(outcome.beliefs, np.float64), graph.start[:-1]
    peaks = np.maximum.reduceat(beliefs, firsts)
    if peaks.min() == -np.inf:
        raise Impossible(peaks.argmin())
    weights = np.exp(beliefs - np.repeat(peaks, graph.sizes))
    iterations, residual = outcome.iterations, outcome.residual
    converged = residual <= max(schedule.tolerance, USUAL.tolerance)
    effort = float(np.clip(schedule.iterations / USUAL.iterations, 1, MOST_EFFORT))
    search = WitnessFinder(graph, unary > -np.inf, effort)
    if maximise:
        del groups, outcome  # the search may need the memory
        likeliest = graph.lowest(weights == 1)
        values = search.possible_near(likeliest)
        log_z = _log_weight(graph, unary, values)
        converged = converged and values is likeliest
    else:
        sums = np.add.reduceat(weights, firsts)
        values = weights / np.repeat(sums, graph.sizes)
        # Bethe's estimate: Σ_v (1 - degree) log Z_v + Σ_f log Z_f.
        n_factors = degrees([batch.variables for batch in graph.as_tables], len(sums))
        log_z = float((1 - n_factors) @ (peaks + np.log(sums)))
        log_z += _factors_log_z(backend, groups, outcome)
        if log_z == -np.inf:
            raise Impossible
        del groups, outcome
        if search.is_needed:
            search.check_possible(graph.lowest(weights == 1))
    return Answer(values, log_z, "loopy", False, converged, iterations, residual)
