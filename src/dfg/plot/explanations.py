"""Why an agent chose as it did."""

import numpy as np
from matplotlib.figure import Figure

from dfg.errors import InvalidInputError
from dfg.planning.explanation import Explanation
from dfg.plot.canvas import new_figure, short
from dfg.plot.shading import AGENT

MOST_ACTIONS = 20


def explanation(why: Explanation) -> Figure:
    """The parts of the best open actions' scores, stacked, beside their probabilities."""
    if not isinstance(why, Explanation):
        raise InvalidInputError(f"Give what agent.explain() returns; got {why!r}.")
    ranked = np.argsort(-why.score, kind="stable")[:MOST_ACTIONS]
    shown = np.union1d(ranked[np.isfinite(why.score[ranked])], [why.action])
    figure, rows = new_figure(8, 1.8 + 0.3 * len(shown)), np.arange(len(shown))
    scores, chances = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
    gains, losses = np.zeros((2, len(shown)))
    for name, part in why.parts.items():
        own = part[shown]
        scores.barh(rows, own, left=np.where(own >= 0, gains, losses), label=name)
        gains, losses = gains + own.clip(min=0), losses + own.clip(max=0)
    scores.plot(why.score[shown], rows, "kD", markersize=4, label="score")
    scores.axvline(0, color="0.3", linewidth=0.8)
    scores.set_yticks(rows, [short(why.actions[action]) for action in shown], parse_math=False)
    scores.invert_yaxis()
    chances.barh(rows, why.action_probs[shown], color=AGENT)
    chances.set(xlim=(0, 1), xlabel="P(action)")
    legend = figure.legend(loc="outside lower center", ncols=len(why.parts) + 1, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(f"Why {short(why.actions[why.action])}", size=10, parse_math=False)
    return figure
