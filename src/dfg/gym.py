"""Gymnasium, both ways: dfg's worlds as environments, and tabular environments as models.

Importing this module registers every bundled world but DoorKey, as in ``dfg/FrozenLake-v0``.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dfg import envs
from dfg.core import Array, checks
from dfg.core.extras import require
from dfg.errors import InvalidInputError
from dfg.io.tabular import tabular_model
from dfg.model import Model
from dfg.model.factored.simulator import FactoredSimulation
from dfg.model.simulator import Simulation
from dfg.protocol.factored import UNKNOWN

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium", "gym")

__all__ = ["FactoredEnv", "Tabular", "WorldEnv", "from_table"]

ONE = np.zeros(1, int)
# The wrappers that leave every step of an episode as the table has it.
HARMLESS = (
    *("TimeLimit", "Autoreset", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
)


class WorldEnv(gymnasium.Env):
    """A bundled world. An observation has one outcome for each channel of ``world.model``.

    ``reset(seed=i)`` gives episode i of `dfg.experiments.play`. `info` holds the true state and θ.
    The time limit is Gymnasium's: `gymnasium.make` adds it, by default at ``world.max_steps``.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012 (Gymnasium's convention)
    _simulation: Any = Simulation

    def __init__(self, name: str, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, "ansi"):
            raise InvalidInputError(f"render_mode is {render_mode!r}, but must be 'ansi' or None.")
        self.world, self.render_mode = envs.make(name, **options), render_mode
        self.action_space = gymnasium.spaces.Discrete(self.world.model.n_actions)
        self.observation_space = gymnasium.spaces.MultiDiscrete(self._n_outcomes())

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._episode = self._simulation(self.world.model, [self.np_random])
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        rules, episode = self.world.rules, self._episode
        action = checks.count("action", action, 0, self.world.model.n_actions - 1)
        before, actions = episode.states.copy(), np.array([action])
        episode.act(ONE, actions)
        reward = float(rules.pays(before, actions, episode.states, episode.thetas)[0])
        ended = bool(rules.ends(episode.states, episode.thetas)[0])
        return self._observe(), reward, ended, False, self._info()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return "".join(" ".join(row) + "\n" for row in self._sketch())

    def _info(self) -> dict[str, Any]:
        success = self.world.is_success(self._episode.states, self._episode.thetas)[0]
        return self._truth() | {"is_success": bool(success)}

    def _n_outcomes(self) -> list[int]:
        return [*self.world.model.n_outcomes]

    def _observe(self) -> Array:
        return self._episode.observe(ONE)[0]

    def _truth(self) -> dict[str, Any]:
        return {"state": int(self._episode.states[0]), "theta": int(self._episode.thetas[0])}

    def _sketch(self) -> Any:
        state, theta = self._truth().values()
        cells = self.world.symbols(state, theta)
        cells[self.world.cell(state)] = "@"
        return np.reshape(cells, (self.world.size, -1))


class FactoredEnv(WorldEnv):
    """The channels are the seen variables and then the sensors. `info` holds the true `values`."""

    _simulation = FactoredSimulation

    def _n_outcomes(self) -> list[int]:
        return [len(values) for _, values, _ in self.world.model.compiled.channels.values()]

    def _observe(self) -> Array:
        shown = super()._observe()
        return shown[shown != UNKNOWN]

    def _truth(self) -> dict[str, Any]:
        return {"values": self.world.named(self._episode.states[0])[0]}

    def _sketch(self) -> Any:
        return self.world.sketch(self._truth()["values"])


class Tabular(NamedTuple):
    model: Model
    state_belief: Array


def from_table(env: Any) -> Tabular:
    """A model of a fully observed environment that lists its transitions, as the toy-text ones do.

    The goal is to end with the highest reward that any ending gives. Only look-ahead heeds the
    other rewards. The model's one channel shows the state, so ``agent.step(observation)`` takes
    the environment's own observations.

    Raises:
        InvalidInputError: naming a wrapper, subclass or option that the table leaves out.
    """
    core = getattr(env, "unwrapped", env)
    table = getattr(core, "P", None)
    if not isinstance(table, dict):
        raise InvalidInputError(f"env has no transition table env.unwrapped.P; got {env!r}.")
    _check_plays_its_table(core, len(table))
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        _check_changes_nothing(env)
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)  # `spec` has the outermost only, and may be None
        env = env.env
    start = getattr(core, "initial_state_distrib", None)
    model = tabular_model(table, start, min(limits, default=None))
    return Tabular(model, (np.arange(model.n_states) < len(table)) / len(table))


def _plays_like(instance: Any, kind: type[Any]) -> bool:
    return type(instance).step is kind.step and type(instance).reset is kind.reset


def _check_changes_nothing(wrapper: Any) -> None:
    harmless = gymnasium.Wrapper, *(getattr(gymnasium.wrappers, name) for name in HARMLESS)
    if not any(_plays_like(wrapper, kind) for kind in harmless):
        raise InvalidInputError(
            f"The wrapper {type(wrapper).__name__} may change rewards, actions or observations, "
            "which the table env.unwrapped.P would not show. Pass the environment without it, "
            "and make any such change in the table."
        )


def _check_plays_its_table(core: Any, n_states: int) -> None:
    for kind in type(core).__mro__:
        if kind.__module__.startswith("gymnasium.envs.toy_text") and not _plays_like(core, kind):
            raise InvalidInputError(
                f"{type(core).__name__} replaces the step or reset of {kind.__name__}, so it may "
                f"not play its table P. Pass a {kind.__name__} with the table that it does play."
            )
    if getattr(core, "fickle_passenger", False) and getattr(core, "fickle_probability", 1) > 0:
        raise InvalidInputError(
            "With fickle_passenger=True the destination changes in a way that the table "
            "env.unwrapped.P leaves out. Make the environment without that option."
        )
    space = getattr(core, "observation_space", None)
    if space is not None and not (
        isinstance(space, gymnasium.spaces.Discrete) and (space.start, space.n) == (0, n_states)
    ):
        raise InvalidInputError(
            f"env's observation_space is {space}, but must be Discrete({n_states}): the number of "
            "a state in the table env.unwrapped.P."
        )


class _UsualSteps(int):
    """A registered time limit, as opposed to the same number given to `gymnasium.make`."""


def _fit_time_limit(env: Any) -> Any:
    """Gymnasium registers one limit for a name, but a world's own depends on its size."""
    if isinstance(getattr(env, "_max_episode_steps", None), _UsualSteps):
        return gymnasium.wrappers.TimeLimit(env.env, env.unwrapped.world.max_steps)
    return env


for _world in envs.WORLDS.values():
    if _world is envs.DoorKey:  # MiniGrid registers its own
        continue
    gymnasium.register(
        f"dfg/{_world.__name__}-v0",
        f"{__name__}:{'WorldEnv' if issubclass(_world, envs.GridWorld) else 'FactoredEnv'}",
        max_episode_steps=_UsualSteps(_world().max_steps),
        additional_wrappers=(
            gymnasium.envs.registration.WrapperSpec("TimeLimit", f"{__name__}:_fit_time_limit", {}),
        ),
        kwargs={"name": _world.name},
    )
