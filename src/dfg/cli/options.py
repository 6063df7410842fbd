"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dfg import envs
from dfg.envs.files import model_path
from dfg.envs.files import read_problem as read_problem
from dfg.errors import InvalidInputError
from dfg.schemes.messages.methods import METHODS

FILES = "a .pomdp or POMDPX file, or a saved model"

Env = Annotated[str, Argument(metavar="ENV", help=f"One of {', '.join(envs.WORLDS)}; or {FILES}.")]
Method = Annotated[
    str | None,
    Option(help=f"auto, lookahead, {', '.join(METHODS)}. By default auto, or the world's own."),
]
Seconds = Annotated[
    float | None, Option(help="The budget for solving. By default, until it stops improving.")
]
Saved = Annotated[Path | None, Option(help="A solution that dfg solve saved with --out.")]
LayoutSeed = Annotated[int, Option(help="0 gives the standard layout.")]
Size = Annotated[
    int | None, Option(help="The side of the grid; or the parts in plant, or machines in ring.")
]
Rocks = Annotated[int | None, Option(help="How many rocks, in rocksample and rocks.")]
Things = Annotated[int | None, Option(help="How many things, in hunt.")]
Horizon = Annotated[int | None, Option(help="Steps to look ahead.")]
Iterations = Annotated[
    int | None,
    Option(help="Iterate this often. Otherwise: outright if possible, or as in the paper."),
]
Objective = Annotated[str, Option(help="In tmaze: generalised or bethe.")]


def open_world(
    env: str,
    layout_seed: int,
    size: int | None,
    rocks: int | None,
    things: int | None,
    max_steps: int | None = None,
) -> envs.World:
    """A bundled world by its name, or a model by its file's."""
    if env in envs.WORLDS and max_steps is None:
        return envs.make(env, layout_seed=layout_seed, size=size, rocks=rocks, things=things)
    if env in envs.WORLDS:
        raise InvalidInputError("--max-steps is only for a model file.")
    path = model_path(env, "tmaze")
    if layout_seed or not (size is rocks is things is None):
        raise InvalidInputError(
            "--layout-seed, --size, --rocks and --things are not for a model file."
        )
    return envs.World(read_problem(path), path.name, max_steps)
