"""The factored filter's and simulator's arithmetic, on lists of joint values with log weights."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.indexing import integers
from dfg.numba.support.intrinsics import ZERO, exp, larger, log
from dfg.protocol.factored import LEAF, UNKNOWN, Forest

FAINT = 1e-250  # a smaller sum may have lost terms to underflow


@compiled
def descend(forest: Forest, nodes: Array, known: Array, row_of: Array, values: Array) -> Array:
    out, column = np.empty(len(nodes), np.int64), 0
    for i in range(len(nodes)):
        node = np.uint64(nodes[i])
        while forest.slot[node] != LEAF:
            slot = np.uint64(forest.slot[node])
            value = known[slot] if row_of[slot] == UNKNOWN else values[row_of[slot], column]
            if value == UNKNOWN:
                break
            node = np.uint64(forest.target[np.uint64(forest.start[node] + value)])
        out[i] = node
        column = 0 if column + 1 == values.shape[1] else column + 1
    return out


@compiled
def log_chances(forest: Forest, nodes: Array, outcome: int) -> Array:
    out = np.empty(len(nodes))
    for i in range(len(nodes)):
        low, high = forest.start[nodes[i]], forest.start[nodes[i] + 1] - 1
        out[i] = 0.0
        if forest.slot[nodes[i]] == LEAF:
            high = min(high, low + outcome)
            while low < high and forest.target[high] != outcome:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if forest.target[middle] < outcome else (low, middle)
            out[i] = forest.log_weight[high] if forest.target[high] == outcome else ZERO
    return out


@loop
def _log_add(a: float, b: float) -> float:
    peak = larger(a, b)
    return peak + log(exp(a - peak) + exp(b - peak))


@compiled
def carry(
    forest: Forest, leaves: Array, group: Array, logs: Array, size: int
) -> tuple[Array, Array, Array]:
    n_groups = n_entries = 0
    for i in range(len(leaves)):
        n_groups = max(n_groups, group[i] + 1)
        n_entries += forest.start[leaves[i] + 1] - forest.start[leaves[i]]
    first, following = integers(n_groups, -1), np.empty(len(leaves), np.int64)
    for i in range(len(leaves) - 1, -1, -1):
        following[i], first[group[i]] = first[group[i]], i
    most = min(n_entries, n_groups * size)
    groups, outcomes, out = np.empty(most, np.int64), np.empty(most, np.int32), np.empty(most)
    sums, count = np.empty(size), 0
    for y in range(size):
        sums[y] = -1.0  # marks an outcome that the group has not given
    for g in range(n_groups):
        added = _add_group(
            forest, leaves, logs, first[g], following, sums, outcomes[count:], out[count:]
        )
        for k in range(count, count + added):
            groups[k] = g
        count += added
    return groups[:count], outcomes[:count], out[:count]


@loop
def _add_group(
    forest: Forest,
    leaves: Array,
    logs: Array,
    first: int,
    following: Array,
    sums: Array,
    outcomes: Array,
    out: Array,
) -> int:
    """Write one group's outcomes and logs, and give their number."""
    start, target = forest.start, forest.target
    if following[first] < 0:
        for k in range(start[leaves[first] + 1] - start[leaves[first]]):
            e = start[leaves[first]] + k
            outcomes[k], out[k] = target[e], logs[first] + forest.log_weight[e]
        return start[leaves[first] + 1] - start[leaves[first]]
    peak, i, low, high = ZERO, first, len(sums), 0
    while i >= 0:
        low = min(low, target[start[leaves[i]]])
        high = max(high, target[start[leaves[i] + 1] - 1])
        peak, i = larger(peak, logs[i]), following[i]
    i = first
    while i >= 0:
        scale = exp(logs[i] - peak)
        for e in range(start[leaves[i]], start[leaves[i] + 1]):
            at = np.uint64(target[np.uint64(e)])
            sums[at] = larger(sums[at], 0.0) + scale * forest.weight[np.uint64(e)]
        i = following[i]
    count, is_faint = 0, False
    for y in range(low, high + 1):
        if sums[y] >= 0:
            is_faint |= sums[y] < FAINT
            outcomes[count], out[count], sums[y] = y, peak + log(sums[y]), -1.0
            count += 1
    if is_faint:  # then it is all done again in logs
        for k in range(count):
            sums[outcomes[k]] = ZERO
        i = first
        while i >= 0:
            for e in range(start[leaves[i]], start[leaves[i] + 1]):
                sums[target[e]] = _log_add(sums[target[e]], logs[i] + forest.log_weight[e])
            i = following[i]
        for k in range(count):
            out[k], sums[outcomes[k]] = sums[outcomes[k]], -1.0
    return count


@compiled
def draw(forest: Forest, nodes: Array, uniforms: Array) -> Array:
    out = np.empty(len(nodes), np.int32)
    for i in range(len(nodes)):
        out[i] = UNKNOWN
        if forest.slot[nodes[i]] == LEAF:
            e = forest.start[nodes[i]]
            total = forest.weight[e]
            while total <= uniforms[i] and e + 1 < forest.start[nodes[i] + 1]:
                e += 1
                total += forest.weight[e]
            out[i] = forest.target[e]
    return out


@compiled
def group_sums(group: Array, logs: Array, n_groups: int) -> Array:
    peaks, sums = np.empty(n_groups), np.empty(n_groups)
    for g in range(n_groups):
        peaks[g], sums[g] = ZERO, 0.0
    for i in range(len(logs)):
        peaks[group[i]] = larger(peaks[group[i]], logs[i])
    for i in range(len(logs)):
        sums[group[i]] += exp(logs[i] - peaks[group[i]])
    for g in range(n_groups):
        sums[g] = peaks[g] + log(sums[g])
    return sums


@compiled
def covariance(values: Array, logs: Array) -> Array:
    (m, n), out = values.shape, np.empty((len(values), len(values)))
    # Column by column, so that the products add up along vector lanes.
    means, features = np.empty(m), np.empty(m)
    for r in range(m):
        means[r] = 0.0
        for c in range(m):
            out[r, c] = 0.0
    for i in range(n):
        weight = exp(logs[i])
        for r in range(m):
            means[r] += weight * (math.sqrt(values[r, i]) - math.sqrt(values[r, 0]))
    for i in range(n):
        weight = exp(logs[i])
        for r in range(m):
            features[r] = math.sqrt(values[r, i]) - math.sqrt(values[r, 0]) - means[r]
        for r in range(m):
            weighted = weight * features[r]
            for c in range(m):
                out[r, c] += weighted * features[c]
    return out


@compiled
def path_masses(source: Array, target: Array, log_weights: Array, ends: Array) -> Array:
    above, below, out = np.empty(len(ends)), np.empty(len(ends)), np.empty(len(source))
    for node in range(len(ends)):
        above[node], below[node] = 0.0 if node == source[0] else ZERO, ends[node]
    for e in range(len(source)):
        above[target[e]] = _log_add(above[target[e]], above[source[e]] + log_weights[e])
    for e in range(len(source) - 1, -1, -1):
        onward = log_weights[e] + below[target[e]]
        below[source[e]], out[e] = _log_add(below[source[e]], onward), above[source[e]] + onward
    return out
