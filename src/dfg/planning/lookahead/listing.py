"""Listing the pairs (x, θ) that can follow a start, and the moves between them."""

from itertools import count
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.planning.lookahead.rows import distances

# A model with few moves has them all listed at once. So has one with more, if a search step by step
# is still going at this depth.
FEW_MOVES, MANY_MOVES, DEEP = 1_000_000, 10_000_000, 100


class Listing(NamedTuple):
    pairs: Array  # (Z,) ascending x · H + θ
    is_open: Array  # (Z, A)
    row: Array  # z · A + a of each move, ascending
    target: Array  # the pair that it leads to
    column: Array  # that pair's z, or -1 if it is not listed
    chance: Array

    def halves(self, model: Model) -> tuple[Array, Array]:
        """Each pair's x and θ."""
        return np.divmod(self.pairs, model.n_hypotheses)


def list_pairs(model: Model, starts: Array, keeps_ended: bool) -> Listing:
    """A goal goes on counting where an episode has ended; with a reward, such pairs drop out."""
    pairs = _enclosing(model, starts, keeps_ended)
    has_ended, is_open, row, target, chance = _moves(model, pairs)
    is_everything = len(pairs) == model.n_states * model.n_hypotheses
    column = target if is_everything else pairs.searchsorted(target)
    is_start = np.zeros(len(pairs), bool)
    is_start[pairs.searchsorted(starts)] = True
    source = row // model.n_actions
    kept = (distances(source, column, is_start) >= 0) & (keeps_ended | ~has_ended)
    _check_count(model, kept.sum())
    if not kept.any():
        raise InvalidInputError("The episode has already ended in every state of the belief.")
    if (is_stuck := kept & ~is_open.any(axis=1)).any():
        state = model.names.states[pairs[is_stuck.argmax()] // model.n_hypotheses]
        raise InvalidInputError(f"No action is allowed in state {state}, which is not an ending.")

    position = np.where(kept, kept.cumsum() - 1, -1)
    taken = kept[source]
    row = (row + model.n_actions * (position - np.arange(len(pairs)))[source])[taken]
    moves = row, target[taken], position[column[taken]], chance[taken]
    return Listing(pairs[kept], is_open[kept], *moves)


def check_grid(model: Model) -> None:
    """A solution's beliefs have an entry for every pair, reachable or not."""
    limits.SEARCH_GRID.check(model.n_states * model.n_hypotheses, "Look-ahead")


def _check_count(model: Model, n_pairs: int) -> None:
    if model.n_hypotheses > 1:  # with one, nothing is larger than the model itself
        limits.SEARCH_PAIRS.check(n_pairs, "Look-ahead")


def _moves(model: Model, pairs: Array) -> tuple[Array, ...]:
    """Which pairs have ended, and their open actions; and each move's row, next pair and chance."""
    (x, theta), dynamics = np.divmod(pairs, model.n_hypotheses), model.dynamics
    has_ended = model.rules.ends(x, theta)
    is_open = model.open_actions(x, theta) | (has_ended[:, None] & (model.action_prior > 0))
    edge, row = dynamics.edges_of(
        (x[:, None] + model.n_states * np.arange(model.n_actions)).ravel()
    )
    source = row // model.n_actions
    chance = dynamics.chances(edge, theta[source])
    target = dynamics.target[edge] * np.int64(model.n_hypotheses) + theta[source]
    target = np.where(has_ended[source], pairs[source], target)
    if not (happens := (chance > 0) & is_open.ravel()[row]).all():
        row, target, chance = row[happens], target[happens], chance[happens]
    return has_ended, is_open, row, target, chance


def _enclosing(model: Model, starts: Array, counts_ended: bool) -> Array:
    """Pairs that include the starts, and that no move leaves."""
    n_moves = model.dynamics.n_edges * model.n_hypotheses
    seen, fresh, n_found = np.zeros(model.n_states * model.n_hypotheses, bool), starts, 0
    for depth in count():
        if n_moves <= (FEW_MOVES if depth < DEEP else MANY_MOVES):
            return np.arange(len(seen))
        if len(fresh) == 0:
            break
        seen[fresh] = True
        ended = 0 if counts_ended else model.rules.ends(*np.divmod(fresh, model.n_hypotheses)).sum()
        n_found += len(fresh) - ended
        _check_count(model, n_found)
        target = _moves(model, fresh)[3]
        fresh = np.unique(target[~seen[target]])
    return np.flatnonzero(seen)
