"""A model from Gymnasium's kind of table: ``P[x][u]`` lists (probability, x', reward, ends)."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model import Model, Noiseless, Rules, SparseTransition
from dfg.model.goals import Derived
from dfg.model.names import Axis


class _Entries(NamedTuple):
    source: Array
    action: Array
    chance: Array
    target: Array
    reward: Array
    ends: Array

    def select(self, which: Array) -> "_Entries":
        return _Entries(*(column[which] for column in self))


def tabular_model(table: dict[int, Any], start: Any, max_steps: int | None) -> Model:
    """The table ends episodes on transitions, and the model in states.

    So if a state can be entered in several ways (going on, the best ending, a worse ending), each
    further way gets a copy of it. Copies come after the table's states, and look like the original.
    """
    n_listed, entries = len(table), _entries(table)
    n_actions = int(entries.action.max()) + 1
    entered_last = np.isin(np.arange(n_listed), entries.target[entries.ends])
    if start is None:
        start = np.ones(n_listed) if entered_last.all() else 1.0 * ~entered_last
        start /= start.sum()
    start = Axis("state", n_listed).belief("initial_state_distrib", start)
    ended = entered_last & ~_reached_going_on(entries, start)
    # Whatever the table says happens after the end, nothing does.
    source, action, chance, target, reward, ends = entries.select(~ended[entries.source])
    if not ends.any():
        raise InvalidInputError("No transition of env ends an episode, so it has no goal.")
    best = ends & (reward == reward[ends].max())

    shown = np.arange(n_listed)
    for way, free in ((best, ended), (ends & ~best, ended & ~np.isin(shown, target[best]))):
        needs_copy = way & ~free[np.where(way, target, 0)]
        originals, copy = np.unique(target[needs_copy], return_inverse=True)
        target[needs_copy], shown = len(shown) + copy, np.concatenate([shown, originals])
    n_copies = len(shown) - n_listed
    terminal = np.pad(ended, (0, n_copies), constant_values=True)
    goal = np.isin(np.arange(len(shown)), target[best])

    paid = np.zeros((len(shown), n_actions))
    np.add.at(paid, (source, action), chance * reward)
    # If all endings pay alike, and nothing, the table does not say that any is a success.
    is_a_win = reward[best][0] > 0 or (ends & ~best).any()
    staying, any_action = np.nonzero(terminal[:, None].repeat(n_actions, axis=1))
    return Model(
        transition=SparseTransition(
            source=np.concatenate([source, staying]),
            action=np.concatenate([action, any_action]),
            target=np.concatenate([target, staying]),
            probability=np.concatenate([chance, np.ones(len(staying))]),
        ),
        observation=[Noiseless(shown)],
        filter_only=[0],
        goal=Derived(goal),
        rules=Rules(
            state_belief=np.pad(start, (0, n_copies)),
            max_steps=max_steps,
            terminal=terminal[:, None],
            success=goal[:, None] if is_a_win else None,
            reward=paid[:, :, None],
        ),
    )


def _entries(table: dict[int, Any]) -> _Entries:
    """Those that can happen, checked."""
    try:
        rows = [(x, u, *entry) for x in table for u in table[x] for entry in table[x][u]]
        source, action, chance, target, reward, ends = np.array(rows, float).T
    except (TypeError, ValueError, LookupError) as error:
        raise InvalidInputError(
            "The table P must be a dict of dicts, in which P[state][action] lists tuples of four "
            "numbers: (probability, next state, reward, terminated)."
        ) from error
    return _Entries(
        checks.indices("P's states", source, len(table), "a state"),
        checks.indices("P's actions", action, len(rows), "an action"),
        chance,
        checks.indices("P's next states", target, len(table), "a state"),
        checks.finite("P's rewards", reward),
        ends != 0,
    ).select(chance != 0)


def _reached_going_on(entries: _Entries, start: Array) -> Array:
    """The states in which an episode can start, or arrive without ending."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    moves = entries.select(~entries.ends)
    places = moves.source.astype(np.int32), moves.target.astype(np.int32)
    graph = csr_array((np.ones(len(moves.source)), places), (len(start), len(start)))
    return np.isfinite(dijkstra(graph, indices=np.flatnonzero(start), min_only=True))
