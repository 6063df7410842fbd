"""Blocks: sets of states that no belief straddles. Each needs only vectors of its own length."""

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.planning.lookahead import rows
from dfg.planning.lookahead.problem import FlatProblem, Mdp
from dfg.protocol.lookahead import Rows
from dfg.schemes.lookahead import structure


def find_blocks(problem: FlatProblem) -> Array:
    """For each state, one that stands for its block."""
    (sights, sensor, openings, _, _), n_states = problem.sensing, len(problem.places)
    forest = np.arange(n_states)[None].repeat(3, axis=0)
    shown_by = np.full((int(sights.column.max(initial=0)) + 1, 2), -1)
    tables = problem.mdp.moves, sights, sensor, openings, forest, shown_by
    return forest[0] if searching().run(structure.merge_blocks, *tables) else 0 * forest[0]


def reordered(problem: FlatProblem, order: Array) -> FlatProblem:
    """The same problem with its states in another order."""
    (moves, reward, progress, discount), sensing = problem.mdp, problem.sensing
    position, n_states, n_actions = as_index(order.argsort()), len(order), reward.shape[1]

    def renamed(matrix: Rows) -> Rows:
        return matrix._replace(column=position[matrix.column])

    moves = rows.picked(renamed(moves), (order[:, None] * n_actions + np.arange(n_actions)).ravel())
    firsts = np.arange(0, len(sensing.sights.start) - 1, n_states)
    sights = rows.picked(sensing.sights, (firsts[:, None] + order).ravel())
    return problem._replace(
        mdp=Mdp(moves, reward[order], progress[order], discount),
        final=problem.final.take(order, axis=1),
        sensing=sensing._replace(sights=sights, openings=renamed(sensing.openings)),
        places=problem.places[order],
    )
