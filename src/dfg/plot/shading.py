"""Probabilities as shaded cells, and figures of many small panels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dfg.core import Array
from dfg.plot.canvas import new_figure, short

MOST_PANELS = 24
MOST_ROWS = 60
AGENT = "#0b5fa5"


def _scale(is_faint: bool) -> PowerNorm:
    """The square root brings out small probabilities."""
    return PowerNorm(0.5 if is_faint else 1, vmin=0, vmax=1)


def draw_cells(axes: Any, size: int, chances: Array, colours: str, is_faint: bool = False) -> Any:
    """Shade a square grid by a probability for each cell."""
    image = axes.imshow(np.reshape(chances, (size, size)), cmap=colours, norm=_scale(is_faint))
    lines = np.arange(size + 1) - 0.5
    axes.set(xticks=lines, yticks=lines)
    axes.tick_params(length=0, labelbottom=False, labelleft=False)
    axes.grid(color="0.8", linewidth=0.6)
    return image


def draw_course(axes: Any, chances: Array, names: Sequence[str]) -> Any:
    """Shade a row for each of the likeliest values, with a column for each step."""
    rows = np.sort(np.argsort(-chances.max(axis=0), kind="stable")[:MOST_ROWS])
    return draw_rows(axes, chances[:, rows].T, [names[row] for row in rows])


def draw_rows(
    axes: Any, rows: Array, names: Sequence[str], colours: str = "Blues", is_faint: bool = False
) -> Any:
    """Shade named rows, with a column for each step."""
    style = {"cmap": colours, "norm": _scale(is_faint), "interpolation": "nearest"}
    image = axes.imshow(rows, aspect="auto", **style)
    axes.set_yticks(range(len(rows)), [*map(short, names)], size=8, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return image


def write_on(axes: Any, x: int, y: int, text: str, shade: float, size: float | None = None) -> None:
    """Text in the middle of a shaded cell, white if that is dark."""
    axes.text(x, y, text, ha="center", va="center", color="w" if shade > 0.6 else "k", size=size)


def panels(count: int) -> tuple[Figure, list[Any]]:
    """A figure with small square panels, in rows of at most six."""
    n_rows = math.ceil(count / 6)
    n_columns = math.ceil(count / n_rows)
    figure = new_figure(max(6.5, 1.9 * n_columns + 0.9), 2.05 * n_rows + 0.7)
    return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(count)]


def evenly(count: int) -> Array:
    """As many of the indices as fit in a figure, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, MOST_PANELS).round().astype(int))


def label_steps(axes: Any, headlines: Sequence[str]) -> None:
    steps = evenly(len(headlines))
    shown = ["\n".join(map(short, headlines[step].split("\n"))) for step in steps]
    axes.set_xticks(steps, shown, rotation=30, ha="right", size=8, parse_math=False)
