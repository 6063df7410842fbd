"""``dfg sweep``."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dfg.cli import options, terminal
from dfg.experiments import grid, sweeps
from dfg.experiments.summary import describe, summarise

Values = list[str] | None
USUAL_FILE = Path("sweep.csv")


def _option(text: str) -> Any:
    return typer.Option(help=text, metavar="A,B,…")


def _names(text: str) -> list[str]:
    """A comma separates names, unless it is part of a file's."""
    is_file = os.path.isfile(os.path.expanduser(text))
    return [text] if is_file else terminal.values("ENV", [text], str, default=False)


def sweep(
    env: Annotated[
        list[str], typer.Argument(metavar="ENV...", help=f"Each a world, or {options.FILES}.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write, or to resume.")] = USUAL_FILE,
    method: Annotated[Values, _option("Planners; by default, each world's.")] = None,
    layout_seed: Annotated[Values, _option("Layouts; 0 by default.")] = None,
    seconds: Annotated[Values, _option("Budgets for solving; 'default' has no clock.")] = None,
    max_steps: Annotated[Values, _option("For files; by default as saved, or else 100.")] = None,
    damping: Annotated[Values, _option("Dampings, for methods that iterate channels.")] = None,
    horizon: Annotated[Values, _option("Horizons.")] = None,
    iterations: Annotated[Values, _option("Iterations; 'default' is outright if possible.")] = None,
    size: Annotated[Values, _option("Sides of the grid, or numbers of parts or machines.")] = None,
    rocks: Annotated[Values, _option("Numbers of rocks.")] = None,
    things: Annotated[Values, _option("Numbers of things, in hunt.")] = None,
    episodes: Annotated[int, typer.Option(help="For each combination.")] = 100,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Play every combination of some settings. Run it again to resume."""
    terminal.use(backend)
    given = {
        "method": terminal.values("--method", method, str),
        "layout_seed": terminal.values("--layout-seed", layout_seed, int),
        "seconds": terminal.values("--seconds", seconds, float),
        "max_steps": terminal.values("--max-steps", max_steps, int),
        "damping": terminal.values("--damping", damping, float),
        "horizon": terminal.values("--horizon", horizon, int),
        "iterations": terminal.values("--iterations", iterations, int),
        "size": terminal.values("--size", size, int),
        "rocks": terminal.values("--rocks", rocks, int),
        "things": terminal.values("--things", things, int),
    }
    axes = {name: values for name, values in given.items() if values}
    settings = grid([name for text in env for name in _names(text)], **axes)
    out = out.expanduser()
    resuming = out.exists()
    try:
        with terminal.progress(f"{len(settings):,} settings", episodes * len(settings)) as advance:
            played = sweeps.sweep(settings, out, episodes, scheduler=scheduler, on_progress=advance)
    except KeyboardInterrupt:
        print(f"Stopped. Finished work is in {out}; the same command resumes.", file=sys.stderr)
        raise
    summary = summarise(played)
    if as_json:
        rows = [
            setting._asdict() | {"episodes": count} | terminal.score_fields(scores, {})
            for setting, (count, scores) in summary.items()
        ]
        terminal.print_json({"rows": rows, "out": str(out), "resumed": resuming})
        return
    saved = "resumed from and saved" if resuming else "saved"
    caption = f"{episodes:,} episodes each, {saved} in {out}"
    for name in dict.fromkeys(setting.env for setting in summary):
        own = [setting for setting in summary if setting.env == name]
        lines = [
            [text, *(terminal.with_interval(*score) for score in summary[setting][1].items())]
            for text, setting in zip(describe(own), own, strict=True)
        ]
        header = ["setting", *map(terminal.label, summary[own[0]][1])]
        terminal.print_table(name, header, lines, caption)
