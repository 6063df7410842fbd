"""An episode on a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dfg.envs.board import Board, BoardWorld
from dfg.experiments import Frame
from dfg.plot.captions import captions
from dfg.plot.shading import AGENT, draw_cells, evenly, panels, write_on


def draw_board(axes: Any, world: BoardWorld, boards: Sequence[Board]) -> Any:
    """The last of the boards, with the path that led to it."""
    board, size = boards[-1], world.size
    image = draw_cells(axes, size, board.chances, "Oranges", world.is_faint)
    rows, columns = np.divmod(np.arange(size**2), size)
    cell_width = axes.get_position().width * axes.figure.get_figwidth() * 72 / size
    area = (0.62 * cell_width) ** 2
    if board.whereabouts is not None:
        axes.scatter(columns, rows, area * board.whereabouts, AGENT, alpha=0.45, linewidths=0)
    path = [earlier.agent for earlier in boards if earlier.agent is not None]
    axes.plot(columns[path], rows[path], color=AGENT, linewidth=1.2)
    if (here := board.agent) is not None:
        axes.scatter(columns[here], rows[here], area, "none", edgecolors=AGENT, linewidths=1.5)
    for cell, symbol in enumerate(board.symbols):
        if symbol != ".":
            shade = image.norm(board.chances[cell])
            write_on(axes, columns[cell], rows[cell], symbol, shade, 0.42 * cell_width)
    return image


def board_title(world: BoardWorld, first: Frame) -> str:
    disc = "" if world.board(first).whereabouts is None else " Disc: where it thinks it is."
    return f"{world.name}, episode {first.episode}. Ring: the agent.{disc}\n{world.legend}"


def board_panels(world: BoardWorld, frames: Sequence[Frame]) -> Figure:
    shown, boards = evenly(len(frames)), [*map(world.board, frames)]
    (figure, all_axes), titles = panels(len(shown)), captions(world, frames)
    for axes, step in zip(all_axes, shown, strict=True):
        image = draw_board(axes, world, boards[: step + 1])
        axes.set_title(titles[step], size=9, parse_math=False)
    figure.colorbar(image, ax=all_axes, label=world.belief_caption, shrink=0.8)
    figure.suptitle(board_title(world, frames[0]), size=10)
    return figure
