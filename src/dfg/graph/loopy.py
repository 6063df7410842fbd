"""Approximate inference on a discrete graph, by damped loopy belief propagation."""

import numpy as np

from dfg.errors import DfgError, InvalidInputError
from dfg.graph.discrete import Discrete
from dfg.graph.solution import Impossible, Solution, Strategy
from dfg.graph_records import FactorGroup
from dfg.model.compact import as_index
from dfg.protocol import Backend
from dfg.records import Array
from dfg.schemes import loopy

USUAL = loopy.Schedule(iterations=1000, damping=0.5, tolerance=1e-9)
JITTER = 1e-5  # breaks ties between best assignments, which could otherwise be mixed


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


def _bethe(
    backend: Backend,
    groups: list[FactorGroup],
    outcome: loopy.Outcome,
    log_sums: Array,
    degrees: Array,
) -> float:
    """Σ_f log Z_f + Σ_v (1 - degree) log Z_v. Z_f is an undamped message times its cavity."""
    log_z = float((1 - degrees) @ log_sums)
    for group, old in zip(groups, outcome.messages, strict=True):
        new, scales = backend.factor_messages(group, outcome.beliefs, old, 1.0, False)
        size = group.shape[0]
        beliefs = np.asarray(outcome.beliefs)[
            np.asarray(group.position[0]) + np.arange(size)[:, None]
        ]
        sums = backend.log_sum(backend.divide(beliefs + new[0, :size], old[0, :size])[None])
        log_z += float(np.sum(np.asarray(sums) + np.asarray(scales[0]), dtype=np.float64))
    return log_z


def _log_weight(graph: Discrete, unary: Array, values: Array) -> float:
    log_weight = unary[graph.start[:-1] + values].sum()
    for variables, logs in graph.as_tables:
        log_weight += logs[(np.arange(variables.shape[1]) % len(logs), *values[variables])].sum()
    if log_weight == -np.inf:
        raise DfgError(
            "Loopy max-product ended on an assignment of probability zero. Raise max_memory for "
            "an exact answer, or try more iterations or another damping."
        )
    return float(log_weight)


def _propagate(
    backend: Backend, graph: Discrete, unary: Array, schedule: loopy.Schedule, maximise: bool
) -> tuple[list[FactorGroup], loopy.Outcome]:
    groups = _groups(backend, graph)
    start = unary + JITTER * np.random.default_rng(0).random(len(unary)) if maximise else unary
    flat = [_flat(group) for group in groups]
    return groups, loopy.discrete(backend, groups, backend.place(start), flat, schedule, maximise)


def pair_marginals(
    backend: Backend, graph: Discrete, unary: Array, strategy: Strategy, pairs: Array
) -> Array:
    """For each pair (2, F), the belief of a factor on just those two."""
    _, outcome = _propagate(
        backend, graph, unary, strategy.schedule(USUAL, backend.precision()), False
    )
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
            weights = (
                logs[factor[here] % len(logs)] + cavities[0][:, :, None] + cavities[1][:, None]
            )
            out[here, : logs.shape[1], : logs.shape[2]], found = weights, found | here
    if not found.all():
        raise InvalidInputError(
            "Loopy propagation knows the joint only of two variables that have a factor of their "
            'own. Choose such pairs, or use method="exact".'
        )
    weights = np.exp(joint - joint.max(axis=(1, 2), keepdims=True))
    return weights / weights.sum(axis=(1, 2), keepdims=True)


def solve(
    backend: Backend, graph: Discrete, unary: Array, strategy: Strategy, maximise: bool
) -> Solution:
    schedule = strategy.schedule(USUAL, backend.precision())
    groups, outcome = _propagate(backend, graph, unary, schedule, maximise)
    beliefs, firsts = np.asarray(outcome.beliefs, np.float64), graph.start[:-1]
    peaks = np.maximum.reduceat(beliefs, firsts)
    if peaks.min() == -np.inf:
        raise Impossible(peaks.argmin())
    weights = np.exp(beliefs - np.repeat(peaks, graph.sizes))
    if maximise:
        places = np.where(weights == 1, np.arange(len(weights)), len(weights))
        values = np.minimum.reduceat(places, firsts) - firsts
        log_z = _log_weight(graph, unary, values)
    else:
        sums = np.add.reduceat(weights, firsts)
        scopes = [np.zeros(0, int), *(batch.variables.ravel() for batch in graph.as_tables)]
        degrees = np.bincount(np.concatenate(scopes), minlength=len(sums))
        values = weights / np.repeat(sums, graph.sizes)
        log_z = _bethe(backend, groups, outcome, peaks + np.log(sums), degrees)
        if log_z == -np.inf:
            raise Impossible
    converged = outcome.residual <= max(schedule.tolerance, USUAL.tolerance)
    return Solution(values, log_z, "loopy", False, converged, outcome.iterations, outcome.residual)
