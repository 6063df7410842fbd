"""An episode, with what the agent believed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dfg.core import Array
from dfg.envs import GridWorld, World
from dfg.errors import InvalidInputError
from dfg.experiments import Frame
from dfg.model import Model
from dfg.plot.canvas import FRAMES_PER_SECOND, new_figure

MOST_PANELS = 24
MOST_ROWS = 60
AGENT = "#0b5fa5"


def draw_cells(axes: Any, world: GridWorld, chances: Array, colours: str) -> Any:
    """Shade a world's grid by a probability for each cell."""
    size = world.size
    image = axes.imshow(np.reshape(chances, (size, size)), cmap=colours, vmin=0, vmax=1)
    lines = np.arange(size + 1) - 0.5
    axes.set(xticks=lines, yticks=lines)
    axes.tick_params(length=0, labelbottom=False, labelleft=False)
    axes.grid(color="0.8", linewidth=0.6)
    return image


def draw_course(axes: Any, chances: Array, names: Sequence[str]) -> Any:
    """Shade a row for each of the likeliest values, with a column for each step."""
    rows = np.sort(np.argsort(-chances.max(axis=0), kind="stable")[:MOST_ROWS])
    image = axes.imshow(chances[:, rows].T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_yticks(range(len(rows)), [names[row] for row in rows], size=8, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return image


def write_on(axes: Any, x: int, y: int, text: str, shade: float, size: float | None = None) -> None:
    """Text in the middle of a shaded cell, white if that is dark."""
    axes.text(x, y, text, ha="center", va="center", color="w" if shade > 0.6 else "k", size=size)


def panels(count: int) -> tuple[Figure, list[Any]]:
    """A figure with small square panels, in rows of at most six."""
    n_rows = math.ceil(count / 6)
    n_columns = math.ceil(count / n_rows)
    figure = new_figure(max(6.5, 1.9 * n_columns + 0.9), 2.05 * n_rows + 0.7)
    return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(count)]


def evenly(count: int) -> Array:
    """As many of the indices as fit in a figure, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, MOST_PANELS).round().astype(int))


def _draw_step(axes: Any, world: GridWorld, frames: Sequence[Frame]) -> Any:
    """The last of the frames, with the path that led to it."""
    frame, size = frames[-1], world.size
    chances = world.cell_beliefs(frame.theta_belief)
    image = draw_cells(axes, world, chances, "Oranges")
    rows, columns = np.divmod(np.arange(size**2), size)
    cell_width = axes.get_position().width * axes.figure.get_figwidth() * 72 / size
    area = (0.62 * cell_width) ** 2
    discs = area * world.whereabouts(frame.state_belief)
    axes.scatter(columns, rows, discs, AGENT, alpha=0.45, linewidths=0)
    path = world.cell(np.array([earlier.state for earlier in frames]))
    axes.plot(columns[path], rows[path], color=AGENT, linewidth=1.2)
    axes.scatter(columns[path[-1]], rows[path[-1]], area, "none", edgecolors=AGENT, linewidths=1.5)
    for cell, symbol in enumerate(world.symbols(frame.state, frame.theta)):
        if symbol != ".":
            write_on(axes, columns[cell], rows[cell], symbol, chances[cell], 0.42 * cell_width)
    axes.set_title(f"{frame.step}: {frame.news(world)}", size=10)
    return image


def _title(world: GridWorld, frames: Sequence[Frame]) -> str:
    return (
        f"{world.name}, episode {frames[0].episode}. Ring: the agent. Disc: where it thinks it is."
        f"\n{world.legend}"
    )


def _story(world: World, frames: Sequence[Frame]) -> Figure:
    """Both beliefs against time, for a world with no grid."""
    names = world.model.names
    heights = [1 + min(len(axis), MOST_ROWS) for axis in (names.states, names.hypotheses)]
    figure = new_figure(8, 2.5 + 0.17 * sum(heights))
    above, below = figure.subplots(2, sharex=True, height_ratios=heights)
    draw_course(above, np.array([frame.state_belief for frame in frames]), names.states)
    image = draw_course(below, np.array([f.theta_belief for f in frames]), names.hypotheses)
    steps = evenly(len(frames))
    news = [f"{step}: {frames[step].news(world)}" for step in steps]
    below.set_xticks(steps, news, rotation=30, ha="right", size=8, parse_math=False)
    above.set_ylabel("state")
    below.set_ylabel("θ")
    figure.colorbar(image, ax=[above, below], label="belief", shrink=0.8)
    title = f"Episode {frames[0].episode}, in which θ is {names.hypotheses[frames[0].theta]}"
    figure.suptitle(title, size=10, parse_math=False)
    return figure


def episode(world: World | Model, frames: Sequence[Frame]) -> Figure:
    """The frames from `dfg.experiments.record`: on a grid, a panel for each."""
    if not isinstance(world, GridWorld):
        return _story(world if isinstance(world, World) else World(world), frames)
    shown = evenly(len(frames))
    figure, all_axes = panels(len(shown))
    for axes, step in zip(all_axes, shown, strict=True):
        image = _draw_step(axes, world, frames[: step + 1])
    figure.colorbar(image, ax=all_axes, label=world.belief_caption, shrink=0.8)
    figure.suptitle(_title(world, frames), size=10)
    return figure


def animation(world: World, frames: Sequence[Frame]) -> FuncAnimation:
    """The same steps in turn, beside the action probabilities."""
    if not isinstance(world, GridWorld):
        raise InvalidInputError("Only the bundled grids are animated. Draw a still picture.")
    figure = new_figure(7.5, 4)
    board, bars = figure.subplots(1, 2, width_ratios=[3, 2])
    figure.colorbar(_draw_step(board, world, frames[:1]), label=world.belief_caption, shrink=0.8)
    figure.suptitle(_title(world, frames), size=10)

    def draw(step: int) -> list[Any]:
        board.clear()
        bars.clear()
        _draw_step(board, world, frames[: step + 1])
        chances = frames[step].action_probs
        bars.barh(world.action_names, 0 if chances is None else chances, color=AGENT)
        bars.set(xlim=(0, 1), xlabel="P(action)")
        bars.invert_yaxis()
        return []

    return FuncAnimation(figure, draw, len(frames), interval=1000 / FRAMES_PER_SECOND)
