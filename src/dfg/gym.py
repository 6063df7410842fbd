"""Gymnasium, both ways: dfg's worlds as environments, and tabular environments as models.

Importing this module registers ``dfg/FrozenLake-v0``, ``dfg/Wumpus-v0`` and ``dfg/RockSample-v0``.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dfg import checks, envs
from dfg.envs.simulate import Simulation
from dfg.errors import InvalidInputError
from dfg.extras import require
from dfg.model import Model, Rules, SparseTransition
from dfg.records import Array

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium", "gym")

__all__ = ["Tabular", "WorldEnv", "from_table"]

ONE = np.zeros(1, int)


class WorldEnv(gymnasium.Env):
    """A bundled world. An observation has one outcome for each channel of ``world.model``.

    ``reset(seed=i)`` gives episode i of `dfg.experiments.play`. `info` holds the true state and θ.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(self, name: str, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, "ansi"):
            raise InvalidInputError(f"render_mode is {render_mode!r}, but must be 'ansi' or None.")
        self.world, self.render_mode = envs.make(name, **options), render_mode
        self.action_space = gymnasium.spaces.Discrete(self.world.model.n_actions)
        self.observation_space = gymnasium.spaces.MultiDiscrete([*self.world.model.n_outcomes])

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        self._episode = Simulation(self.world.model, [self.np_random])
        return self._episode.observe(ONE)[0], self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        world, episode = self.world, self._episode
        action = checks.count("action", action, 0, world.model.n_actions - 1)
        before, actions = episode.states.copy(), np.array([action])
        episode.act(ONE, actions)
        self._steps += 1
        reward = float(world.model.rules.pays(before, actions, episode.states, episode.thetas)[0])
        ended = bool(world.is_terminal(episode.states, episode.thetas)[0])
        cut_short = not ended and self._steps >= world.max_steps
        return episode.observe(ONE)[0], reward, ended, cut_short, self._info()

    def _info(self) -> dict[str, Any]:
        state, theta = int(self._episode.states[0]), int(self._episode.thetas[0])
        return {
            "state": state,
            "theta": theta,
            "is_success": bool(self.world.is_success(state, theta)),
        }

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        state, theta, _ = self._info().values()
        cells = self.world.symbols(state, theta)
        cells[self.world.cell(state)] = "@"
        return "".join(" ".join(row) + "\n" for row in np.reshape(cells, (self.world.size, -1)))


class Tabular(NamedTuple):
    model: Model
    state_belief: Array


def from_table(env: Any) -> Tabular:
    """A model of a fully observed environment that lists its transitions, as the toy-text ones do.

    The goal is to end with the highest reward that any ending gives. Only look-ahead heeds the
    other rewards. The model's one channel shows the state, so ``agent.step(observation)`` takes
    the environment's own observations.
    """
    core = getattr(env, "unwrapped", env)
    table = getattr(core, "P", None)
    if not isinstance(table, dict):
        raise InvalidInputError(f"env has no transition table env.unwrapped.P; got {env!r}.")
    entries = [(x, u, *entry) for x in table for u in table[x] for entry in table[x][u]]
    source, action, chance, target, reward, ends = map(np.array, zip(*entries, strict=True))
    ends = ends.astype(bool) & (chance > 0)
    if not ends.any():
        raise InvalidInputError("No transition of env ends an episode, so it has no goal.")
    states = np.arange(len(table))
    # Whatever the table says happens after the end, nothing does.
    target_or_stay = np.where(np.isin(source, target[ends]), source, target)
    paid = np.zeros((len(states), action.max() + 1, 1))
    np.add.at(paid[:, :, 0], (source, action), chance * reward)
    anywhere = np.full(len(states), 1 / len(states))
    rules = Rules(
        state_belief=getattr(core, "initial_state_distrib", anywhere),
        max_steps=getattr(getattr(env, "spec", None), "max_episode_steps", None),
        terminal=np.isin(states, target[ends])[:, None],
        reward=paid,
    )
    model = Model(
        transition=SparseTransition(
            source=source, action=action, target=target_or_stay, probability=chance
        ),
        observation=[(states[:, None] == states)[:, :, None]],
        filter_only=[0],
        goal=np.isin(states, target[ends & (reward == reward[ends].max())]),
        rules=rules,
    )
    return Tabular(model, anywhere)


for _world in (envs.FrozenLake, envs.Wumpus, envs.RockSample):
    gymnasium.register(
        f"dfg/{_world.__name__}-v0", f"{__name__}:WorldEnv", kwargs={"name": _world.name}
    )
