"""Functions of marginals, each worked out once for its inputs, and their derivatives.

A marginal never changes once it is in the store, so its place there identifies it. Each use of a
function leaves a record on the tape: the function, the record before, the place of its outcomes'
chances, the places of its inputs, and for each outcome the place of the inputs' posteriors.
"""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.lookahead import fields
from dfg.protocol.marginal import NONE, MarginalBackend, Programs

FUNCTION, PREVIOUS, CHANCES, INPUTS = range(4)
CERTAIN = 1 - 1e-13  # such an outcome tells nothing
NUDGE = 1e-6
TAPE = fields("n_stored n_taped last")


class Tape(NamedTuple):
    state: Any
    store: Array
    slopes: Array  # of the value, with respect to each number in the store
    records: Array
    latest: Array  # for each function
    flow: Array  # (nodes, 2) for the primitives
    to: Array  # (2, slots) likewise
    unit: Array  # zeros, for the most outcomes of a function


def rewind(tape: Tape, n_kept: int) -> None:
    """Forget all but the first numbers of the store."""
    record = tape.state.last
    while record != NONE:
        tape.latest[tape.records[record + FUNCTION]] = NONE
        record = tape.records[record + PREVIOUS]
    tape.state.n_stored, tape.state.n_taped, tape.state.last = n_kept, 0, NONE


def zeros(tape: Tape, size: int) -> int:
    place = tape.state.n_stored
    for i in range(place, place + size):
        tape.store[i] = tape.slopes[i] = 0.0
    tape.state.n_stored += size
    return place


def evaluated(
    backend: MarginalBackend, functions: Programs, tape: Tape, f: int, at: Array, forks: bool
) -> int:
    """The record of a function on the marginals `at`. Only one that `forks` has posteriors."""
    own, records, record = functions.index[f], tape.records, tape.latest[f]
    n_inputs = own.last_input - own.first_input
    for j in range(n_inputs):
        if (
            record != NONE
            and records[record + INPUTS + j] != at[functions.inputs[own.first_input + j]]
        ):
            record = NONE
    if record != NONE:
        return record
    record, place = tape.state.n_taped, zeros(tape, own.n_outcomes)
    records[record + FUNCTION], records[record + PREVIOUS] = f, tape.state.last
    records[record + CHANCES], end = place, record + INPUTS + n_inputs
    for j in range(n_inputs):
        records[record + INPUTS + j] = at[functions.inputs[own.first_input + j]]
    for y in range(own.n_outcomes * forks):
        records[end + y] = NONE
    tape.state.n_taped, tape.state.last, tape.latest[f] = (
        end + own.n_outcomes * forks,
        record,
        record,
    )
    backend.outcome_chances(functions, f, at, tape.store, tape.flow, tape.store[place:])
    return record


def condition(
    backend: MarginalBackend,
    functions: Programs,
    first: Array,
    tape: Tape,
    record: int,
    outcome: int,
    at: Array,
) -> None:
    """Point the slots that a function read to their posteriors, given an outcome that can be."""
    own, m = functions.index[tape.records[record + FUNCTION]], len(first) - 1
    if tape.store[tape.records[record + CHANCES] + outcome] > CERTAIN:
        return
    entry = record + INPUTS + own.last_input - own.first_input + outcome
    if tape.records[entry] == NONE:
        tape.records[entry] = tape.state.n_stored
        _add_posteriors(backend, functions, first, tape, record, outcome, at)
    place = tape.records[entry]
    for j in range(own.first_input, own.last_input):
        slot = functions.inputs[j]
        if slot < m and at[m + slot] == at[slot]:  # it has not stepped
            at[m + slot] = place
        at[slot] = place
        place += _size(first, slot)


def _size(first: Array, slot: int) -> int:
    factor = slot if slot < len(first) - 1 else slot - (len(first) - 1)
    return first[factor + 1] - first[factor]


def _add_posteriors(
    backend: MarginalBackend,
    functions: Programs,
    first: Array,
    tape: Tape,
    record: int,
    outcome: int,
    at: Array,
) -> None:
    """An outcome's chance given a value is its slope there, plus that of paths that read none."""
    f, store, to = tape.records[record + FUNCTION], tape.store, tape.to[0]
    own, chance = functions.index[f], store[tape.records[record + CHANCES] + outcome]
    for j in range(own.first_input, own.last_input):
        to[functions.inputs[j]] = zeros(tape, _size(first, functions.inputs[j]))
    tape.unit[outcome] = 1 / chance
    backend.add_slopes(functions, f, at, store, tape.flow, tape.unit, store, to)
    tape.unit[outcome] = 0.0
    for j in range(own.first_input, own.last_input):
        slot, unread = functions.inputs[j], 1.0
        prior, posterior, size = at[slot], to[slot], _size(first, slot)
        for v in range(size):
            unread -= store[prior + v] * store[posterior + v]
        unread = unread if unread > 1e-12 and j > own.first_input else 0.0
        for v in range(size):
            store[posterior + v] = store[prior + v] * (store[posterior + v] + unread)


def centre(tape: Tape, place: int, size: int) -> None:
    """Make a marginal's slopes 0 on average, since it always sums to 1."""
    mean = _mean(tape.store[place:], tape.slopes[place:], size)
    for i in range(place, place + size):
        tape.slopes[i] -= mean


def _mean(marginal: Array, values: Array, size: int) -> float:
    mean = 0.0
    for v in range(size):
        mean += marginal[v] * values[v]
    return mean


def pull_back(backend: MarginalBackend, functions: Programs, first: Array, tape: Tape) -> None:
    """Carry the slopes from what was made to what it was made from."""
    records, at = tape.records, tape.to[1]
    record, end = tape.state.last, tape.state.n_taped
    while record != NONE:
        f, chances = records[record + FUNCTION], records[record + CHANCES]
        own = functions.index[f]
        inputs = functions.inputs[own.first_input : own.last_input]
        for j in range(len(inputs)):
            at[inputs[j]] = records[record + INPUTS + j]
        for outcome in range(end - record - INPUTS - len(inputs)):
            posteriors = records[record + INPUTS + len(inputs) + outcome]
            if posteriors != NONE:
                _to_own_priors(first, tape, inputs, posteriors)
            if posteriors != NONE and len(inputs) > 1:
                _to_other_priors(backend, functions, first, tape, record, outcome, posteriors)
        worth = tape.slopes[chances:]
        backend.add_slopes(functions, f, at, tape.store, tape.flow, worth, tape.slopes, at)
        record, end = records[record + PREVIOUS], record


def _to_own_priors(first: Array, tape: Tape, inputs: Array, posterior: int) -> None:
    store, slopes = tape.store, tape.slopes
    for slot in inputs:
        prior, size = tape.to[1, slot], _size(first, slot)
        centre(tape, posterior, size)
        for v in range(size):
            if store[posterior + v] > 0:
                slopes[prior + v] += slopes[posterior + v] * store[posterior + v] / store[prior + v]
        posterior += size


def _to_other_priors(
    backend: MarginalBackend,
    functions: Programs,
    first: Array,
    tape: Tape,
    record: int,
    outcome: int,
    posterior: int,
) -> None:
    """One factor's posterior depends on another's prior through a second derivative of the
    outcome's chance. That is found by nudging each prior along the slopes of its posterior."""
    f, store, slopes = tape.records[record + FUNCTION], tape.store, tape.slopes
    own, nudged, at, n_stored = functions.index[f], tape.to[0], tape.to[1], tape.state.n_stored
    inputs = functions.inputs[own.first_input : own.last_input]
    width, steepest, total = 0, 1e-300, 0.0
    for slot in inputs:
        for v in range(_size(first, slot)):
            steepest = max(steepest, abs(slopes[posterior + width]))
            total += store[at[slot] + v] * slopes[posterior + width]
            width += 1
    scratch, nudge, width = zeros(tape, 2 * width), NUDGE / steepest, 0
    for slot in inputs:
        size, own_slopes = _size(first, slot), slopes[posterior + width :]
        mean, nudged[slot] = _mean(store[at[slot] :], own_slopes, size), scratch + width
        for v in range(size):
            store[nudged[slot] + v] = store[at[slot] + v] * (1 + nudge * (own_slopes[v] - mean))
        width += size
    tape.unit[outcome] = 1 / store[tape.records[record + CHANCES] + outcome]
    backend.add_slopes(functions, f, nudged, store, tape.flow, tape.unit, slopes, nudged)
    backend.add_slopes(functions, f, at, store, tape.flow, tape.unit, slopes[width:], nudged)
    tape.unit[outcome], tape.state.n_stored = 0.0, n_stored
    for slot in inputs:
        size, there = _size(first, slot), nudged[slot]
        others = total - _mean(store[at[slot] :], slopes[posterior + there - scratch :], size)
        for v in range(size):
            plain = slopes[there + width + v]
            slopes[at[slot] + v] += (slopes[there + v] - plain) / nudge + others * plain
