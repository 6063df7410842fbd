"""``dfg reproduce``."""

import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from dfg.cli import terminal
from dfg.core.files import unused
from dfg.experiments import paper


def reproduce(
    episodes: Annotated[int, typer.Option(help="For each method in each world.")] = 1000,
    iterate: Annotated[
        bool, typer.Option("--iterate", help="Run AIF-MP's published iterations, not its limit.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(help="Where to save the picture; by default, a new reproduce.png."),
    ] = None,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Play Table 2 of arXiv:2606.04935, and show it beside the published figures."""
    terminal.use(backend)
    if plot or find_spec("matplotlib"):
        from dfg.plot import canvas, paper_table

        plot = canvas.picture_path(plot or unused(Path("reproduce.png")))
    else:
        print('No picture will be saved; for one, pip install ".[plot]".', file=sys.stderr)

    started, total = time.perf_counter(), episodes * len(paper.HEADLINES) * len(paper.PUBLISHED)
    with terminal.progress("Table 2", total) as advance:
        rows = paper.reproduce(episodes, iterate=iterate, on_progress=advance)
    seconds = time.perf_counter() - started

    if as_json:
        documents = [
            {"env": row.env, "method": row.method, "episodes": episodes, "seconds": row.seconds}
            | terminal.score_fields(row.scores, row.extra_scores)
            | {"published": {"score": row.headline, **row.published._asdict()}}
            for row in rows
        ]
        terminal.print_json({"rows": documents, "seconds": seconds, "plot": plot and str(plot)})
    else:
        lines = []
        for row in rows:
            ours = terminal.with_interval(row.headline, row.scores[row.headline])
            theirs = terminal.with_interval(row.headline, row.published)
            lines.append([row.env, row.method, terminal.label(row.headline), ours, theirs])
        caption = f"{episodes:,} episodes each, with 95% intervals, in {seconds:.0f} s"
        header = ["world", "method", "score", "dfg", "published"]
        terminal.print_table("Table 2 of arXiv:2606.04935", header, lines, caption)
    if plot:
        canvas.save(paper_table(rows), plot)
        print(f"Saved {plot}", file=sys.stderr)
