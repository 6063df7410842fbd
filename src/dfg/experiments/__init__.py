"""Playing episodes and scoring them."""

from dfg.experiments.episodes import Episodes, Frame, play
from dfg.experiments.scores import Estimate, scores

__all__ = ["Episodes", "Estimate", "Frame", "play", "scores"]
