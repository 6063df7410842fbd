"""Scores with their 95% intervals."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dfg.errors import InvalidInputError
from dfg.experiments import Estimate
from dfg.experiments.paper import HEADLINES, Row
from dfg.experiments.results import EpisodeResult
from dfg.experiments.summary import describe, summarise
from dfg.plot.canvas import new_figure

MOST_BARS = 200


def _dots(axes: Any, estimates: Sequence[Estimate], offset: float = 0, **style: Any) -> None:
    means = [estimate.mean for estimate in estimates]
    spread = [[abs(end - e.mean) for end in e.interval or (e.mean,) * 2] for e in estimates]
    places = [i + offset for i in range(len(means))]
    axes.errorbar(means, places, xerr=list(zip(*spread, strict=True)), fmt="o", capsize=3, **style)


def _label(axes: Any, env: str, score: str, names: Sequence[str]) -> None:
    # Names may come from a file, and a dollar sign must not start a formula.
    axes.set_title(env, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel=score.replace("_", " "), ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", color="0.9")
    if score.endswith("_rate"):
        axes.set_xlim(-0.03, 1.03)
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def scores(results: Iterable[EpisodeResult]) -> Figure:
    """A sweep's results: success, or reward in RockSample and where nothing counts as success."""
    summary = summarise(results)
    if not 0 < len(summary) <= MOST_BARS:
        raise InvalidInputError(
            f"The results have {len(summary)} settings; 1 to {MOST_BARS} fit in a picture."
        )
    worlds = {s.env: [other for other in summary if other.env == s.env] for s in summary}
    figure = new_figure(8, 0.3 * len(summary) + 1.1 * len(worlds) + 0.4)
    heights = [len(settings) + 0.5 for settings in worlds.values()]
    all_axes = figure.subplots(len(worlds), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (env, settings) in zip(all_axes, worlds.items(), strict=True):
        can_succeed = all("success_rate" in summary[setting][1] for setting in settings)
        score = HEADLINES.get(env, "success_rate") if can_succeed else "mean_reward"
        _dots(axes, [summary[setting][1][score] for setting in settings])
        _label(axes, env, score, describe(settings))
    figure.suptitle("Means with 95% intervals")
    return figure


def paper_table(rows: Sequence[Row]) -> Figure:
    """The rows of `dfg.experiments.reproduce`, beside the published figures."""
    figure = new_figure(10.5, 3.6)
    for axes, env in zip(figure.subplots(1, len(HEADLINES), sharey=True), HEADLINES, strict=True):
        own = [row for row in rows if row.env == env]
        _dots(axes, [row.scores[row.headline] for row in own], -0.14, label="dfg")
        _dots(axes, [row.published for row in own], 0.14, color="0.55", label="published")
        _label(axes, env, own[0].headline, [row.method for row in own])
    axes.legend(loc="upper right")
    figure.suptitle(f"Table 2 of arXiv:2606.04935: {rows[0].episodes:,} episodes, 95% intervals")
    return figure
