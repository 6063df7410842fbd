"""The beliefs of a factored model, variable by variable."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dfg.core import Array, checks
from dfg.envs.factored import Fleet
from dfg.envs.world import FactoredWorld, World
from dfg.errors import InvalidInputError
from dfg.experiments import Frame
from dfg.filtering.first import first_belief
from dfg.model import FactoredModel
from dfg.model.factored.scope import Scope
from dfg.model.names import label
from dfg.plot.bars import MOST_BARS, ROWS, Bar, bar_figure, draw_bars
from dfg.plot.canvas import new_figure, short
from dfg.plot.captions import captions
from dfg.plot.shading import AGENT, MOST_ROWS, draw_rows, label_steps

SEEN_WEIGHT = 0.01  # a seen variable's chances always jump, and would crowd out the hidden ones

Marginals = Mapping[Any, Array]
Row = tuple[Any, int]  # a variable, and the position of one of its values


def beliefs(model: FactoredModel | World, marginals: Marginals | None = None) -> Figure:
    """A stacked bar for each variable of a factored model; for the first 240, if there are more.

    Args:
        marginals: those of an `Agent` or a `Frame`, or some of them. By default, the start's.
    """
    model = model.model if isinstance(model, World) else model
    if not isinstance(model, FactoredModel):
        raise InvalidInputError(f"model must be a dfg.FactoredModel; got {model!r}.")
    if marginals is None:
        marginals = {name: own[0] for name, own in first_belief(model).marginals().items()}
    if not isinstance(marginals, Mapping) or not marginals:
        raise InvalidInputError(f"marginals must be a dict by variable; got {marginals!r}.")
    bars = [_bar(model.scope, name, marginals[name]) for name in [*marginals][:MOST_BARS]]
    return bar_figure(bars, len(marginals))


def _bar(scope: Scope, name: Any, probs: Any) -> Bar:
    v = scope.variables.of(name)
    called, values = scope.variables[v], scope.values[v]
    if (probs := checks.numbers(f"The marginal of {called}", probs)).shape != (len(values),):
        raise InvalidInputError(
            f"The marginal of {called} has shape {probs.shape}, but it has {len(values)} values."
        )
    return Bar(called, probs, values)


def _liveliest(courses: Sequence[Array], most: int) -> list[int]:
    """The places, in order, of those that change most from step to step, or else are largest."""
    ranks = [(-np.ptp(course, axis=0).max(), -course.max()) for course in courses]
    return sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[:most])


def _courses(steps: Sequence[Marginals]) -> dict[Any, Array]:
    """For each variable, a table (steps, values)."""
    return {name: np.array([marginals[name] for marginals in steps]) for name in steps[0]}


def value_course(scope: Scope, steps: Sequence[Marginals]) -> tuple[Figure, Any, list[Row]]:
    """A row for each value that is ever possible, or for those whose chances change most."""
    courses, rows = _courses(steps), list[Row]()
    for name, course in courses.items():
        # Of two values, the second says it all.
        shown = [1] if course.shape[1] == 2 else np.flatnonzero(course.any(axis=0)).tolist()
        rows += [(name, position) for position in shown]
    weight = {name: SEEN_WEIGHT if scope.seen[scope.variables.of(name)] else 1 for name in courses}
    weighted = [weight[name] * courses[name][:, i] for name, i in rows]
    rows = [rows[i] for i in _liveliest(weighted, MOST_ROWS)]
    places = ((scope.variables.of(name), i) for name, i in rows)
    names = [f"{scope.variables[v]} = {scope.values[v][i]}" for v, i in places]
    figure, axes = _wide_figure(len(rows))
    image = draw_rows(axes, np.array([courses[name][:, i] for name, i in rows]), names)
    figure.colorbar(image, label="probability", shrink=0.8)
    return figure, axes, rows


def _wide_figure(n_rows: int) -> tuple[Figure, Any]:
    figure = new_figure(10, 2.4 + 0.17 * n_rows)
    return figure, figure.add_subplot(xlabel="step")


def _mark(axes: Any, flags: Any, marker: str, size: float, **style: Any) -> None:
    """In the cells whose flags (rows, steps) are set."""
    rows, steps = np.nonzero(flags)
    axes.scatter(steps, rows, size, marker=marker, **style)


def variable_story(world: FactoredWorld, frames: Sequence[Any]) -> Figure:
    """The marginals against time, with the true values marked."""
    figure, axes, rows = value_course(world.model.scope, [frame.marginals for frame in frames])
    values = world.model.values
    is_true = [[frame.values[name] == values[name][i] for frame in frames] for name, i in rows]
    _mark(axes, is_true, "o", 12, color="tab:orange", linewidths=0)
    label_steps(axes, captions(world, frames))
    title = f"{world.name}, episode {frames[0].episode}. Dot: the true value."
    figure.suptitle(title, size=10, parse_math=False)
    return figure


def fleet_story(world: Fleet, frames: Sequence[Frame]) -> Figure:
    """Each unit's chance of a fault against time, with its true faults and the jobs done to it."""
    reports = [*map(world.report, frames)]
    chances = np.transpose([report.chances for report in reports])
    units, names = np.array(_liveliest([*chances], MOST_ROWS)), world.model.scope.variables
    figure, axes = _wide_figure(len(units))
    image = draw_rows(axes, chances[units], [names[i] for i in units], "Oranges", is_faint=True)
    figure.colorbar(image, label=world.belief_caption, shrink=0.8)
    faults = np.transpose([report.faults for report in reports])[units]
    _mark(axes, faults, "x", 14, color="k", linewidths=0.9, label=f"truly {world.fault_name}")
    for job, marker in zip(reversed(world.jobs), "so", strict=False):
        done = [[(report.job, report.unit) == (job, i) for report in reports] for i in units]
        _mark(axes, done, marker, 36, facecolors="none", edgecolors=AGENT, label=job)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"{world.name}, episode {frames[0].episode}", size=10)
    return figure


def moving_variables(frames: Sequence[Any]) -> list[Any]:
    """As many as fit in an animation."""
    courses = _courses([frame.marginals for frame in frames])
    names = [*courses]
    return [names[i] for i in _liveliest([*courses.values()], ROWS)]


def draw_variables(axes: Any, scope: Scope, names: Sequence[Any], frame: Any) -> None:
    """One frame's marginals, with the true values on the right."""
    bars = [_bar(scope, name, frame.marginals[name]) for name in names]
    draw_bars(axes, bars, len(bars))
    for row, name in enumerate(names):
        truth = short(label(frame.values[name]))
        axes.text(1.02, row, truth, va="center", size=8, parse_math=False)
    axes.set_xlabel("belief, and on the right the truth")
