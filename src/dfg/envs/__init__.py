"""The three worlds of arXiv:2606.04935, MiniGrid's DoorKey, five factored ones, and the T-maze."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

from dfg.core import checks
from dfg.envs import tmaze
from dfg.envs.doorkey import DoorKey
from dfg.envs.factored import Hunt, Lake, Plant, Ring, Rocks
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
    "Hunt",
    "Lake",
    "Plant",
    "Ring",
    "RockSample",
    "Rocks",
    "World",
    "Wumpus",
    "make",
    "tmaze",
]

WORLDS: dict[str, Any] = {
    world.name: world
    for world in (FrozenLake, Wumpus, RockSample, DoorKey, Rocks, Plant, Lake, Hunt, Ring)
}
COUNTS = ("size", "rocks", "things")


@cache
def worlds_with(option: str) -> tuple[str, ...]:
    """The names of those that take one of `make`'s options."""
    takes = {name: inspect.signature(world.__init__).parameters for name, world in WORLDS.items()}
    return tuple(name for name in WORLDS if option in takes[name])


def check_options(name: str, options: Mapping[str, Any]) -> None:
    """Refuse those that the world does not take. Its only layout, if it has just one, is 0."""
    if not isinstance(name, str) or name not in WORLDS:
        raise InvalidInputError(f"Unknown world {name!r}. Choose from {', '.join(WORLDS)}.")
    for option, value in options.items():
        is_usual = option == "layout_seed" and checks.count(option, value, 0, 2**63) == 0
        if not is_usual and name not in (others := worlds_with(option)):
            raise InvalidInputError(
                f"{name} has no {option.replace('_', ' ')}; that option is for {', '.join(others)}."
            )


def counts(world: World) -> dict[str, int]:
    """A bundled world's size, and its number of rocks or things if it has any."""
    return {option: getattr(world, option) for option in COUNTS if hasattr(world, option)}


def make(
    name: str,
    *,
    layout_seed: int = 0,
    size: int | None = None,
    rocks: int | None = None,
    things: int | None = None,
) -> Any:
    """A `World` by name. With the defaults, the paper's worlds have its layouts.

    `size` is the side of a grid, or the number of a plant's parts or of a ring's machines.
    """
    stated = zip(COUNTS, (size, rocks, things), strict=True)
    given = {option: count for option, count in stated if count is not None}
    check_options(name, given | {"layout_seed": layout_seed})
    return WORLDS[name](**given | ({"layout_seed": layout_seed} if layout_seed else {}))
