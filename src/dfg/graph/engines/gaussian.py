"""The real part of a graph: one sparse linear system, and any maxima."""

import numpy as np

from dfg.backend import active
from dfg.core import Array
from dfg.errors import GraphError
from dfg.graph.engines import gaussian_exact, gaussian_loopy
from dfg.graph.engines.answer import Answer, Strategy
from dfg.graph.language.statements import StatedFactors


def _originals(factors: StatedFactors) -> tuple[Array, Array]:
    """Number the variables that are not copies, giving each copy its source's number.

    Also returns the maxima (3, F). max(x, x) is one more copy.
    """
    source = np.arange(factors.real.count)
    maxima = np.hstack([np.zeros((3, 0), int), *factors.maxima])
    copies = np.hstack([np.zeros((2, 0), int), *factors.copies])
    while copies.size or (source[maxima[0]] == source[maxima[1]]).any():
        source[copies[1]] = copies[0]
        while (source != source[source]).any():
            source = source[source]
        same = source[maxima[0]] == source[maxima[1]]
        copies, maxima = maxima[1:, same], maxima[:, ~same]
    number = (np.cumsum(source == np.arange(len(source))) - 1)[source]
    return number, number[maxima]


def solve(factors: StatedFactors, strategy: Strategy) -> Answer:
    if not factors.real.count:
        return Answer(np.zeros((2, 0)), 0.0, "")
    from scipy.sparse import csr_array

    number, maxima = _originals(factors)
    ends = np.cumsum([len(each.mean) for each in factors.normals])
    entries = [
        (
            each.coefficients.ravel(),
            np.tile(np.arange(end - len(each.mean), end), len(each.variables)),
            number[each.variables].ravel(),
        )
        for each, end in zip(factors.normals, ends, strict=True)
    ]
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    matrix = csr_array((values, (rows, columns)), shape=(ends[-1], number.max() + 1))
    matrix.eliminate_zeros()
    mean = np.concatenate([each.mean for each in factors.normals])
    variance = np.concatenate([each.variance for each in factors.normals])

    # Whiten each factor to exp(-(a·x - b)² / 2). Those left without variables are constants.
    deviation, empty = np.sqrt(variance), np.diff(matrix.indptr) == 0
    matrix.data /= np.repeat(deviation, np.diff(matrix.indptr))
    targets = mean / deviation
    log_constant = -(np.log(2 * np.pi * variance).sum() + (targets[empty] ** 2).sum()) / 2
    matrix, targets = matrix[~empty], targets[~empty]

    backend, answer = active(), None
    if strategy.method != "loopy" and not maxima.size:
        forwards = sum(np.sign(child - parent).sum() for parent, child in factors.real.arcs) >= 0
        answer = gaussian_exact.solve(backend, matrix, targets, strategy, forwards)
    answer = answer or gaussian_loopy.solve(backend, matrix, targets, maxima, strategy)
    moments = answer.values[:, number]
    proper = np.isfinite(moments).all(axis=0) & (moments[1] > 0)
    if not proper.all():
        cause = (
            "its variance overflows. Rescale the model"
            if answer.exact
            else "the messages missed it or diverged. Use more iterations or a lower damping"
        )
        name = factors.name_of(int(proper.argmin()), factors.real)
        raise GraphError("improper", f"{name} has no proper belief: {cause}.")
    return answer._replace(values=moments, log_z=answer.log_z + float(log_constant))
