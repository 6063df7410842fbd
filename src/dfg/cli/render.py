"""An episode in the terminal: the true world beside what the agent believes."""

import math
import time
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dfg.envs import World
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


def _picture(world: World, frame: Frame) -> Table:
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
        caption=f"P(true θ) = {frame.theta_belief[frame.theta]:.0%}",
        caption_justify="left",
    )
    table.add_row(
        _grid(world.size, truth),
        _grid(world.size, (_chance(p, "cyan") for p in whereabouts)),
        _grid(world.size, (_chance(p, "yellow") for p in world.cell_beliefs(frame.theta_belief))),
    )
    return table


def show_episode(world: World, frames: list[Frame], to_stderr: bool) -> None:
    console = Console(stderr=to_stderr)
    console.print(f"Episode {frames[0].episode}. [ ] agent, {world.legend}\n", markup=False)
    for frame in frames:
        console.print(_picture(world, frame), "")
        if console.is_terminal:
            time.sleep(PAUSE)
