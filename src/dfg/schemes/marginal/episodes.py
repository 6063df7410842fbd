"""Episodes in belief space: playing them, and backing tangents up along them."""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import fields
from dfg.protocol.marginal import NONE, READ, MarginalBackend, MarginalProcess
from dfg.schemes.marginal.branches import grow, show, take
from dfg.schemes.marginal.circles import Survey, decide, forget
from dfg.schemes.marginal.tape import CHANCES, evaluated
from dfg.schemes.marginal.values import (
    SHUT,
    Desk,
    Values,
    begin,
    best_action,
    make_room,
    value_at,
    differentiate,
    segment_of,
    area_of,
    slope_of,
)

WALKER = fields(
    "seed n_episodes work longest learns n_steps refresh",
    "exploration revealing jumping faded gain rate floor",
)
# `best` and `taken` are action values. `value` is that of the leaf which came, before its unread
# readings, and `survival` the chance of any. `total` is the return, less the luck of the leaves.
STEP = fields("context leaf_context is_last action", "best taken value survival total")
MODULUS = 2_147_483_647


class Trail(NamedTuple):
    steps: Array
    beliefs: Array  # (steps + 1, D)
    leaves: Array  # (steps, D)


@Form.IN_PLACE
def play(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    survey: Survey,
    trail: Trail,
    contexts: Array,
    beliefs: Array,
    seeds: Array,
    returns: Array,
) -> None:
    """An episode from each opening. They follow each other on the trail, while it has room."""
    walker = desk.walker
    for e in range(len(contexts)):
        walker.seed, walker.n_episodes = seeds[e], walker.n_episodes + 1
        first = walker.n_steps if walker.n_steps + walker.longest <= len(trail.steps) else 0
        _copy(beliefs[e], trail.beliefs[first])
        if _uniform(walker) < walker.revealing:
            _reveal(process.first, walker, trail.beliefs[first])
        _copy(trail.beliefs[first], trail.leaves[first])
        returns[e] = _episode(backend, process, values, desk, survey, trail, contexts[e], first)
        for t in range(walker.n_steps - 1, first - 1 if walker.learns else walker.n_steps, -1):
            if len(values.curves):
                _bend(backend, process, values, desk, trail.steps[t], trail.beliefs[t], trail.leaves[t])
            else:
                _back_up(backend, process, values, desk, trail.steps[t].context, trail.beliefs[t])


def _episode(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    survey: Survey,
    trail: Trail,
    context: int,
    first: int,
) -> float:
    walker, n_actions, t = desk.walker, process.n_actions, first
    rate, weight, total, held, action = walker.exploration * _uniform(walker), 1.0, 0.0, 0, 0
    while t < first + walker.longest and weight > walker.faded:
        if _uniform(walker) < walker.jumping * rate:
            context = int(_uniform(walker) * len(values.tangents.count))
        if t == first or not _are_equal(trail.beliefs[t], trail.beliefs[t - 1]):
            forget(survey)
        begin(process, desk, trail.beliefs[t], 0.0)
        here = decide(backend, process, values, desk, survey, context)
        step, place, options = trail.steps[t], survey.places[here], survey.options[here]
        if place.action == NONE:
            break
        if held == 0 and _uniform(walker) < rate:
            action, held = int(_uniform(walker) * n_actions), int(min(1 / _uniform(walker), 8))
        is_held = held > 0 and options[action].value > SHUT
        action, held = (action, held - 1) if is_held else (place.action, 0)
        step.context, step.action, step.best = context, place.action, place.value
        _advance(backend, process, values, desk, trail, t, context * (n_actions + 1) + action)
        total += weight * (options[action].value - process.discount * step.survival * step.value)
        weight, context, t = weight * process.discount * step.survival, step.leaf_context, t + 1
        if survey.state.is_trapped and weight * abs(place.value) < walker.faded * abs(trail.steps[first].best):
            break
    walker.n_steps = t
    if t > first:
        trail.steps[t - 1].is_last = 1
    return total


def _advance(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    trail: Trail,
    t: int,
    row: int,
) -> None:
    """Draw a leaf in which the episode goes on, and then what it left unread."""
    tape, tree, step, first = desk.tape, desk.tree, trail.steps[t], process.first
    make_room(process, desk)
    grow(backend, process, tape, tree, row)
    step.survival, step.value, step.leaf_context, chosen = 0.0, 0.0, NONE, NONE
    for b in range(tree.state.n_branches):
        if tree.branches[b].context != NONE:
            step.survival += tree.branches[b].mass
            if _uniform(desk.walker) * step.survival <= tree.branches[b].mass:
                chosen = b
    if chosen == NONE:
        return
    leaf, at, m = tree.branches[chosen], tree.at[chosen], len(first) - 1
    step.leaf_context = leaf.context
    step.value = value_at(backend, first, values, desk, leaf.context, at[m:])[0]
    _gather(first, tape.store, at[m:], trail.leaves[t + 1])
    for i in range(leaf.unread, process.moves[leaf.move].last if leaf.unread != NONE else NONE):
        own = process.instructions[i]
        if own.kind >= READ and own.target != NONE:
            value = _draw(desk.walker, tape.store, at[m + own.target], first[own.target + 1] - first[own.target])
            show(first, tape, own.target, value, at)
        elif own.kind >= READ:
            record = evaluated(backend, process.functions, tape, own.function, at, True)
            size = process.functions.index[own.function].size
            outcome = _draw(desk.walker, tape.store, tape.records[record + CHANCES], size)
            take(backend, process, tape, record, outcome, own.target, at)
    _gather(first, tape.store, at[m:], trail.beliefs[t + 1])


def _back_up(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    context: int,
    belief: Array,
) -> None:
    """Renew the tangent that serves a belief, at its own origin. Then try to beat it here."""
    first, walker, count = process.first, desk.walker, values.tangents.count
    for is_here in (False, True):
        begin(process, desk, belief, 0.0)
        old, k = value_at(backend, first, values, desk, context, first)
        if not is_here:
            if k == 0 or not walker.refresh:
                continue
            begin(process, desk, values.origins[context, k], 0.0)
        action, value = values.actions[context, k], 0.0
        if is_here or walker.refresh == 1:
            action, value = best_action(backend, process, values, desk, context)
        if action == NONE:
            continue
        if is_here and value > old + walker.gain * abs(old):
            k = _vacancy(count[context], values.last_used[context])
        elif is_here:
            action = NONE
        values.last_used[context, k] = walker.n_episodes
        if action != NONE:
            origin = belief if is_here else values.origins[context, k]
            value = differentiate(backend, process, values, desk, context, origin, action)
            table = values.tangents.slopes[context]
            for d in range(len(origin)):
                table[d, k], values.origins[context, k, d] = desk.tape.slopes[d], origin[d]
            table[-1, k], values.actions[context, k] = value, action
            count[context] = max(count[context], k + 1)


def _bend(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    step: Any,
    belief: Array,
    leaf: Array,
) -> None:
    """Move the curves' slopes at a belief towards those of its backup, and then their level."""
    first, curves, errors = process.first, values.curves[step.context], desk.tape.slopes
    value = differentiate(backend, process, values, desk, step.context, belief, step.action)
    for i in range(len(first) - 1):
        news = mean = 0.0
        for d in range(first[i], first[i + 1]):
            if belief[d] != leaf[d]:
                news += area_of(curves[d], belief[d]) - area_of(curves[d], leaf[d])
            mean += leaf[d] * slope_of(curves[d], leaf[d])
        for d in range(first[i], first[i + 1]):
            ratio = belief[d] / leaf[d] if leaf[d] > 0 else 1.0
            errors[d] = ratio * (errors[d] + news) - news - slope_of(curves[d], leaf[d]) + mean
        for d in range(first[i], first[i + 1]):
            j, along = segment_of(leaf[d])
            change = desk.walker.rate * errors[d]
            curves[d, j] += (1 - along) * change
            curves[d, j + 1] += along * change
    begin(process, desk, leaf, 0.0)
    curves[-1, 0] += desk.walker.floor * (value - value_at(backend, first, values, desk, step.context, first)[0])


def _vacancy(count: int, last_used: Array) -> int:
    """The first tangent is the floor, and stays."""
    if count < len(last_used):
        return count
    oldest = 1
    for k in range(2, count):
        oldest = k if last_used[k] < last_used[oldest] else oldest
    return oldest


def _reveal(first: Array, walker: Any, belief: Array) -> None:
    share = _uniform(walker)
    for i in range(len(first) - 1):
        if _uniform(walker) < share:
            value = _draw(walker, belief, first[i], first[i + 1] - first[i])
            for d in range(first[i], first[i + 1]):
                belief[d] = d == first[i] + value


def _gather(first: Array, store: Array, at: Array, out: Array) -> None:
    for i in range(len(first) - 1):
        total = 0.0
        for v in range(first[i + 1] - first[i]):
            total += store[at[i] + v]
        for v in range(first[i + 1] - first[i]):
            out[first[i] + v] = store[at[i] + v] / total


def _are_equal(one: Array, other: Array) -> bool:
    i = 0
    while i < len(one) and abs(one[i] - other[i]) < 1e-12:
        i += 1
    return i == len(one)


def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


def _draw(walker: Any, chances: Array, place: int, size: int) -> int:
    left, drawn = _uniform(walker), 0
    for y in range(size):
        if left > 0 and chances[place + y] > 0:
            left, drawn = left - chances[place + y], y
    return drawn


def _uniform(walker: Any) -> float:
    walker.seed = walker.seed * 48271 % MODULUS
    return walker.seed / MODULUS
