"""The marginals of a graph's discrete variables."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from dfg.graph import Result
from dfg.plot.bars import MOST_BARS, Bar, bar_figure


def posteriors(result: Result, names: Sequence[str]) -> Figure:
    """A stacked bar for each named scalar variable; for the first 240, if there are more."""
    bars = [Bar(name, result[name].probs, result[name].states) for name in names[:MOST_BARS]]
    return bar_figure(bars, len(names), result.ending())
