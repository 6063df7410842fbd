"""A model file, in place of a bundled world."""

import os
from pathlib import Path

import dfg
from dfg.envs import WORLDS
from dfg.errors import InvalidInputError
from dfg.model import AnyModel


def model_path(env: str | os.PathLike[str], *other_names: str) -> Path:
    """The file meant by what is no world's name."""
    if not os.path.exists(path := Path(os.path.expanduser(env))):
        raise InvalidInputError(
            f"Unknown world {os.fspath(env)!r}, and no such file. Choose from "
            f"{', '.join([*WORLDS, *other_names])}, or give a model file."
        )
    return path


def read_problem(path: Path) -> AnyModel:
    from dfg.io.opening import format_suffix

    if format_suffix(path) == ".pomdpx":
        return dfg.io.read_pomdpx(path)
    return dfg.io.read_pomdp(path) if format_suffix(path) == ".pomdp" else dfg.io.load_model(path)
