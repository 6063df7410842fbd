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
from dfg.schemes.marginal.values import SHUT, Desk, Values, action_value, shared_reward

STILL = 1e-7  # a smaller drift of the marginals is rounding
SETTLING_WORK, SETTLED = 300_000, 1e-5

SURVEY = fields("n_places n_links round is_trapped", "quiet")
PLACE = fields("context greedy action round", "value")
# An action's `links` are its leaves, if it is quiet.
OPTION = fields("first_link last_link", "value")
LINK = fields("context", "weight value")


class Survey(NamedTuple):
    """The contexts that have been looked at with the present marginals, as *places*."""

    state: Any
    place_of: Array  # (C,)
    places: Array
    options: Array  # (places, A)
    links: Array
    queue: Array  # (places,)


def forget(survey: Survey) -> None:
    survey.state.n_places = survey.state.n_links = 0


def decide(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    survey: Survey,
    context: int,
) -> int:
    """The place of a context, whose `action` is the one to take."""
    if 2 * survey.state.n_places > len(survey.places):
        forget(survey)
    root = _visit(backend, process, values, desk, survey, context)
    place = survey.places[root]
    place.action, survey.state.is_trapped = place.greedy, 0
    if place.greedy != NONE and not _spread(backend, process, values, desk, survey, root, True):
        _spread(backend, process, values, desk, survey, root, False)
        _settle(survey, 1 - process.discount)
        survey.state.is_trapped = 1
    return root


def _place_of(survey: Survey, context: int) -> int:
    place = survey.place_of[context]
    return (
        place if place < survey.state.n_places and survey.places[place].context == context else NONE
    )


def _visit(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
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
    place.context, place.greedy, place.value = context, NONE, SHUT
    for action in range(process.n_actions):
        option = survey.options[found, action]
        option.value = shared + action_value(backend, process, values, desk, context, action)
        option.first_link = state.n_links
        if option.value > SHUT and _is_quiet(process.first, desk, state.quiet):
            _link(process.discount, desk, survey)
        option.last_link = state.n_links
        if option.value > place.value:
            place.greedy, place.value = action, option.value
    return found


def _is_quiet(first: Array, desk: Desk, most: float) -> bool:
    """Whether the tree's leaves are near the belief, and the same as it on average."""
    tree, store, m = desk.tree, desk.tape.store, len(first) - 1
    distance = drift = 0.0
    for b in range(tree.state.n_branches):
        leaf = tree.branches[b]
        if leaf.context == NONE:
            continue
        for i in range(m):
            if tree.at[b, m + i] != first[i]:
                for d in range(first[i], first[i + 1]):
                    change = leaf.mass * (store[tree.at[b, m + i] - first[i] + d] - store[d])
                    # The roots keep the changes of different values from cancelling.
                    distance, drift = distance + abs(change) / 2, drift + change * math.sqrt(d)
                if distance > most or leaf.unread != NONE:
                    return False
        if leaf.unread != NONE and leaf.mass > most:
            return False
    return abs(drift) < STILL


def _link(discount: float, desk: Desk, survey: Survey) -> None:
    tree, state = desk.tree, survey.state
    if state.n_links + tree.state.n_branches <= len(survey.links):
        for b in range(tree.state.n_branches):
            leaf = tree.branches[b]
            if leaf.context != NONE:
                link = survey.links[state.n_links]
                link.context, link.weight, link.value = (
                    leaf.context,
                    discount * leaf.mass,
                    leaf.value,
                )
                state.n_links += 1


def _spread(
    backend: MarginalBackend,
    process: MarginalProcess,
    values: Values,
    desk: Desk,
    survey: Survey,
    root: int,
    is_greedy: bool,
) -> bool:
    """Visit where quiet actions lead: all, or the greedy ones until one of them leads out."""
    survey.state.round += 1
    survey.queue[0], survey.places[root].round, n_queued, i = root, survey.state.round, 1, 0
    while i < n_queued:
        here, i = survey.queue[i], i + 1
        options, greedy = survey.options[here], survey.places[here].greedy
        first, last = options[0].first_link, options[-1].last_link
        if is_greedy:
            first, last = options[greedy].first_link, options[greedy].last_link
        if is_greedy and first == last:
            return True
        for link in range(first, last):
            there = _visit(backend, process, values, desk, survey, survey.links[link].context)
            if there == NONE and is_greedy:
                return True
            if there != NONE and survey.places[there].round != survey.state.round:
                survey.queue[n_queued], survey.places[there].round = there, survey.state.round
                n_queued += 1
    return False


def _settle(survey: Survey, impatience: float) -> None:
    """Value iteration on the places. A circle keeps its value only if it pays."""
    state, scale = survey.state, 0.0
    for p in range(state.n_places):
        if survey.places[p].greedy != NONE:
            scale = max(scale, abs(survey.options[p, survey.places[p].greedy].value))
    for _ in range(1 + SETTLING_WORK // (state.n_places * survey.options.shape[1] + state.n_links)):
        change = 0.0
        for p in range(state.n_places):
            place, best = survey.places[p], SHUT
            for action in range(survey.options.shape[1]):
                value = _settled_value(survey, survey.options[p, action])
                if value > best:
                    place.action, best = action, value
            if best > SHUT:
                change, place.value = max(change, abs(best - place.value)), best
        if change <= SETTLED * impatience * scale:
            break


def _settled_value(survey: Survey, option: Any) -> float:
    value = float(option.value)
    for i in range(option.first_link, option.last_link):
        link = survey.links[i]
        there = _place_of(survey, link.context)
        if there != NONE and survey.places[there].greedy != NONE:
            value += link.weight * (survey.places[there].value - link.value)
    return value
