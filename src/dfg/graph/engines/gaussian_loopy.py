"""Gaussian message passing, with expectation propagation through the maxima."""

from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.errors import GraphError
from dfg.graph.engines import ordering
from dfg.graph.engines.answer import Answer, Strategy
from dfg.graph.engines.gaussian_exact import scopes_by_arity
from dfg.protocol import Backend
from dfg.protocol.graphs import LinearGroup
from dfg.schemes.graphs import loopy

USUAL = loopy.Schedule(iterations=10_000, damping=0.75, tolerance=1e-11)


def _log_integral(tau: Array, eta: Array) -> Array:
    """log ∫ exp(-τ x² / 2 + η x) dx."""
    return (np.log(2 * np.pi / tau) + eta**2 / tau) / 2


def _log_factor_integrals(group: LinearGroup, cavity: Array) -> float:
    """Integrate out all but the flattest input, which alone may be improper, and then that."""
    tau, eta = cavity
    last = np.arange(len(tau))[:, None] == tau.argmin(axis=0)
    safe, a = np.where(last, 1.0, tau), group.coefficient
    mean = group.mean - (~last * a * eta / safe).sum(axis=0)
    variance = 1 + (~last * a**2 / safe).sum(axis=0)
    own_tau, own_eta, own_a = ((last * values).sum(axis=0) for values in (tau, eta, a))
    closing = _log_integral(own_tau + own_a**2 / variance, own_eta + own_a * mean / variance)
    closing -= (np.log(variance) + mean**2 / variance) / 2
    return (~last * _log_integral(safe, eta)).sum() + closing.sum()


def _is_tree(scopes: list[Array], n: int) -> bool:
    """Whether the graph of variables and factors has no loops."""
    links = []
    for scope in scopes:
        links.append(np.array([scope.ravel(), n + np.tile(np.arange(scope.shape[1]), len(scope))]))
        n += scope.shape[1]
    return ordering.is_forest(ordering.adjacency(links, n))


def solve(
    backend: Backend, matrix: Any, targets: Array, maxima: Array, strategy: Strategy
) -> Answer:
    n, maxima = matrix.shape[1], as_index(maxima)
    prior, groups, log_z = np.zeros((2, n)), [], 0.0
    for rows, places in scopes_by_arity(matrix):
        variable, a, b = as_index(matrix.indices[places]), matrix.data[places], targets[rows]
        if len(places) > 1:
            groups.append(LinearGroup(variable, a, b, np.ones(len(b))))
        else:
            prior += [np.bincount(variable[0], weights, n) for weights in (a[0] ** 2, a[0] * b)]
            log_z -= b @ b / 2
    scopes = [*(group.variable for group in groups), maxima]
    is_tree = _is_tree(scopes, n)
    exact = is_tree and maxima.shape[1] <= 1
    if strategy.method == "exact" and not exact:
        raise GraphError(
            "kind", 'Only a single maximum, in a graph without loops, is exact. Use method="auto".'
        )
    usual = USUAL._replace(damping=1.0) if is_tree else USUAL
    schedule = strategy.schedule(usual, backend.precision())
    flat = [np.zeros((2, *scope.shape)) for scope in scopes]
    with np.errstate(all="ignore"):  # the caller reports improper beliefs
        outcome = loopy.gaussian(backend, groups, maxima, prior, flat, schedule)
        beliefs, skipped = np.asarray(outcome.beliefs, np.float64), 0
        messages = map(np.asarray, outcome.messages)
        cavities = [beliefs[:, scope] - sent for scope, sent in zip(scopes, messages, strict=True)]
        log_z += (1 - ordering.degrees(scopes, n)) @ _log_integral(*beliefs)
        log_z += sum(map(_log_factor_integrals, groups, cavities))
        if maxima.size:
            swept = backend.sweep_maxima(maxima, outcome.beliefs, outcome.messages[-1])
            log_weights = np.asarray(swept[2])
            log_z += log_weights.sum() + _log_integral(*cavities[-1][:, :2]).sum()
            skipped = int((log_weights == -np.inf).sum())
        moments = np.array([beliefs[1] / beliefs[0], 1 / beliefs[0]])
    converged = outcome.residual <= max(schedule.tolerance, USUAL.tolerance) and not skipped
    method = "expectation propagation" if maxima.size else "loopy"
    report = exact and converged, converged, outcome.iterations, outcome.residual, skipped
    return Answer(moments, float(log_z) if np.isfinite(log_z) else -np.inf, method, *report)
