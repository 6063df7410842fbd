"""What every command shares: options, progress and the format of scores."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from dfg.backend import BACKENDS, set_backend
from dfg.errors import InvalidInputError
from dfg.experiments import Estimate

BackendOption = Annotated[str, typer.Option(help=f"One of {', '.join(BACKENDS)}.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def use(backend: str) -> None:
    """Set the backend. The command owns its process, so JAX may match the others' float64."""
    set_backend(backend)
    if backend == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A function that advances a bar, which shows only if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(f"{description} (a first run compiles)", total=total)
        yield lambda amount: bar.update(task, advance=amount, description=description)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_table(title: str, header: list[str], rows: list[list[str]], caption: str) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # Text, since a file's name may hold what Rich would take for markup.
    table = Table(*header, title=Text(title), caption=Text(caption), min_width=len(title))
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def label(name: str) -> str:
    return name.removeprefix("mean_").removesuffix("_rate")


def number(name: str, value: float) -> str:
    return f"{value:.1%}" if name.endswith("_rate") else f"{value:.2f}"


def interval(name: str, estimate: Estimate) -> str:
    return " to ".join(number(name, end) for end in estimate.interval or ())


def with_interval(name: str, estimate: Estimate) -> str:
    ends = ", ".join(number(name, end).rstrip("%") for end in estimate.interval or ())
    return number(name, estimate.mean) + f" [{ends}]" * bool(ends)


def score_fields(estimates: dict[str, Estimate], extras: dict[str, float]) -> dict[str, Any]:
    """Scores as they stand in a JSON document."""
    means = {name: estimate.mean for name, estimate in estimates.items()}
    return {**means, **extras, "intervals": {name: e.interval for name, e in estimates.items()}}


def values(
    option: str, given: list[str] | None, kind: Callable[[str], Any], default: bool = True
) -> list[Any]:
    """The values of an option that may be repeated, or list several with commas between."""
    words = [word.strip() for text in given or () for word in text.split(",")]
    try:
        return [None if default and word == "default" else kind(word) for word in words]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InvalidInputError(
            f"{option} takes {wanted} with commas between them; got {','.join(words)!r}."
        ) from None
