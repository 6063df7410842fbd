"""Playing episodes, scoring them, and sweeping over settings."""

from dfg.experiments.episodes import Episodes, Frame, play, record, solve_world
from dfg.experiments.estimates import Estimate, scores
from dfg.experiments.grids import grid
from dfg.experiments.paper import reproduce
from dfg.experiments.results import read
from dfg.experiments.summary import summarise
from dfg.experiments.sweeps import sweep

__all__ = [
    "Episodes",
    "Estimate",
    "Frame",
    "grid",
    "play",
    "read",
    "record",
    "reproduce",
    "scores",
    "solve_world",
    "summarise",
    "sweep",
]
