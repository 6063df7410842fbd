"""Control beliefs, and learning over trials."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.experiments.estimates import proportion
from dfg.planning.policy import Policy
from dfg.plot.canvas import new_figure
from dfg.plot.shading import write_on


def controls(policy: Policy, names: Sequence[str] | None = None) -> Figure:
    """q(u_t) at each step."""
    probs = np.asarray(policy.control_probs)
    if probs.ndim != 2:
        raise InvalidInputError("policy is a batch. Draw one inferred on its own.")
    steps, n_controls = probs.shape
    figure = new_figure(min(3.5 + 0.8 * steps, 12), 1.5 + 0.5 * n_controls)
    axes = figure.add_subplot(xlabel="step", title="Beliefs over controls")
    extent = (0.5, steps + 0.5, n_controls - 0.5, -0.5)
    image = axes.imshow(probs.T, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent)
    figure.colorbar(image)
    axes.set_yticks(range(n_controls), names or list(map(str, range(n_controls))), parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if steps <= 12:  # else the numbers would overlap
        for (t, control), p in np.ndenumerate(probs):
            write_on(axes, t + 1, control, f"{p:.3f}", p)
    return figure


def learning_curve(wins: Mapping[str, Array]) -> Figure:
    """The win rate in each trial, with its 95% interval, for each named (runs, trials) array."""
    figure = new_figure(7, 3.8)
    axes = figure.add_subplot(xlabel="trial", ylabel="win rate", title="Learning")
    axes.set_ylim(-0.03, 1.03)
    for name, runs in wins.items():
        rates = [proportion(column) for column in np.atleast_2d(runs).T]
        trials = np.arange(1, len(rates) + 1)
        axes.plot(trials, [rate.mean for rate in rates], label=name)
        low, high = np.transpose([rate.interval or (0, 1) for rate in rates])
        axes.fill_between(trials, low, high, alpha=0.2)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="center right")
    return figure
