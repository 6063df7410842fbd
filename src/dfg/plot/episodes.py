"""An episode, with what the agent believed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

from dfg.envs.board import BoardWorld
from dfg.envs.factored import Fleet
from dfg.envs.world import FactoredWorld, World, as_world
from dfg.errors import InvalidInputError
from dfg.experiments import Frame
from dfg.model import AnyModel
from dfg.plot.boards import board_panels, board_title, draw_board
from dfg.plot.canvas import FRAMES_PER_SECOND, new_figure, short
from dfg.plot.captions import captions
from dfg.plot.shading import AGENT, MOST_ROWS, draw_course, label_steps
from dfg.plot.variables import draw_variables, fleet_story, moving_variables, variable_story

MOST_ACTIONS = 20

Scene = tuple[
    Figure, Any, Any, Callable[[int], Any]
]  # two axes, and what draws a step on the first


def episode(world: World | AnyModel, frames: Sequence[Frame]) -> Figure:
    """The frames from `dfg.experiments.record`: on a grid, a panel for each; else against time."""
    if isinstance(world := as_world(world), BoardWorld):
        return board_panels(world, frames)
    if isinstance(world, Fleet):
        return fleet_story(world, frames)
    if isinstance(world, FactoredWorld):
        return variable_story(world, frames)
    return _flat_story(world, frames)


def _flat_story(world: World, frames: Sequence[Frame]) -> Figure:
    names = world.model.names
    heights = [1 + min(len(axis), MOST_ROWS) for axis in (names.states, names.hypotheses)]
    figure = new_figure(8, 2.5 + 0.17 * sum(heights))
    above, below = figure.subplots(2, sharex=True, height_ratios=heights)
    draw_course(above, np.array([frame.state_belief for frame in frames]), names.states)
    image = draw_course(below, np.array([f.theta_belief for f in frames]), names.hypotheses)
    label_steps(below, captions(world, frames))
    above.set_ylabel("state")
    below.set_ylabel("θ")
    figure.colorbar(image, ax=[above, below], label="belief", shrink=0.8)
    title = f"Episode {frames[0].episode}, in which θ is {names.hypotheses[frames[0].theta]}"
    figure.suptitle(title, size=10, parse_math=False)
    return figure


def animation(world: World | AnyModel, frames: Sequence[Frame]) -> FuncAnimation:
    """The steps in turn, on a grid or by variable, beside the action probabilities."""
    if isinstance(world := as_world(world), BoardWorld):
        figure, stage, bars, draw_step = _board_scene(world, frames)
    elif isinstance(world, FactoredWorld):
        figure, stage, bars, draw_step = _variable_scene(world, frames)
    else:
        raise InvalidInputError(
            "Only the bundled worlds and factored models are animated. Draw a still picture."
        )
    nothing = np.zeros(len(world.action_names))
    chances = np.array([nothing if f.action_probs is None else f.action_probs for f in frames])
    actions = np.sort(np.argsort(-chances.sum(axis=0), kind="stable")[:MOST_ACTIONS])
    names = [short(world.action_names[action]) for action in actions]
    lengths = bars.barh(range(len(actions)), 0, color=AGENT)
    bars.set_yticks(range(len(actions)), names, parse_math=False)
    bars.set(xlim=(0, 1), xlabel="P(action)")
    bars.invert_yaxis()

    titles = captions(world, frames)

    def draw(step: int) -> list[Any]:
        stage.clear()
        draw_step(step)
        stage.set_title(titles[step], size=10, parse_math=False)
        for bar, chance in zip(lengths, chances[step, actions], strict=True):
            bar.set_width(chance)
        return []

    return FuncAnimation(figure, draw, len(frames), interval=1000 / FRAMES_PER_SECOND)


def _board_scene(world: BoardWorld, frames: Sequence[Frame]) -> Scene:
    figure, boards = new_figure(7.5, 4), [*map(world.board, frames)]
    stage, bars = figure.subplots(1, 2, width_ratios=[3, 2])
    figure.colorbar(draw_board(stage, world, boards[:1]), label=world.belief_caption, shrink=0.8)
    figure.suptitle(board_title(world, frames[0]), size=10)
    return figure, stage, bars, lambda step: draw_board(stage, world, boards[: step + 1])


def _variable_scene(world: FactoredWorld, frames: Sequence[Frame]) -> Scene:
    names, scope = moving_variables(frames), world.model.scope
    figure = new_figure(9, max(4, 1.4 + 0.22 * len(names)))
    stage, bars = figure.subplots(1, 2, width_ratios=[3, 1])
    figure.suptitle(f"{world.name}, episode {frames[0].episode}", size=10, parse_math=False)
    return figure, stage, bars, lambda step: draw_variables(stage, scope, names, frames[step])
