"""An episode in the terminal: the true world beside what the agent believes."""

import math
import time
from collections.abc import Iterable, Sequence

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dfg.core import Array
from dfg.envs import GridWorld, World
from dfg.experiments import Frame

PAUSE = 0.4  # seconds between steps, on a terminal


def _grid(size: int, cells: Iterable[Text]) -> Text:
    listed = list(cells)
    rows = (Text(" ").join(listed[i : i + size]) for i in range(0, size**2, size))
    return Text("\n").join(rows)


def _chance(p: float, colour: str) -> Text:
    if math.isnan(p):
        return Text("   .", "dim")
    return Text(f"{p:4.0%}", f"bold {colour}" if p >= 0.5 else colour if p >= 0.05 else "dim")


def _picture(world: GridWorld, frame: Frame) -> Table:
    truth = [Text(f" {symbol} ") for symbol in world.symbols(frame.state, frame.theta)]
    here = world.cell(frame.state)
    truth[here] = Text(f"[{truth[here].plain.strip().replace('.', '@')}]", "bold reverse")
    whereabouts = world.whereabouts(frame.state_belief)
    table = Table(
        "world",
        "P(agent)",
        world.belief_caption,
        title=f"step {frame.step}: {frame.news(world)}",
        title_justify="left",
        caption=f"P(true hypothesis) = {frame.theta_belief[frame.theta]:.0%}",
        caption_justify="left",
    )
    table.add_row(
        _grid(world.size, truth),
        _grid(world.size, (_chance(p, "cyan") for p in whereabouts)),
        _grid(world.size, (_chance(p, "yellow") for p in world.cell_beliefs(frame.theta_belief))),
    )
    return table


def _likeliest(names: Sequence[str], belief: Array) -> str:
    best = [i for i in np.argsort(-belief, kind="stable")[:3] if belief[i] >= 0.005]
    return ", ".join(f"{names[i]} {belief[i]:.0%}" for i in best)


def _story(world: World, frames: list[Frame]) -> Table:
    """An episode in a world with no grid, as a row for each step."""
    states, hypotheses = world.model.names.states, world.model.names.hypotheses
    title = Text(f"Episode {frames[0].episode}, under the hypothesis {hypotheses[frames[0].theta]}")
    table = Table("step", "state", "P(state)", "P(hypothesis)", "action", title=title)
    for frame in frames:
        beliefs = _likeliest(states, frame.state_belief), _likeliest(hypotheses, frame.theta_belief)
        cells = str(frame.step), states[frame.state], *beliefs, frame.news(world)
        table.add_row(*map(Text, cells))
    return table


def show_episode(world: World, frames: list[Frame], to_stderr: bool) -> None:
    console = Console(stderr=to_stderr)
    if not isinstance(world, GridWorld):
        console.print(_story(world, frames))
        return
    console.print(f"Episode {frames[0].episode}. [ ] agent, {world.legend}\n", markup=False)
    for frame in frames:
        console.print(_picture(world, frame), "")
        if console.is_terminal:
            time.sleep(PAUSE)
