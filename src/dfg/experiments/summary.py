"""A sweep's scores, and a short name, for each setting."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from dfg.experiments.episodes import Episodes
from dfg.experiments.estimates import Estimate, scores
from dfg.experiments.results import EpisodeResult, Setting, count_name

SCORED = ("episode", "success", "reward", "steps")


def summarise(results: Iterable[EpisodeResult]) -> dict[Setting, tuple[int, dict[str, Estimate]]]:
    """The number of episodes and the scores of each setting."""
    groups = defaultdict(list)
    for result in results:
        groups[result.setting].append(result)
    summary = {}
    for setting, rows in groups.items():
        number, success, *rest = (np.array([*map(attrgetter(name), rows)]) for name in SCORED)
        played = Episodes(number, None, None, success if success.dtype == bool else None, *rest)
        summary[setting] = len(rows), scores(played)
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
        called = {"rocks": count_name(setting.env)}
        values = ((called.get(name, name), getattr(setting, name)) for name in varying)
        parts = [f"{name.replace('_', ' ')} {value}" for name, value in values if value is not None]
        if setting.iterations is None and any(s.iterations for s in settings):
            parts.append("outright")
        names.append(", ".join([setting.method, *parts]))
    return names
