"""What every command shares: options, progress and the format of scores."""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from dfg.backend import BACKENDS, set_backend
from dfg.core import progress as bars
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


progress = partial(bars.progress, at_first=" (a first run compiles)")


def print_json(document: dict[str, Any]) -> None:
    """JSON has no infinity, so a bound that is not there is null."""
    finite = {key: None if value == math.inf else value for key, value in document.items()}
    print(json.dumps(finite, indent=2, allow_nan=False))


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
    return number(name, estimate.mean) + (f" [{ends}]" if ends else "")


def score_fields(estimates: dict[str, Estimate], extras: dict[str, float]) -> dict[str, Any]:
    """Scores as they stand in a JSON document."""
    absent = {"success_rate": None}  # unless the world has a rule for success
    means = absent | {name: estimate.mean for name, estimate in estimates.items()}
    intervals = absent | {name: estimate.interval for name, estimate in estimates.items()}
    return {**means, **extras, "intervals": intervals}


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
