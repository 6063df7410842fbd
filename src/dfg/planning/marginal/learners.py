"""The three kinds of value function, and a thread's episodes with one."""

import math
from typing import NamedTuple

import numpy as np

from dfg.backend import searching
from dfg.core import Array
from dfg.planning.marginal import desks
from dfg.planning.marginal.task import FADED, MarginalTask, Point
from dfg.protocol.marginal import LANES, Tangents
from dfg.schemes.luck import MODULUS
from dfg.schemes.marginal import episodes
from dfg.schemes.marginal.curves import SEGMENTS
from dfg.schemes.marginal.values import ValueFunction

FORKING, NEVER = 1 / 24, 2.0  # the least chance of a branch that reads on
# Tangents in a context; in all, if the contexts are few; and their numbers, at most.
USUAL_WIDTH, ALL_TANGENTS, MOST_SLOPES = 136, 26_000, 12_000_000
LONGEST_LESSON, LESSON_REACH = 400, 1  # steps
MOST_ON_TRAIL = 4_000_000  # numbers
SETTLING = 500  # episodes, after which a curve bends half as far


class Kind(NamedTuple):
    """`width` is the most tangents in a context, or 0 for curves. `doubt` is relative to the value.
    The rest is as in the schemes."""

    name: str
    width: int
    doubt: float
    forking: float
    exploration: float
    revealing: float
    jumping: float
    renewal: float = 0.0
    rate: float = 0.0
    fading: float = 0.01


# A plan that heeds readings has products of factors in its value, which a tangent leaves out. One
# that is blind to them has few, so it can be trusted far from its origin. Curves have no plan at
# all, but value each factor as if it could have a plan of its own.
KINDS = (
    Kind("tangents", 392, 1.0, FORKING, 0.5, 0.3, 0.05, renewal=0.3),
    Kind("blind tangents", 264, 0.0, NEVER, 0.1, 0.1, 0.05, renewal=0.1, fading=0.001),
    Kind("curves", 0, 0.0, FORKING, 0.15, 0.3, 0.05, rate=0.05),
)


def new_values(task: MarginalTask, kind: Kind, least_width: int = 1) -> ValueFunction:
    n_contexts, n_values = len(task.contexts), int(task.process.first[-1])
    wanted = max(USUAL_WIDTH, ALL_TANGENTS // n_contexts)
    fitting = min(wanted, MOST_SLOPES // (n_contexts * (n_values + 1)))
    width = min(kind.width, math.ceil(max(fitting, least_width) / LANES) * LANES)
    slopes = np.zeros((n_contexts, n_values + 1, width), np.float32)
    slopes[:, -1, :1] = task.floor
    return ValueFunction(
        Tangents(slopes, np.ones(n_contexts, np.int64), 0.0),
        np.zeros((n_contexts, width, n_values), np.float32),
        np.zeros((n_contexts, max(width, 1)), np.int64),
        np.zeros((n_contexts, max(width, 1)), np.int64),
        np.zeros(2, np.int64),
        np.zeros((0 if width else n_contexts, n_values + 1, SEGMENTS + 1)),
    )


def copied(values: ValueFunction) -> ValueFunction:
    slopes, count, doubt = values.tangents
    return ValueFunction(
        Tangents(slopes.copy(), count.copy(), doubt), *(own.copy() for own in values[1:])
    )


class Walker:
    """Plays episodes in belief space. Each thread needs its own."""

    def __init__(self, task: MarginalTask, longest: int, forking: float = FORKING) -> None:
        self._forking = forking
        self._task, self._backend, process = task, searching(), task.process
        self._desk = desks.new_desk(process, max(kind.width for kind in KINDS))
        self._survey, self._longest = desks.new_survey(process, task.quiet), longest
        n_values = int(process.first[-1])
        self._lesson = min(longest, LONGEST_LESSON, 2 + MOST_ON_TRAIL // (n_values + 1))
        self._trail = desks.new_trail(self._lesson, n_values)
        self._state = self._desk.walker
        self._set(None)

    @property
    def work(self) -> float:
        """About how many seconds its episodes would have taken, on Numba."""
        return float(self._state["work"]) * 1e-9

    def _play(self, values: ValueFunction, start: Point, seed: int) -> float:
        self._state["seed"] = seed
        self._trail.steps["context"][0], self._trail.beliefs[0] = start
        tables = self._task.process, values, self._desk, self._survey, self._trail
        return self._backend.run(episodes.play, *tables)

    def _set(self, kind: Kind | None) -> None:
        """To learn by a kind of value function, or to play in earnest."""
        state, task, self._kind = self._state, self._task, kind
        state.learns, self._desk.tree.state.forking = (
            (1, kind.forking) if kind else (0, self._forking)
        )
        state.longest = self._lesson if kind else self._longest
        state.discount, state.faded = task.process.discount if kind else task.discount, FADED
        self._survey.state.reach = LESSON_REACH if kind else desks.PLACES
        for name in "exploration", "revealing", "jumping", "renewal":
            state[name] = getattr(kind, name) if kind else 0.0

    def learn(self, values: ValueFunction, kind: Kind, start: Point, seed: int) -> None:
        self._state["rate"] = kind.rate / (1 + values.clock[0] / SETTLING)
        if kind != self._kind:
            self._set(kind)
        self._state["faded"] = kind.fading ** (seed / MODULUS)  # the first steps matter most
        self._play(values, start, seed)

    def score(self, values: ValueFunction, start: Point, seed: int) -> float:
        if self._kind:
            self._set(None)
        return self._play(values, start, seed)

    def decide(
        self, values: ValueFunction, start: Point, muted: list[int]
    ) -> tuple[int, Array, int]:
        """The action, or NONE if none is open; the value of each; and the survey's way out."""
        state, _, places, options, _, _, is_muted = self._survey
        is_muted[muted] = True
        self.score(values, start, 1)
        is_muted[muted] = False
        # In an episode of one step, the start is the first place of the survey.
        return int(places["action"][0]), options["settled"][0].copy(), int(state["way_out"])
