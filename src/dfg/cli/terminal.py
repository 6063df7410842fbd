"""What every command shares: options, progress and the format of scores."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from dfg.backend import BACKENDS, set_backend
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
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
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


def number(name: str, value: float) -> str:
    return f"{value:.1%}" if name.endswith("_rate") else f"{value:.2f}"


def interval(name: str, estimate: Estimate) -> str:
    return " to ".join(number(name, end) for end in estimate.interval or ())
