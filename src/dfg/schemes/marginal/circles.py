"""Choosing an action without walking in circles.

A value function that is too high somewhere draws the agent there, to wait for what never comes.
An action is *quiet* if it leaves the marginals as good as unchanged. Along quiet actions only the
context changes, so their values need not be trusted: they can be worked out on the spot.
"""

import math
from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.lookahead import fields
from dfg.protocol.marginal import NONE, MarginalBackend, MarginalProcess
from dfg.schemes.marginal.values import (
    SHUT,
    ValueFunction,
    Workbench,
    action_value,
    row_of,
    shared_reward,
)

STILL = 1e-7  # a smaller drift of the marginals is rounding
SETTLING_WORK, SETTLED = 300_000, 1e-5

# `quiet` is the expected change, in total variation, that counts as none. `way_out` is the row of
# the first action ahead that is not quiet, if that is for what it reads. A circle is looked for
# among the places at hand, and `reach` new ones.
SURVEY = fields("n_places n_links sweep is_trapped way_out reach", "quiet")
PLACE = fields("context action sweep", "value")
OPTION = fields(
    "first_link last_link reads", "value settled"
)  # a quiet one has its leaves as links
LINK = fields("context", "weight value")


class Survey(NamedTuple):
    """The contexts that have been looked at with the present marginals, as *places*."""

    state: Any
    place_of: Array  # (C,)
    places: Array
    options: Array  # (places, A)
    links: Array
    queue: Array  # (places,)
    is_muted: Array  # (rows,) whether it is quiet, whatever the marginals say


def forget(survey: Survey) -> None:
    survey.state.n_places = survey.state.n_links = 0


def decide(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    survey: Survey,
    context: int,
) -> int:
    """The place of a context, whose `action` is the one to take with the belief that was begun."""
    if 2 * survey.state.n_places > len(survey.places):
        forget(survey)
    root = _visit(backend, process, values, desk, survey, context)
    leads_out = _spread(backend, process, values, desk, survey, root, True)
    if not leads_out:
        _spread(backend, process, values, desk, survey, root, False)
        _settle(survey, 1 - process.discount)
        leads_out = _spread(backend, process, values, desk, survey, root, True)
    survey.state.is_trapped = not leads_out
    return root


def _place_of(survey: Survey, context: int) -> int:
    place = int(survey.place_of[context])
    is_current = place < survey.state.n_places and survey.places[place].context == context
    return place if is_current else NONE


def _visit(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    survey: Survey,
    context: int,
) -> int:
    """A context's place, or NONE if there is no room for it."""
    state, found = survey.state, _place_of(survey, context)
    if found != NONE or state.n_places == len(survey.places):
        return found
    found = survey.place_of[context] = state.n_places
    state.n_places += 1
    place, shared = survey.places[found], shared_reward(backend, process, desk, context)
    place.context, place.action, place.value = context, NONE, SHUT
    for action in range(process.n_actions):
        option, is_muted = (
            survey.options[found, action],
            survey.is_muted[row_of(process, context, action)],
        )
        option.value = shared + action_value(backend, process, values, desk, context, action)
        option.first_link, option.reads = state.n_links, desk.tree.state.has_read
        if option.value > SHUT and (is_muted or _is_quiet(process.first, desk, state.quiet)):
            _link(process.discount, desk, survey)
        option.last_link, option.settled = state.n_links, option.value
        if option.value > place.value:
            place.action, place.value = action, option.value
    return found


def _is_quiet(first: Array, desk: Workbench, most: float) -> bool:
    """Whether the tree's leaves are near the belief, and the same as it on average."""
    tree, store, m = desk.tree, desk.tape.store, len(first) - 1
    distance = drift = 0.0
    for b in range(tree.state.n_branches):
        leaf = tree.branches[b]
        if leaf.context == NONE:
            continue
        if leaf.unread != NONE:  # which may change anything
            distance += leaf.mass
        for i in range(m):
            if tree.at[b, m + i] != first[i] and distance <= most:
                for d in range(first[i], first[i + 1]):
                    change = leaf.mass * (store[tree.at[b, m + i] - first[i] + d] - store[d])
                    # The roots keep the changes of different values from cancelling.
                    distance, drift = distance + abs(change) / 2, drift + change * math.sqrt(d)
        if distance > most:
            return False
    return abs(drift) < STILL


def _link(discount: float, desk: Workbench, survey: Survey) -> None:
    tree, state = desk.tree, survey.state
    if state.n_links + tree.state.n_branches > len(survey.links):
        return
    for b in range(tree.state.n_branches):
        leaf = tree.branches[b]
        if leaf.context != NONE:
            link = survey.links[state.n_links]
            link.context, link.weight, link.value = leaf.context, discount * leaf.mass, leaf.value
            state.n_links += 1


def _spread(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: ValueFunction,
    desk: Workbench,
    survey: Survey,
    root: int,
    follows_best: bool,
) -> bool:
    """Visit where quiet actions lead: all, or the best ones until one of them leads out."""
    state, n_queued, i = survey.state, 1, 0
    most_places = state.n_places + state.reach
    state.sweep, state.way_out = state.sweep + 1, NONE
    survey.queue[0], survey.places[root].sweep = root, state.sweep
    while i < n_queued:
        place, options, i = survey.places[survey.queue[i]], survey.options[survey.queue[i]], i + 1
        first, last = options[0].first_link, options[-1].last_link
        if follows_best and place.action != NONE:
            first, last = options[place.action].first_link, options[place.action].last_link
            if first == last and options[place.action].reads:
                state.way_out = row_of(process, place.context, place.action)
        if follows_best and first == last:
            return True
        for link in range(first, last):
            context = survey.links[link].context
            if state.n_places < most_places or not follows_best:
                _visit(backend, process, values, desk, survey, context)
            there = _place_of(survey, context)
            if there == NONE and follows_best:
                return True
            if there != NONE and survey.places[there].sweep != state.sweep:
                survey.queue[n_queued], survey.places[there].sweep = there, state.sweep
                n_queued += 1
    return False


def _settle(survey: Survey, impatience: float) -> None:
    """Value iteration on the places. A circle keeps its value only if it pays."""
    places, n_actions, scale = survey.places[: survey.state.n_places], survey.options.shape[1], 0.0
    for place in places:
        if place.action != NONE:
            scale = max(scale, abs(place.value))
    for _ in range(1 + SETTLING_WORK // (len(places) * n_actions + survey.state.n_links)):
        change = 0.0
        for p in range(len(places)):
            place, best = places[p], SHUT
            for action in range(n_actions):
                option = survey.options[p, action]
                value = option.settled = _settled_value(survey, option)
                if value > best:
                    place.action, best = action, value
            if best > SHUT:
                change, place.value = max(change, abs(best - place.value)), best
        if change <= SETTLED * impatience * scale:
            break


def _settled_value(survey: Survey, option: Any) -> float:
    value = float(option.value)
    for link in survey.links[option.first_link : option.last_link]:
        there = _place_of(survey, link.context)
        if there != NONE and survey.places[there].action != NONE:
            value += link.weight * (survey.places[there].value - link.value)
    return value
