"""The three worlds of arXiv:2606.04935, MiniGrid's DoorKey, and the T-maze."""

from typing import Any

from dfg.envs import tmaze
from dfg.envs.doorkey import DoorKey
from dfg.envs.frozen_lake import FrozenLake
from dfg.envs.grid_world import GridWorld
from dfg.envs.rocksample import RockSample
from dfg.envs.world import World
from dfg.envs.wumpus import Wumpus
from dfg.errors import InvalidInputError

__all__ = [
    "WORLDS",
    "DoorKey",
    "FrozenLake",
    "GridWorld",
    "RockSample",
    "World",
    "Wumpus",
    "make",
    "tmaze",
]

WORLDS: dict[str, Any] = {world.name: world for world in (FrozenLake, Wumpus, RockSample, DoorKey)}


def make(
    name: str, *, layout_seed: int = 0, size: int | None = None, rocks: int | None = None
) -> GridWorld:
    """A world by name. With the defaults it has the paper's layouts."""
    if not isinstance(name, str) or name not in WORLDS:
        raise InvalidInputError(f"Unknown world {name!r}. Choose from {', '.join(WORLDS)}.")
    if rocks is not None and name != RockSample.name:
        raise InvalidInputError(f"{name} has no rocks; that option is for {RockSample.name}.")
    given = {key: value for key, value in (("size", size), ("rocks", rocks)) if value is not None}
    return WORLDS[name](layout_seed=layout_seed, **given)
