"""An episode in the terminal: the true world beside what the agent believes."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dfg.core import Array
from dfg.envs.board import BoardWorld
from dfg.envs.factored import Fleet
from dfg.envs.world import FactoredWorld, World
from dfg.experiments import Frame
from dfg.model.names import label

PAUSE, LONGEST_SHOW = 0.4, 20  # seconds on a terminal: between steps, and for them all
BORDER = 3  # the letters that a table adds to a column
MOST_LINES = 8  # for one step
VISIBLE = 0.005  # a smaller probability prints as 0%


def _grid(size: int, cells: Iterable[Text]) -> Text:
    listed = list(cells)
    rows = (Text(" ").join(listed[i : i + size]) for i in range(0, size**2, size))
    return Text("\n").join(rows)


def _style(p: float, colour: str) -> str:
    return f"bold {colour}" if p >= 0.5 else colour if p >= 0.05 else "dim"


def _chance(p: float, colour: str) -> Text:
    return Text("   ." if math.isnan(p) else f"{p:4.0%}", _style(p, colour))


def _picture(world: BoardWorld, frame: Frame, width: int) -> Table:
    board = world.board(frame)
    truth = [Text(f" {symbol} ") for symbol in board.symbols]
    if (here := board.agent) is not None:
        truth[here] = Text(f"[{board.symbols[here].replace('.', '@')}]", "bold reverse")
    grids = {"world": _grid(world.size, truth)}
    if board.whereabouts is not None:
        grids["P(agent)"] = _grid(world.size, (_chance(p, "cyan") for p in board.whereabouts))
    grids[world.belief_caption] = _grid(world.size, (_chance(p, "yellow") for p in board.chances))

    table = Table(title=f"step {frame.headline(world)}", title_justify="left")
    if not isinstance(world, FactoredWorld):
        table.caption = f"P(true hypothesis) = {frame.theta_belief[frame.theta]:.0%}"
        table.caption_justify = "left"
    widths = [max(len(name), len(grid.split()[0])) + BORDER for name, grid in grids.items()]
    # A grid whose lines wrap cannot be read, so those that do not fit side by side are stacked.
    if sum(widths) < width:
        for name in grids:
            table.add_column(name)
        table.add_row(*grids.values())
    else:
        table.show_header, table.show_lines, table.width = False, True, max(widths) + 1
        for name, grid in grids.items():
            table.add_row(Text.assemble((name, "bold"), "\n", grid))
    return table


def _likeliest(names: Sequence[str], belief: Array) -> str:
    best = [i for i in np.argsort(-belief, kind="stable")[:3] if belief[i] >= VISIBLE]
    return ", ".join(f"{names[i]} {belief[i]:.0%}" for i in best)


def _flat_story(world: World, frames: list[Frame]) -> Table:
    """A row for each step."""
    states, hypotheses = world.model.names.states, world.model.names.hypotheses
    title = Text(f"Episode {frames[0].episode}, under the hypothesis {hypotheses[frames[0].theta]}")
    table = Table("step", "state", "P(state)", "P(hypothesis)", "action", title=title)
    for frame in frames:
        beliefs = _likeliest(states, frame.state_belief), _likeliest(hypotheses, frame.theta_belief)
        cells = str(frame.step), states[frame.state], *beliefs, frame.news(world)
        table.add_row(*map(Text, cells))
    return table


def _fleet_story(world: Fleet, frames: list[Frame]) -> Table:
    """A row for each step, with a letter and a number for each unit."""
    table = Table("step", title=f"Episode {frames[0].episode}")
    table.add_column(f"X: {world.fault_name}", overflow="fold")
    table.add_column(f"{world.belief_caption}, in %")
    table.add_column("action")
    for frame in frames:
        report = world.report(frame)
        truth = "".join("X" if fault else "." for fault in report.faults)
        shares = (Text(f"{min(100 * p, 99):2.0f}", _style(p, "yellow")) for p in report.chances)
        table.add_row(str(frame.step), truth, Text(" ").join(shares), frame.news(world))
    return table


def _variable_story(world: FactoredWorld, frames: list[Any]) -> Table:
    """For each step, the variables whose values or marginals have changed most."""
    scope, title = world.model.scope, f"Episode {frames[0].episode}: what changes at each step"
    table = Table("step", "readings", "truth", "belief", "action", title=title)
    for before, frame in zip([None, *frames], frames, strict=False):
        changed, lines = _changed(before, frame), []
        for name in changed[:MOST_LINES]:
            belief = _likeliest(scope.values[scope.variables.of(name)], frame.marginals[name])
            lines.append((_equation(name, frame.values[name]), belief))
        if len(changed) > MOST_LINES:
            lines.append((f"and {len(changed) - MOST_LINES} more", ""))
        shown = [_equation(name, y) for name, y in frame.readings.items() if y is not None]
        readings = ", ".join(shown[:MOST_LINES] + (["…"] if len(shown) > MOST_LINES else []))
        first, *later = lines or [("", "")]
        table.add_row(*map(Text, (str(frame.step), readings, *first, frame.news(world))))
        for line in later:
            table.add_row("", "", *map(Text, line))
    return table


def _equation(name: Any, value: Any) -> str:
    return f"{label(name)} = {label(value)}"


def _changed(before: Any, frame: Any) -> list[Any]:
    if before is None:
        return [*frame.values]
    changes = {
        name: np.abs(marginal - before.marginals[name]).max()
        + (frame.values[name] != before.values[name])
        for name, marginal in frame.marginals.items()
    }
    return sorted((name for name in changes if changes[name] >= VISIBLE), key=lambda n: -changes[n])


def show_episode(world: World, frames: list[Frame], to_stderr: bool) -> None:
    console = Console(stderr=to_stderr)
    if isinstance(world, BoardWorld):
        console.print(f"Episode {frames[0].episode}. [ ] agent, {world.legend}\n", markup=False)
        for frame in frames:
            console.print(_picture(world, frame, console.width), "", crop=False)
            if console.is_terminal:
                time.sleep(min(PAUSE, LONGEST_SHOW / len(frames)))
    elif isinstance(world, Fleet):
        console.print(_fleet_story(world, frames))
    elif isinstance(world, FactoredWorld):
        console.print(_variable_story(world, frames))
    else:
        console.print(_flat_story(world, frames))
