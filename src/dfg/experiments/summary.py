"""A sweep's scores, and a short name, for each setting."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from dfg.experiments.episodes import Episodes
from dfg.experiments.estimates import Estimate, scores
from dfg.experiments.jobs import SOLVING
from dfg.experiments.results import EpisodeResult
from dfg.experiments.settings import Setting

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


def _gaps(name: str) -> set[None]:
    """In most fields None is "does not apply", but in these it is a choice: no limit."""
    return set() if name in ("seconds", "max_steps") else {None}


def describe(settings: list[Setting]) -> list[str]:
    """A short name for each setting of one world: its method, and whatever else varies."""
    # Whatever solves beforehand looks to the episode's end, which `max_steps` already tells.
    rows = [s._asdict() | ({"horizon": None} if s.method in SOLVING else {}) for s in settings]
    varying = [
        name
        for name in Setting._fields
        if name != "method" and len({row[name] for row in rows} - _gaps(name)) > 1
    ]
    names = []
    for setting, row in zip(settings, rows, strict=True):
        values = ((name, row[name]) for name in varying)
        parts = [f"{name.replace('_', ' ')} {value}" for name, value in values if value is not None]
        if setting.iterations is None and any(s.iterations for s in settings):
            parts.append("outright")
        names.append(", ".join([setting.method, *parts]))
    return names
