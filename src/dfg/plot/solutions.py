"""What a solution does, as a graph."""

import math
from collections import Counter, defaultdict
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.model import Names
from dfg.planning.lookahead.solution import Solution
from dfg.planning.lookahead.unfolding import END, START, Link, Situation, unfold
from dfg.planning.marginal.solution import MarginalSolution
from dfg.plot.canvas import new_figure, short

MOST_NODES, MOST_LINES = 100, 2
BEND, LONG_BEND = 0.15, 0.4  # of an arrow, so that two between the same nodes do not overlap


def policy_graph(solution: Solution | MarginalSolution, most_nodes: int = 16) -> Figure:
    """The likeliest situations that a solution meets from its start, and its action in each.

    A node shows the action and the likeliest state, and an arrow what is seen and its chance. Steps
    with the same action and nearly the same belief share a node.
    """
    if isinstance(solution, MarginalSolution):
        raise InvalidInputError(
            "A solution on marginals has too many situations for a graph. Draw an episode of it."
        )
    if not isinstance(solution, Solution):
        raise InvalidInputError(f"solution must come from dfg.solve; got {solution!r}.")
    names = solution.question.names
    situations, links, is_whole = unfold(
        solution, checks.count("most_nodes", most_nodes, 1, MOST_NODES)
    )
    depths = {START: -1} | {i: situation.depth for i, situation in enumerate(situations)}
    if any(link.target == END for link in links):
        depths[END] = max(depths.values()) + 1
    heights, placed, where = Counter(depths.values()), Counter[int](), {}
    for node, depth in depths.items():
        where[node] = depth, (heights[depth] - 1) / 2 - placed[depth]
        placed[depth] += 1

    tallest = max(heights.values())
    figure = new_figure(0.5 + 2.2 * len(heights), 1.6 + 1.3 * tallest)
    axes, boxes = figure.subplots(), {}
    axes.set(xlim=(-1.3, len(heights) - 1.5), ylim=(-tallest / 2 - 0.3, tallest / 2 + 0.3))
    axes.set_axis_off()
    for node, at in where.items():
        text, colour = "start" if node == START else "end", (1.0, 1.0, 1.0, 1.0)
        if node >= 0:
            text, colour = (
                _caption(names, situations[node]),
                colormaps["Set3"](situations[node].action % 12),
            )
        box = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "0.4"}
        boxes[node] = axes.text(*at, text, bbox=box, zorder=5, **_style(8)).get_bbox_patch()
    figure.draw_without_rendering()  # the arrows end at the boxes, whose sizes this settles

    parallel = defaultdict(list)
    for link in links:
        parallel[link.source, link.target].append(link)
    for (tail, head), group in parallel.items():
        _arrow(axes, where[tail], where[head], boxes[tail], boxes[head], names, group)
    some = "" if is_whole else f": its {len(situations)} likeliest situations"
    figure.suptitle(f"A policy worth {solution.value:.4g}{some}", size=11)
    return figure


def _style(size: int) -> dict[str, Any]:
    return {"ha": "center", "va": "center", "size": size, "parse_math": False}


def _caption(names: Names, situation: Situation) -> str:
    state, theta = divmod(situation.place, len(names.hypotheses))
    likeliest = names.states[state] + (
        f" | {names.hypotheses[theta]}" if len(names.hypotheses) > 1 else ""
    )
    chance = "" if situation.certainty > 0.9995 else f" {situation.certainty:.0%}"
    return f"{short(names.actions[situation.action])}\n{short(likeliest)}{chance}"


def _seen(names: Names, link: Link) -> str:
    shown = [] if link.readings is None else zip(names.outcomes, link.readings, strict=True)
    return ", ".join(axis[y] for axis, y in shown if y >= 0 and axis[y] != "None")


def _arrow(
    axes: Any, tail: Any, head: Any, tail_box: Any, head_box: Any, names: Names, links: list[Link]
) -> None:
    chance = sum(link.chance for link in links)
    seen = [*dict.fromkeys(filter(None, (_seen(names, link) for link in links)))]
    lines = [*map(short, seen[:MOST_LINES]), *(["…"] if len(seen) > MOST_LINES else [])]
    lines += [f"{chance:.0%}"] if chance < 0.995 else []
    style = {"arrowstyle": "-|>", "color": "0.45", "linewidth": 0.6 + 1.4 * chance}
    if tail == head:
        (x, y), style["connectionstyle"] = tail, "arc3,rad=-1.2"
        tail, head, middle = (x - 0.08, y + 0.13), (x + 0.08, y + 0.13), (x, y + 0.4)
    else:
        # A long arrow bends outwards, round the nodes between its ends.
        outwards = -math.copysign(1, (head[0] - tail[0]) * (head[1] + tail[1] or 1))
        bend = LONG_BEND * outwards if abs(head[0] - tail[0]) > 1 else BEND
        style |= {"connectionstyle": f"arc3,rad={bend}", "patchA": tail_box, "patchB": head_box}
        # The bend is in display space, where the label has to follow it.
        (x0, y0), (x1, y1) = axes.transData.transform([tail, head])
        bent = (x0 + x1 + bend * (y1 - y0)) / 2, (y0 + y1 - bend * (x1 - x0)) / 2
        middle = axes.transData.inverted().transform(bent)
    axes.annotate("", head, tail, arrowprops=style)
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    axes.text(*middle, "\n".join(lines), bbox=backing, zorder=4, **_style(7))
