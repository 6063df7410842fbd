"""``dfg run``."""

import time
from typing import Annotated, Any

import typer

from dfg import envs
from dfg.cli import terminal
from dfg.experiments import Estimate, Frame, play, scores
from dfg.experiments.episodes import world_settings
from dfg.schemes.methods import METHODS

Option = typer.Option


def run(
    env: Annotated[str, typer.Argument(metavar="ENV", help=f"One of {', '.join(envs.WORLDS)}.")],
    method: Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")] = "aif-mp",
    episodes: Annotated[int | None, Option(help="100, or 1 with --render.")] = None,
    layout_seed: Annotated[int, Option(help="0 gives the paper's layouts.")] = 0,
    size: Annotated[int | None, Option(help="The side of the grid.")] = None,
    rocks: Annotated[int | None, Option(help="How many rocks, in rocksample.")] = None,
    horizon: Annotated[int | None, Option(help="Steps to look ahead.")] = None,
    iterations: Annotated[
        int | None,
        Option(help="Iterate this often. Otherwise: outright if possible, or as in the paper."),
    ] = None,
    damping: Annotated[float | None, Option(help="The weight of a channel's new value.")] = None,
    joint: Annotated[bool, Option("--joint", help="Plan from the joint belief.")] = False,
    first_episode: Annotated[int, Option(help="An episode's number is its seed.")] = 0,
    batch_size: Annotated[int | None, Option(help="Episodes played side by side.")] = None,
    render: Annotated[bool, Option("--render", help="Show the first episode.")] = False,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Play episodes in a world, and report the scores with 95% confidence intervals."""
    terminal.use(backend)
    world = envs.make(env, layout_seed=layout_seed, size=size, rocks=rocks)
    settings = world_settings(world, method, horizon, iterations, damping)
    if episodes is None:
        episodes = 1 if render else 100

    frames: list[Frame] = []
    started = time.perf_counter()
    with terminal.progress(world.name, episodes) as advance:
        played = play(
            world,
            episodes,
            method=method,
            horizon=horizon,
            iterations=iterations,
            damping=damping,
            joint=joint,
            first_episode=first_episode,
            batch_size=batch_size,
            on_frame=frames.append if render else None,
            on_progress=advance,
        )
    seconds = time.perf_counter() - started

    if render:
        from dfg.cli.render import show_episode

        show_episode(world, frames, to_stderr=as_json)
    estimates, extras = (scores(played), world.extra_scores(played.last_state, played.theta))
    if not as_json:
        solved = "outright" if settings.outright else f"{settings.iterations} iterations"
        title = f"{world.name}, {method}, {solved}"
        _print_table(title, f"{episodes:,} episodes in {seconds:.2f} s", estimates, extras)
        return
    document: dict[str, Any] = {"env": world.name, "method": method, "backend": backend}
    document |= {"layout_seed": layout_seed, "size": world.size, "horizon": settings.horizon}
    document |= {"iterations": settings.iterations, "episodes": episodes, "seconds": seconds}
    document |= {name: estimate.mean for name, estimate in estimates.items()} | extras
    document["intervals"] = {name: estimate.interval for name, estimate in estimates.items()}
    terminal.print_json(document)


def _print_table(
    title: str, caption: str, estimates: dict[str, Estimate], extras: dict[str, float]
) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(
        "score", "mean", "95% interval", title=title, caption=caption, min_width=len(title)
    )
    for name, estimate in (estimates | {k: Estimate(v, None) for k, v in extras.items()}).items():
        label = name.removeprefix("mean_").removesuffix("_rate")
        table.add_row(
            label, terminal.number(name, estimate.mean), terminal.interval(name, estimate)
        )
    Console().print(table)
