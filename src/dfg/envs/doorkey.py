"""MiniGrid's DoorKey: a model of it, played against the real package."""

from typing import Any

import numpy as np

from dfg.core import Array, checks, limits
from dfg.core.arrays import logs
from dfg.core.extras import require
from dfg.envs.grid_world import GridWorld
from dfg.filtering.flat import FlatBelief, product_belief
from dfg.model import Model, Names, Rules

VIEW = 3
UNSEEN, EMPTY, WALL, DOOR, KEY, GOAL = 0, 1, 2, 4, 5, 8  # MiniGrid's object numbers
N_OBJECTS = 11
KEY_ON_FLOOR, KEY_HELD, DOOR_OPEN = range(3)  # the phases
HEADINGS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])  # (column, row): east, south, west, north


class DoorKey(GridWorld):
    """Fetch a key, open the door in a wall and reach the far corner, seeing only 3 x 3 cells.

    States are ((column · size + row) · 4 + heading) · 3 + phase, where the phases are: key on the
    floor, key held, door open. `size` counts interior cells. Neither the layout nor the start is
    known. The model leaves out dropping the key, which it forbids, and shutting the door.

    Attributes:
        layouts: (H, 4) the key's column and row, then the door's. Those with the door in the
            last row keep their numbers, but have probability zero.
    """

    name = "doorkey"
    iterations = 200
    papers_protocol = False
    legend = "# wall, D door, K key, G goal"
    belief_caption = "P(wall)"
    action_names = ("turn left", "turn right", "forward", "pick up", "drop", "toggle", "done")

    def __init__(self, size: int = 5, layout_seed: int = 0) -> None:
        self.size = size = limits.DOORKEY_SIDE.read("size", size, 3)
        seed_name = "doorkey's layouts follow the episode number, so layout_seed"
        checks.count(seed_name, layout_seed, 0, 0)
        self.horizon, self.max_steps = 4 * size, 8 * size
        self._shape = (size, size, 4, 3)
        every = np.indices((size,) * 4).reshape(4, -1).T
        self.layouts = every[(every[:, 0] < every[:, 2]) & (every[:, 2] <= size - 2)]

        column, row, heading, phase = np.indices(self._shape).reshape(4, -1)
        self.next_state, self.views = self._next_state(), self._views()
        outcomes = np.arange(N_OBJECTS)[:, None, None]
        start = self.joint_belief()
        model = Model(
            next_state=self.next_state,
            observation=[
                *(view == outcomes for view in self.views),
                (heading == outcomes[:4, 0])[..., None],
            ],
            filter_only=[VIEW**2],
            goal=0.25 * ((column == size - 1) & (row == size - 1) & (phase == DOOR_OPEN)),
            action_prior=np.array([1, 1, 1, 1, 0, 1, 0]) / 5,
            names=Names(actions=self.action_names),
            rules=Rules(
                state_belief=start.sum(axis=1),
                theta_belief=start.sum(axis=0),
                max_steps=self.max_steps,
                horizon=self.horizon,
                success=self.is_success,
                terminal=self.is_terminal,
            ),
        )
        super().__init__(model)

    def first_belief(self) -> FlatBelief:
        """The start depends on the layout, which the rules' two marginals cannot say."""
        apart = product_belief(self.model, *self.model.start())
        return apart.with_joint(logs(self.joint_belief()[None, apart.states]))

    def joint_belief(self) -> Array:
        """How MiniGrid starts an episode, with axes (x, θ).

        It draws the wall's column, and the door's row from all but the last. Then it puts the agent
        and the key on two cells left of the wall. Each draw is uniform.
        """
        column, row, _, phase = np.indices(self._shape).reshape(4, -1, 1)
        _, _, wall, door_row = self.layouts.T
        empty = self._object_at(column, row, phase) == EMPTY
        free = empty & (phase == KEY_ON_FLOOR) & (column < wall)
        room = wall * self.size
        weights = (free & (door_row < self.size - 1)) / (room * (room - 1))
        return weights / weights.sum()

    def _object_at(self, column: Array, row: Array, phase: Array) -> Array:
        """What a cell holds under each hypothesis, which is the last axis."""
        key_column, key_row, door_column, door_row = self.layouts.T
        last = self.size - 1
        outside = (np.minimum(column, row) < 0) | (np.maximum(column, row) > last)
        holds = {
            DOOR: (column == door_column) & (row == door_row),
            WALL: outside | (column == door_column),
            KEY: (column == key_column) & (row == key_row) & (phase == KEY_ON_FLOOR),
            GOAL: (column == last) & (row == last),
        }
        return np.select(list(holds.values()), list(holds), EMPTY)

    def _next_state(self) -> Array:
        column, row, heading, phase = np.indices(self._shape).reshape(4, -1, 1)
        across, down = HEADINGS.T[:, heading]
        ahead = self._object_at(column + across, row + down, phase)
        free = (ahead == EMPTY) | (ahead == GOAL) | ((ahead == DOOR) & (phase == DOOR_OPEN))
        outcomes = [
            (column, row, (heading - 1) % 4, phase),
            (column, row, (heading + 1) % 4, phase),
            (column + free * across, row + free * down, heading, phase),
            (column, row, heading, phase + (ahead == KEY)),
            (column, row, heading, phase),
            (column, row, heading, phase + ((ahead == DOOR) & (phase == KEY_HELD))),
            (column, row, heading, phase),
        ]
        in_wall, here = self._object_at(column, row, phase) == WALL, np.arange(len(row))[:, None]
        targets = [np.where(in_wall, here, np.ravel_multi_index(o, self._shape)) for o in outcomes]
        return np.stack(targets, axis=1)

    def _views(self) -> Array:
        """The object that each cell of the view shows, of shape (9, S, H)."""
        column, row, heading, phase = np.indices(self._shape).reshape(4, -1, 1)
        across, down = HEADINGS.T[:, heading]
        i, j = np.indices((VIEW, VIEW))[..., None, None]
        right, ahead = i - VIEW // 2, VIEW - 1 - j
        objects = self._object_at(
            column + ahead * across - right * down, row + ahead * down + right * across, phase
        )
        own = (VIEW // 2, VIEW - 1)
        clear = (objects != WALL) & ((objects != DOOR) | (phase == DOOR_OPEN))
        objects[own] = np.where(phase != KEY_ON_FLOOR, KEY, objects[own])
        visible = np.zeros(objects.shape, bool)
        visible[own] = True
        rightwards = [(i, i + 1) for i in range(VIEW - 1)]
        leftwards = [(i, i - 1) for i in range(VIEW - 1, 0, -1)]
        for depth in reversed(range(VIEW)):
            for cell, beside in rightwards + leftwards:
                reveals = visible[cell, depth] & clear[cell, depth]
                visible[beside, depth] |= reveals
                if depth > 0:
                    visible[[cell, beside], depth - 1] |= reveals
        return np.where(visible, objects, UNSEEN).reshape(VIEW**2, *objects.shape[2:])

    def begin(self, numbers: Array) -> "RealEpisodes":
        return RealEpisodes(self, numbers)

    def cell(self, states: Array) -> Array:
        column, row, _, _ = np.unravel_index(states, self._shape)
        return row * self.size + column

    def is_success(self, states: Array, thetas: Array) -> Array:
        return self.cell(states) == self.size**2 - 1

    def _objects(self, phase: int) -> Array:
        row, column = np.indices((self.size, self.size)).reshape(2, -1, 1)
        return self._object_at(column, row, phase)

    def symbols(self, state: int, theta: int) -> list[str]:
        phase = state % 3
        door = "d" if phase == DOOR_OPEN else "D"
        letters = {EMPTY: ".", WALL: "#", DOOR: door, KEY: "K", GOAL: "G"}
        return [letters[thing] for thing in self._objects(phase)[:, theta]]

    def cell_beliefs(self, theta_belief: Array) -> Array:
        return (self._objects(KEY_ON_FLOOR) == WALL) @ theta_belief


class RealEpisodes:
    """Episodes in the `minigrid` package. `states` and `thetas` serve only to score and draw."""

    def __init__(self, world: DoorKey, numbers: Array) -> None:
        make = require("minigrid.envs", "gym").DoorKeyEnv
        self._world = world
        self._envs = [make(size=world.size + 2, agent_view_size=VIEW) for _ in numbers]
        self._seen = [env.reset(seed=int(n))[0] for env, n in zip(self._envs, numbers, strict=True)]
        places = [[_find(env, "key"), _find(env, "door")] for env in self._envs]
        self._doors = [env.grid.get(*at[1]) for env, at in zip(self._envs, places, strict=True)]
        layouts = np.reshape(places, (-1, 1, 4)) - 1
        self.thetas = (layouts == world.layouts).all(axis=2).argmax(axis=1)
        self.states = np.array([self._state(i) for i in range(len(numbers))])

    def _state(self, episode: int) -> Array:
        env = self._envs[episode]
        phase = DOOR_OPEN if self._doors[episode].is_open else int(env.carrying is not None)
        column, row = np.subtract(env.agent_pos, 1)
        return np.ravel_multi_index((column, row, env.agent_dir, phase), self._world._shape)

    def observe(self, playing: Array) -> Array:
        seen = (self._seen[i] for i in playing)
        return np.array([[*o["image"][:, :, 0].ravel(), o["direction"]] for o in seen], np.int64)

    def act(self, playing: Array, actions: Array) -> None:
        for i, action in zip(playing, actions, strict=True):
            self._seen[i] = self._envs[i].step(int(action))[0]
            self.states[i] = self._state(i)


def _find(env: Any, kind: str) -> tuple[int, int]:
    index = next(i for i, thing in enumerate(env.grid.grid) if thing and thing.type == kind)
    return index % env.width, index // env.width
