"""Marginals as stacked bars."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from dfg.core import Array
from dfg.plot.canvas import new_figure, short

ROWS, MOST_COLUMNS, MOST_STATES = 40, 6, 20
MOST_BARS = ROWS * MOST_COLUMNS
LETTER_WIDTH = 0.018  # as a share of a bar


class Bar(NamedTuple):
    name: str
    probs: Array
    states: Sequence[str] | None


def draw_bars(axes: Any, bars: Sequence[Bar], n_rows: int) -> None:
    for row, (_, probs, states) in enumerate(bars):
        drawn = np.sort(np.argsort(-probs)[:MOST_STATES])
        lefts, colours = (np.cumsum(probs) - probs)[drawn], colormaps["Set3"](drawn % 12)
        spans = [*zip(lefts, probs[drawn], strict=True)]
        axes.broken_barh(spans, (row - 0.4, 0.8), facecolors=colours)
        for value, left in zip(drawn, lefts, strict=True):
            label = f"{states[value] if states else value}: {probs[value]:.0%}"
            if probs[value] > LETTER_WIDTH * len(label):
                style = {"ha": "center", "va": "center", "size": 7, "parse_math": False}
                axes.text(left + probs[value] / 2, row, label, **style)
    axes.set_yticks(range(len(bars)), [short(bar.name) for bar in bars], size=8, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(n_rows - 0.5, -0.5))


def bar_figure(bars: Sequence[Bar], n_variables: int, note: str = "") -> Figure:
    """The bars of the first of `n_variables`, in columns."""
    n_columns = math.ceil(len(bars) / ROWS)
    n_rows = math.ceil(len(bars) / n_columns)
    figure = new_figure(2.5 + 4 * n_columns, 1 + 0.22 * n_rows)
    for column, axes in enumerate(figure.subplots(1, n_columns, squeeze=False)[0]):
        draw_bars(axes, bars[column * n_rows : (column + 1) * n_rows], n_rows)
    some = f" of the first {len(bars)} variables" if len(bars) < n_variables else ""
    figure.suptitle(f"Marginals{some}: {note}".removesuffix(": "), size=11)
    return figure
