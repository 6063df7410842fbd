"""Table 2 of Nuijten, Lukashchuk, van de Laar and de Vries (arXiv:2606.04935), played again."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from dfg import envs
from dfg.experiments.episodes import play
from dfg.experiments.estimates import Estimate, scores

# The score that the paper reports for each world.
HEADLINES = {"frozen-lake": "success_rate", "wumpus": "success_rate", "rocksample": "mean_reward"}
# In those worlds, each method's mean and its 95% interval over 1,000 episodes.
PUBLISHED = {
    "loopy-bp": [(0.519, 0.488, 0.55), (0.012, 0.005, 0.019), (1.0, 1.0, 1.0)],
    "vbp-channel": [(0.545, 0.514, 0.576), (0.055, 0.041, 0.069), (1.0, 1.0, 1.0)],
    "dyn-channel": [(0.5, 0.469, 0.531), (0.24, 0.214, 0.266), (1.0, 1.0, 1.0)],
    "nuijten-mp": [(0.956, 0.943, 0.969), (0.05, 0.036, 0.064), (1.0, 1.0, 1.0)],
    "aif-mp": [(0.959, 0.947, 0.971), (0.407, 0.377, 0.437), (4.01, 3.9, 4.12)],
}


class Row(NamedTuple):
    env: str
    method: str
    episodes: int
    seconds: float
    scores: dict[str, Estimate]
    extra_scores: dict[str, float]
    headline: str  # the score that the paper reports
    published: Estimate


def reproduce(
    episodes: int = 1000,
    *,
    iterate: bool = False,
    on_progress: Callable[[float], Any] | None = None,
) -> list[Row]:
    """Five methods in three worlds. `iterate` runs AIF-MP's published iterations, not its limit."""
    rows = []
    for column, (name, headline) in enumerate(HEADLINES.items()):
        world = envs.make(name)
        for method, figures in PUBLISHED.items():
            started, iterations = time.perf_counter(), world.iterations if iterate else None
            played = play(
                world, episodes, method=method, iterations=iterations, on_progress=on_progress
            )
            results = scores(played), world.extra_scores(played.last_state, played.theta)
            seconds = time.perf_counter() - started
            mean, low, high = figures[column]
            published = Estimate(mean, (low, high))
            rows.append(Row(name, method, episodes, seconds, *results, headline, published))
    return rows
