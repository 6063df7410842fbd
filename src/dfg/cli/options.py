"""The arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

from dfg.envs import WORLDS
from dfg.schemes.methods import METHODS

Env = Annotated[str, Argument(metavar="ENV", help=f"One of {', '.join(WORLDS)}.")]
Method = Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")]
LayoutSeed = Annotated[int, Option(help="0 gives the paper's layouts.")]
Size = Annotated[int | None, Option(help="The side of the grid.")]
Rocks = Annotated[int | None, Option(help="How many rocks, in rocksample.")]
Horizon = Annotated[int | None, Option(help="Steps to look ahead.")]
Iterations = Annotated[
    int | None,
    Option(help="Iterate this often. Otherwise: outright if possible, or as in the paper."),
]
Objective = Annotated[str, Option(help="In tmaze: generalised or bethe.")]
