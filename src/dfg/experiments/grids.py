"""Every combination of some worlds, model files and options."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

from dfg import envs
from dfg.backend import get_backend
from dfg.core import checks, limits
from dfg.errors import InvalidInputError
from dfg.experiments.episodes import Player
from dfg.experiments.settings import Place, Setting, file_place, naming, world_of
from dfg.planning.lookahead.api import read_seconds

Axes = dict[str, list[Any]]


def _listed(name: str, values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    # One more than fits is enough to refuse a range of any length.
    listed = [*itertools.islice(values, limits.COMBINATIONS.most + 1)] if several else [values]
    if not listed:
        raise InvalidInputError(f"{name} is empty. Give at least one value.")
    return listed


def _axes(**given: Any) -> Axes:
    return {name: _listed(name, values) for name, values in given.items()}


def _combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _is_file(env: Any) -> bool:
    return isinstance(env, os.PathLike) or (isinstance(env, str) and env not in envs.WORLDS)


def _is_for(env: Any, option: str) -> bool:
    return _is_file(env) if option == "max_steps" else env in envs.worlds_with(option)


def _own_options(env: Any, options: dict[str, Any], all_envs: list[Any]) -> dict[str, Any]:
    """Without those that are for the grid's other worlds. One that is for none is a mistake."""
    return {
        option: value
        for option, value in options.items()
        if value is not None
        and (_is_for(env, option) or not any(_is_for(other, option) for other in all_envs))
    }


def _bundled_place(name: str, options: dict[str, Any]) -> Place:
    if "max_steps" in options:
        raise InvalidInputError("max_steps is only for a model file.")
    envs.check_options(name, options)
    asked = Place(name, **options)._replace(layout_seed=int(options.get("layout_seed", 0)))
    return asked._replace(**envs.counts(world_of(asked)))  # type: ignore[arg-type]


def _file_place(file: Place, options: dict[str, Any]) -> Place:
    for option, value in options.items():
        if option != "max_steps" and (option, value) != ("layout_seed", 0):
            raise InvalidInputError(f"{option} is not for a model file, such as {file.env}.")
    if "max_steps" in options:
        file = file._replace(max_steps=checks.count("max_steps", options["max_steps"], 1))
    return file._replace(max_steps=world_of(file).planned_steps)


def _setting(place: Place, method: str | None, seconds: Any, **chosen: Any) -> Setting:
    """With the choices that its planner has a use for."""
    world, seconds = world_of(place), read_seconds(seconds)
    with naming(place):
        player = Player(world, method, {}, chosen)
    used = player.planner.facts()
    return Setting(
        *place,
        method=player.method,
        seconds=None if player.planner.recedes or seconds is None else float(seconds),
        damping=used.get("damping"),
        horizon=used.get("horizon") or world.max_steps,
        iterations=used.get("iterations"),
        backend=get_backend(),
    )


def grid(
    env: Any,
    *,
    layout_seed: Any = 0,
    method: Any = None,
    seconds: Any = None,
    damping: Any = None,
    horizon: Any = None,
    iterations: Any = None,
    size: Any = None,
    rocks: Any = None,
    things: Any = None,
    max_steps: Any = None,
) -> list[Setting]:
    """Every combination, checked, on the active backend. Each argument is a value or a list.

    None is the world's default, as in `play`. Combinations that would play alike count once.

    Args:
        env: a bundled world's name, or the path of a .pomdp or POMDPX file or of a saved model.
        seconds: the budget for solving, for the methods that solve beforehand.
        max_steps: for files.
    """
    all_envs = _listed("env", env)
    where = _axes(
        size=size, rocks=rocks, things=things, layout_seed=layout_seed, max_steps=max_steps
    )
    how = _axes(
        method=method, seconds=seconds, horizon=horizon, iterations=iterations, damping=damping
    )
    limits.COMBINATIONS.check(math.prod(map(len, [all_envs, *(where | how).values()])), "The grid")
    settings = []
    for name in all_envs:
        file = file_place(name) if _is_file(name) else None
        for options in _combinations(where):
            own = _own_options(name, options, all_envs)
            place = _bundled_place(name, own) if file is None else _file_place(file, own)
            settings += [_setting(place, **choice) for choice in _combinations(how)]
    if any(how["seconds"]) and not any(setting.seconds for setting in settings):
        raise InvalidInputError(
            "seconds has no effect on message passing. Leave it out, or add the method 'auto'."
        )
    return list(dict.fromkeys(settings))
