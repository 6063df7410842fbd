"""A sweep's scores, and a short name, for each setting."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from dfg.experiments.episodes import Episodes
from dfg.experiments.estimates import Estimate, scores
from dfg.experiments.results import EpisodeResult, Setting

SCORED = ("episode", "theta", "success", "reward", "steps")


def summarise(results: Iterable[EpisodeResult]) -> dict[Setting, tuple[int, dict[str, Estimate]]]:
    """The number of episodes and the scores of each setting."""
    groups = defaultdict(list)
    for result in results:
        groups[result.setting].append(result)
    summary = {}
    for setting, rows in groups.items():
        number, theta, *outcome = (np.array([*map(attrgetter(name), rows)]) for name in SCORED)
        summary[setting] = len(rows), scores(Episodes(number, theta, None, *outcome))
    return summary


def describe(settings: list[Setting]) -> list[str]:
    """A short name for each setting of one world: its method, and whatever else varies."""
    varying = [
        name
        for name in Setting._fields
        if name != "method" and len({getattr(s, name) for s in settings} - {None}) > 1
    ]
    names = []
    for setting in settings:
        values = ((name, getattr(setting, name)) for name in varying)
        parts = [f"{name.replace('_', ' ')} {value}" for name, value in values if value is not None]
        if setting.iterations is None and any(s.iterations for s in settings):
            parts.append("outright")
        names.append(", ".join([setting.method, *parts]))
    return names
