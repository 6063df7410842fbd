"""One bucket of variable elimination. A clique is visited in blocks, and never held whole."""

import math

import numpy as np

from dfg.core import Array
from dfg.numba.support.compiler import compiled, loop
from dfg.numba.support.interrupts import interrupted
from dfg.numba.support.intrinsics import ZERO, exp
from dfg.numba.support.vector import fill, shift, soft_max, top
from dfg.protocol.graphs import Buckets

BLOCK = 1024  # entries of the separator in a block


def new_store(tables: Array, size: int) -> Array:
    store = np.zeros(size)
    store[: len(tables)] = tables
    return store


@compiled
def _recipe(buckets: Buckets, bucket: int) -> tuple[Array, Array, Array, Array]:
    """The clique's shape, and its inputs' offsets, strides, and offsets within a block."""
    shape = buckets.shape[buckets.axis_start[bucket] : buckets.axis_start[bucket + 1]]
    offsets = buckets.offset[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]
    strides = buckets.strides[buckets.stride_start[bucket] : buckets.stride_start[bucket + 1]]
    strides = strides.reshape((offsets.size, shape.size))
    width, split = 1, shape.size
    while split > 1 and (width == 1 or width * shape[split - 1] <= BLOCK):
        split -= 1
        width *= shape[split]
    within = np.empty((offsets.size, width), np.uint64)
    for i in range(offsets.size):
        within[i, 0], known = 0, 1
        for axis in range(shape.size - 1, split - 1, -1):
            for value in range(1, shape[axis]):
                step = np.uint64(value * strides[i, axis])
                for j in range(known):
                    within[i, value * known + j] = within[i, j] + step
            known *= shape[axis]
    return shape[:split], offsets, strides, within


@loop
def _block_start(shape: Array, strides: Array, block: int) -> int:
    start = 0
    for axis in range(shape.size - 1, 0, -1):
        start += block % shape[axis] * strides[axis]
        block //= shape[axis]
    return start


@loop
def _gather(recipe: tuple[Array, ...], store: Array, block: int, terms: Array) -> None:
    shape, offsets, strides, within = recipe
    for value in range(shape[0]):
        fill(terms[value], 0.0)
    for i in range(offsets.size):
        start = offsets[i] + _block_start(shape, strides[i], block)
        for value in range(shape[0]):
            table, row, places = store[start + value * strides[i, 0] :], terms[value], within[i]
            for j in range(row.size):
                row[j] += table[places[j]]


@compiled
def send_up(buckets: Buckets, store: Array, bucket: int, maximise: bool) -> tuple[Array, Array]:
    recipe = _recipe(buckets, bucket)
    message = store[buckets.message_start[bucket] : buckets.message_start[bucket + 1]]
    n_inputs, width = recipe[3].shape
    terms, scratch = np.empty((recipe[0][0], width)), np.empty(width)
    for block in range(message.size // width):
        if interrupted(block * terms.size * n_inputs, terms.size * n_inputs):
            break
        _gather(recipe, store, block, terms)
        part = message[block * width : (block + 1) * width]
        soft_max(terms, math.inf if maximise else 1.0, part, scratch)
    peak = top(message)
    shift(message, peak)
    return store, peak


@loop
def _to_posterior(terms: Array, given: Array, peaks: Array, sums: Array) -> None:
    """Normalise the log terms over their first axis, and multiply by `given`."""
    soft_max(terms, math.inf, peaks, sums)
    fill(sums, 0.0)
    for value in range(len(terms)):
        for j in range(sums.size):
            terms[value, j] = exp(terms[value, j] - peaks[j])
            sums[j] += terms[value, j]
    for j in range(sums.size):
        sums[j] = given[j] / sums[j] if sums[j] > 0 else 0.0
    for value in range(len(terms)):
        for j in range(sums.size):
            terms[value, j] *= sums[j]


@compiled
def send_down(buckets: Buckets, store: Array, bucket: int) -> Array:
    recipe, starts = _recipe(buckets, bucket), buckets.message_start
    shape, offsets, strides, within = recipe
    given = store[starts[bucket] : starts[bucket + 1]]
    marginal = store[buckets.marginal_start[bucket] :]
    if given.size == 1:
        given[0] = 1.0
    # The children's messages are still being read, so their posteriors wait to one side.
    children = buckets.child[buckets.input_start[bucket] : buckets.input_start[bucket + 1]]
    waiting_at = np.empty(children.size + 1, np.int64)
    waiting_at[0] = 0
    for i in range(children.size):
        child = children[i]
        waiting_at[i + 1] = waiting_at[i] + (starts[child + 1] - starts[child] if child >= 0 else 0)
    waiting, (n_inputs, width) = np.empty(waiting_at[-1]), within.shape
    terms, peaks, sums = np.empty((shape[0], width)), np.empty(width), np.empty(width)
    # NumPy's `zeros` and `sum` would take a sixth of the time to compile the scheme.
    by_value = np.empty(terms.shape)
    fill(waiting, 0.0)
    for value in range(shape[0]):
        fill(by_value[value], 0.0)
    for block in range(given.size // width):
        if interrupted(block * terms.size * n_inputs, terms.size * n_inputs):
            break
        _gather(recipe, store, block, terms)
        _to_posterior(terms, given[block * width :], peaks, sums)
        for value in range(shape[0]):
            for j in range(width):
                by_value[value, j] += terms[value, j]
        for i in range(children.size):
            if children[i] >= 0:
                start = waiting_at[i] + _block_start(shape, strides[i], block)
                for value in range(shape[0]):
                    _scatter(terms[value], within[i], waiting[start + value * strides[i, 0] :])
    for value in range(shape[0]):
        mass = 0.0
        for j in range(width):
            mass += by_value[value, j]
        marginal[value] = mass
    for i in range(children.size):
        for j in range(waiting_at[i + 1] - waiting_at[i]):
            store[offsets[i] + j] = waiting[waiting_at[i] + j]
    return store


@loop
def _scatter(values: Array, places: Array, table: Array) -> None:
    for j in range(values.size):
        table[places[j]] += values[j]


@compiled
def best_value(buckets: Buckets, store: Array, bucket: int, assignment: Array) -> Array:
    first = buckets.axis_start[bucket]
    rank = buckets.axis_start[bucket + 1] - buckets.axis_start[bucket]
    best, best_weight = 0, ZERO
    for value in range(buckets.shape[first]):
        weight, at = 0.0, buckets.stride_start[bucket]
        for i in range(buckets.input_start[bucket], buckets.input_start[bucket + 1]):
            place = buckets.offset[i] + value * buckets.strides[at]
            for axis in range(1, rank):
                place += assignment[buckets.variable[first + axis]] * buckets.strides[at + axis]
            weight += store[place]
            at += rank
        if weight > best_weight:
            best, best_weight = value, weight
    return best
