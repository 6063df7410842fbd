"""The marginals of a graph's discrete variables."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from dfg.graph import Result
from dfg.plot.canvas import new_figure

ROWS, MOST_COLUMNS, MOST_STATES = 40, 6, 20
LETTER_WIDTH = 0.018  # as a share of a bar


def posteriors(result: Result, names: Sequence[str]) -> Figure:
    """A stacked bar for each named scalar variable; for the first 240, if there are more."""
    shown = names[: ROWS * MOST_COLUMNS]
    n_columns = math.ceil(len(shown) / ROWS)
    n_rows = math.ceil(len(shown) / n_columns)
    figure = new_figure(2.5 + 4 * n_columns, 1 + 0.22 * n_rows)
    for column, axes in enumerate(figure.subplots(1, n_columns, squeeze=False)[0]):
        own = shown[column * n_rows : (column + 1) * n_rows]
        for row, name in enumerate(own):
            probs, _, states = result[name]
            drawn = np.sort(np.argsort(-probs)[:MOST_STATES])
            lefts = (np.cumsum(probs) - probs)[drawn]
            axes.barh(row, probs[drawn], left=lefts, color=colormaps["Set3"](drawn % 12))
            for value, left in zip(drawn, lefts, strict=True):
                label = f"{states[value] if states else value} {probs[value]:.0%}"
                if probs[value] > LETTER_WIDTH * len(label):
                    style = {"ha": "center", "va": "center", "size": 7, "parse_math": False}
                    axes.text(left + probs[value] / 2, row, label, **style)
        axes.set_yticks(range(len(own)), own, size=8, parse_math=False)
        axes.set(xlim=(0, 1), ylim=(n_rows - 0.5, -0.5))
    some = f" of the first {len(shown)} variables" if len(shown) < len(names) else ""
    figure.suptitle(f"Marginals{some}: {result.ending()}", size=11)
    return figure
