"""The ``dfg`` command."""

import gc
import io
import sys
import warnings
from typing import Annotated

import typer

from dfg import __version__
from dfg.cli import plot
from dfg.cli.infer import infer
from dfg.cli.reproduce import reproduce
from dfg.cli.run import run
from dfg.cli.solve import solve
from dfg.cli.sweep import sweep
from dfg.errors import DfgError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _command in (run, solve, reproduce, sweep, infer):
    app.command()(_command)
app.add_typer(plot.app, name="plot")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dfg {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Message passing and planning on discrete factor graphs."""


def main() -> None:
    # Importing and compiling make millions of objects that last, and collecting frees few.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a redirected one may lack θ, or a user's names
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"dfg: warning: {message}\n"
    try:
        app(prog_name="dfg")
    except (DfgError, OSError) as error:
        print(f"dfg: {error}", file=sys.stderr)
        sys.exit(2)
