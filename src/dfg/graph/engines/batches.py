"""Joining many small batches of factors into few, since an engine pays for each one it visits."""

from collections import defaultdict

import numpy as np

from dfg.graph.language.statements import Functions, Tables

FEW = 16  # batches of one shape that are as well left apart
SMALL = 4096  # entries up to which a batch's shared table may be written out for each factor


def joined(batches: list[Tables]) -> list[Tables]:
    by_shape = defaultdict(list)
    for batch in batches:
        by_shape[batch.logs.shape[1:]].append(batch)
    return [batch for alike in by_shape.values() for batch in _of_one_shape(alike)]


def _of_one_shape(batches: list[Tables]) -> list[Tables]:
    if len(batches) <= FEW:
        return batches
    sharing, separate = defaultdict(list), []
    for batch in batches:
        if len(batch.logs) == 1:
            sharing[batch.logs.tobytes()].append(batch)
        else:
            separate.append(batch)
    shared = []
    for alike in sharing.values():
        variables, logs = np.hstack([batch.variables for batch in alike]), alike[0].logs
        n_factors = variables.shape[1]
        if n_factors <= 1 or n_factors * logs.size <= SMALL:
            separate.append(Tables(variables, logs.repeat(n_factors, axis=0)))
        else:
            shared.append(Tables(variables, logs))
    if not separate:
        return shared
    scopes, tables = zip(*separate, strict=True)
    return [*shared, Tables(np.hstack(scopes), np.concatenate(tables))]


def joined_functions(batches: list[Functions]) -> list[Functions]:
    if len(batches) <= FEW:
        return list(batches)
    sharing = defaultdict(list)
    for batch in batches:
        sharing[batch.table.shape, batch.table.tobytes()].append(batch)
    return [
        Functions(np.hstack([batch.variables for batch in alike]), alike[0].table)
        for alike in sharing.values()
    ]
