"""Table 2 of Nuijten, Lukashchuk, van de Laar and de Vries (arXiv:2606.04935), played again."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from dfg import envs
from dfg.experiments.episodes import play
from dfg.experiments.estimates import Estimate, scores

METHODS = ("loopy-bp", "vbp-channel", "dyn-channel", "nuijten-mp", "aif-mp")

# For each world: the score, and each method's mean with its 95% interval over 1,000 episodes.
PUBLISHED = {
    "frozen-lake": (
        "success_rate",
        [
            (0.519, 0.488, 0.55),
            (0.545, 0.514, 0.576),
            (0.5, 0.469, 0.531),
            (0.956, 0.943, 0.969),
            (0.959, 0.947, 0.971),
        ],
    ),
    "wumpus": (
        "success_rate",
        [
            (0.012, 0.005, 0.019),
            (0.055, 0.041, 0.069),
            (0.24, 0.214, 0.266),
            (0.05, 0.036, 0.064),
            (0.407, 0.377, 0.437),
        ],
    ),
    "rocksample": ("mean_reward", [(1.0, 1.0, 1.0)] * 4 + [(4.01, 3.9, 4.12)]),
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
    for name, (headline, published) in PUBLISHED.items():
        world = envs.make(name)
        for method, (mean, low, high) in zip(METHODS, published, strict=True):
            started, iterations = time.perf_counter(), world.iterations if iterate else None
            played = play(
                world, episodes, method=method, iterations=iterations, on_progress=on_progress
            )
            results = scores(played), world.extra_scores(played.last_state, played.theta)
            seconds = time.perf_counter() - started
            rows.append(
                Row(
                    name, method, episodes, seconds, *results, headline, Estimate(mean, (low, high))
                )
            )
    return rows
