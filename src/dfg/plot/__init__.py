"""Pictures, with Matplotlib. Each function returns a `Figure` or an animation; `save` writes it."""

from dfg.core.extras import require

require("matplotlib", "plot")

from dfg.plot.canvas import save
from dfg.plot.episodes import animation, episode
from dfg.plot.explanations import explanation
from dfg.plot.graphs import posteriors
from dfg.plot.plans import convergence, marginals
from dfg.plot.policies import controls, learning_curve
from dfg.plot.results import paper_table, scores
from dfg.plot.solutions import policy_graph
from dfg.plot.variables import beliefs

__all__ = [
    "animation",
    "beliefs",
    "controls",
    "convergence",
    "episode",
    "explanation",
    "learning_curve",
    "marginals",
    "paper_table",
    "policy_graph",
    "posteriors",
    "save",
    "scores",
]
