"""Means over episodes, with 95% confidence intervals."""

import math
from statistics import NormalDist
from typing import NamedTuple

from dfg.core import Array
from dfg.experiments.episodes import Episodes

Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    mean: float
    interval: tuple[float, float] | None  # None where one episode says nothing about the spread


def proportion(successes: Array) -> Estimate:
    """Wilson's interval, which stays honest at 0% and 100%."""
    # SciPy has it too, but importing scipy.stats would add half a second to every `dfg run`.
    n, rate = len(successes), float(successes.mean())
    centre = (rate + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * math.sqrt(rate * (1 - rate) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return Estimate(rate, (max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))))


def average(values: Array) -> Estimate:
    """The normal approximation."""
    mean = float(values.mean())
    if len(values) == 1:
        return Estimate(mean, None)
    half = Z * float(values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(mean, (mean - half, mean + half))


def scores(episodes: Episodes) -> dict[str, Estimate]:
    """The success rate if there is one, and the mean reward and steps, with 95% intervals."""
    means = {"mean_reward": average(episodes.reward), "mean_steps": average(episodes.steps)}
    if episodes.success is None:
        return means
    return {"success_rate": proportion(episodes.success), **means}
