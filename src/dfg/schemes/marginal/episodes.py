"""Episodes in belief space: playing them, and learning along them."""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import fields
from dfg.protocol.marginal import NONE, READ, MarginalBackend, MarginalProcess
from dfg.schemes.luck import draw, uniform
from dfg.schemes.marginal.branches import grow, show, take
from dfg.schemes.marginal.circles import Survey, decide, forget
from dfg.schemes.marginal.learning import back_up, bend
from dfg.schemes.marginal.tape import CHANCES, evaluated
from dfg.schemes.marginal.values import (
    SHUT,
    ValueFunction,
    Workbench,
    begin,
    make_room,
    row_of,
    shared_reward,
    value_at,
)

LONGEST_HOLD = 8  # steps of one random action
ROAMING = 0.7

# An episode ends after `longest` steps, or once the rest weighs less than `faded`. It is scored
# with `discount`. It acts at random at some share of the rate `exploration`, and at the share
# `jumping` of that it goes to any context. With the chance `revealing` it starts with some factors
# known. `renewal` is the chance of making a tangent afresh, and `rate` how far a curve bends.
EPISODE_WALKER = fields(
    "seed longest learns", "work faded discount exploration jumping revealing renewal rate"
)
# `action` is the one that was best, even if another was taken. `value` is that of the leaf which
# came, and `survival` the chance of any.
TRAIL_STEP = fields("context action next_context", "reward value survival")


class Trail(NamedTuple):
    """The caller sets the first context and belief. Only an episode that learns keeps them all."""

    steps: Array
    beliefs: Array
    leaves: Array  # the same beliefs, before the readings that look-ahead left unread


@Form.IN_PLACE
def play(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    survey: Survey,
    trail: Trail,
) -> float:
    """One episode. Its return is less the luck of each leaf, which is 0 on average."""
    walker = desk.walker
    if uniform(walker) < walker.revealing:
        _reveal(process.first, walker, trail.beliefs[0])
    for d in range(process.first[-1]):
        trail.leaves[0, d] = trail.beliefs[0, d]
    total, n_steps = _walk(backend, process, values, desk, survey, trail)
    values.clock[0] += walker.learns
    for t in range(n_steps * walker.learns - 1, -1, -1):
        step = trail.steps[t]
        if len(values.curves):
            bend(backend, process, values, desk, step, trail.leaves[t], trail.beliefs[t])
        else:
            back_up(backend, process, values, desk, step.context, trail.beliefs[t])
    return total


def _walk(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    survey: Survey,
    trail: Trail,
) -> tuple[float, int]:
    """The return and the number of steps. An ending is never drawn: its chance weighs the rest."""
    walker, context, t = desk.walker, trail.steps[0].context, 0
    rate, held, action = walker.exploration * uniform(walker), 0, 0
    weight, total, scale = 1.0, 0.0, 0.0
    forget(survey)
    while t < walker.longest and weight > walker.faded:
        if uniform(walker) < walker.jumping * rate:
            context = int(uniform(walker) * len(values.tangents.count))
        now, then = (t, t + 1) if walker.learns else (t % 2, 1 - t % 2)
        begin(process, desk, trail.beliefs[now], 0.0)
        here = decide(backend, process, values, desk, survey, context)
        step, place, options = trail.steps[now], survey.places[here], survey.options[here]
        step.context, step.action = context, place.action
        if place.action == NONE:
            break
        if held == 0 and uniform(walker) < rate:
            action = _random_action(process, walker, context)
            held = int(min(1 / uniform(walker), LONGEST_HOLD))
        is_held = held > 0 and options[action].value > SHUT
        action, held = (action, held - 1) if is_held else (place.action, 0)
        _advance(
            backend, process, values, desk, step, action, trail.leaves[then], trail.beliefs[then]
        )
        if not _are_alike(trail.beliefs[now], trail.beliefs[then]):
            forget(survey)
        expected = (options[action].value - step.reward) / process.discount
        total += weight * (step.reward + walker.discount * (expected - step.survival * step.value))
        weight, context, t = weight * walker.discount * step.survival, step.next_context, t + 1
        scale = max(scale, abs(place.value))
        if survey.state.is_trapped and weight * abs(place.value) < walker.faded * scale:
            break
    return total, t


def _random_action(process: MarginalProcess, walker: Any, context: int) -> int:
    """Most often one that leaves the context, since few may, and they are what finds new routes."""
    roams, action = uniform(walker) < ROAMING, 0
    for _ in range(process.n_actions if roams else 1):
        action = int(uniform(walker) * process.n_actions)
        row = row_of(process, context, action)
        for move in process.moves[process.first_move[row] : process.first_move[row + 1]]:
            if move.context != context and move.context != NONE:
                return action
    return action


def _advance(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    step: Any,
    action: int,
    leaf_belief: Array,
    belief: Array,
) -> None:
    """Draw a leaf in which the episode goes on, and then what it left unread."""
    tape, tree, first = desk.tape, desk.tree, process.first
    step.reward = shared_reward(backend, process, desk, step.context)
    make_room(process, desk)
    step.reward += grow(backend, process, tape, tree, row_of(process, step.context, action))
    step.survival, step.value, step.next_context, chosen = 0.0, 0.0, NONE, NONE
    for b in range(tree.state.n_branches):
        if tree.branches[b].context != NONE:
            step.survival += tree.branches[b].mass
            if uniform(desk.walker) * step.survival <= tree.branches[b].mass:
                chosen = b
    if chosen == NONE:
        return
    leaf, at, m = tree.branches[chosen], tree.at[chosen], len(first) - 1
    step.next_context = leaf.context
    step.value = value_at(backend, first, values, desk, leaf.context, at[m:])[0]
    _gather(first, tape.store, at[m:], leaf_belief)
    if leaf.unread != NONE:
        _read_on(backend, process, desk, leaf, at)
    _gather(first, tape.store, at[m:], belief)


def _read_on(
    backend: MarginalBackend, process: MarginalProcess, desk: Workbench, leaf: Any, at: Array
) -> None:
    tape, first = desk.tape, process.first
    for i in range(leaf.unread, process.moves[leaf.move].last):
        own = process.instructions[i]
        size = process.functions.index[own.function].n_outcomes
        if own.kind >= READ and own.target != NONE:
            place = at[len(first) - 1 + own.target]
            show(first, tape, own.target, draw(desk.walker, tape.store[place : place + size]), at)
        elif own.kind >= READ:
            record = evaluated(backend, process.functions, tape, own.function, at, True)
            place = tape.records[record + CHANCES]
            outcome = draw(desk.walker, tape.store[place : place + size])
            take(backend, process, tape, record, outcome, own.target, at)


def _reveal(first: Array, walker: Any, belief: Array) -> None:
    share = uniform(walker)
    for i in range(len(first) - 1):
        if uniform(walker) < share:
            marginal = belief[first[i] : first[i + 1]]
            value = draw(walker, marginal)
            for v in range(len(marginal)):
                marginal[v] = v == value


def _gather(first: Array, store: Array, at: Array, out: Array) -> None:
    """Rescaled, since a step that reads several factors would multiply their rounding."""
    for i in range(len(first) - 1):
        marginal, total = store[at[i] : at[i] + first[i + 1] - first[i]], 0.0
        for v in range(len(marginal)):
            total += marginal[v]
        for v in range(len(marginal)):
            out[first[i] + v] = marginal[v] / total


def _are_alike(one: Array, other: Array) -> bool:
    d = 0
    while d < len(one) and abs(one[d] - other[d]) <= 1e-12 * one[d]:
        d += 1
    return d == len(one)
