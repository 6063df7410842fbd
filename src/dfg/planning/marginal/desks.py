"""The arrays that the episodes work in, which they cannot allocate themselves."""

import numpy as np

from dfg.planning.lookahead.memory import records
from dfg.protocol.marginal import BOARD, GIVEN, NONE, READ, Blackboard, MarginalProcess
from dfg.schemes.marginal import circles, episodes
from dfg.schemes.marginal.branches import BRANCH, TREE, OutcomeTree
from dfg.schemes.marginal.circles import Survey
from dfg.schemes.marginal.episodes import EPISODE_WALKER, Trail
from dfg.schemes.marginal.tape import INPUTS, TAPE, Tape
from dfg.schemes.marginal.values import Workbench

USUAL_PATHS, MOST_STORED = 256, 4_000_000
PLACES, LINKS_EACH = 96, 16  # so that the longest decision takes a few milliseconds
SPARE_ROWS = 64  # of the board, for marginals that come back


def new_desk(process: MarginalProcess, width: int) -> Workbench:
    """`width` is the most tangents in a context."""
    functions, first, instructions = process.functions, process.first, process.instructions
    index, m = functions.index, len(first) - 1

    def most_in_a_move(by_instruction: np.ndarray) -> int:
        sums = np.r_[0, by_instruction.cumsum()]
        return int((sums[process.moves["last"]] - sums[process.moves["first"]]).max(initial=0))

    read = np.r_[0, np.tile(np.diff(first) + 1, 2)[functions.inputs].cumsum()]
    cost = INPUTS + 2 * index["n_outcomes"] + read[index["last_input"]] - read[index["first_input"]]
    path = most_in_a_move(cost[instructions["function"]]) + int(cost.max(initial=1))
    widest = int(index["n_outcomes"].max(initial=2))
    n_moves = int(np.diff(process.first_move).max(initial=0))
    n_paths = n_moves + min(USUAL_PATHS + widest, MOST_STORED // path)
    n_stored = 2 * ((n_paths + 3) * path + int(first[-1]))
    tape = Tape(
        records(1, TAPE)[0],
        np.zeros(n_stored + 1),
        np.zeros(n_stored + 1),
        np.zeros(n_stored, np.int32),
        np.full(len(index), NONE),
        np.zeros((len(functions.slot), 2)),
        np.zeros((2, 2 * m), np.int32),
        np.zeros(widest),
    )
    tape.state.last = NONE
    n_branches = n_paths * (1 + most_in_a_move(np.isin(instructions["kind"], (GIVEN, READ))))
    tree = OutcomeTree(
        records(1, TREE)[0], records(n_branches, BRANCH), np.zeros((n_branches, 2 * m), np.int32)
    )
    tree.state.most_paths, n_rows = n_paths, 2 * m + SPARE_ROWS
    board = Blackboard(
        records(1, BOARD)[0],
        np.zeros(n_stored, np.int32),
        np.zeros(n_rows, np.int32),
        np.zeros(m, np.int32),
        np.zeros((n_rows + 4, width), np.float32),
    )
    return Workbench(
        tape, tree, board, records(1, EPISODE_WALKER)[0], np.zeros(first[-1]), np.zeros(m)
    )


def new_survey(process: MarginalProcess, quiet: float) -> Survey:
    n_contexts, shape = len(process.allowed) // (process.n_actions + 1), (PLACES, process.n_actions)
    survey = Survey(
        records(1, circles.SURVEY)[0],
        np.zeros(n_contexts, np.int64),
        records(PLACES, circles.PLACE),
        records(shape, circles.OPTION),
        records(LINKS_EACH * PLACES * process.n_actions, circles.LINK),
        np.zeros(PLACES, np.int64),
        np.zeros(len(process.allowed), bool),
    )
    survey.state.quiet = quiet
    return survey


def new_trail(n_steps: int, n_values: int) -> Trail:
    return Trail(
        records(n_steps + 1, episodes.TRAIL_STEP),
        np.zeros((n_steps + 1, n_values)),
        np.zeros((n_steps + 1, n_values)),
    )
