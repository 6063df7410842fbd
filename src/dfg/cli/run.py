"""``dfg run``."""

import time
from typing import Annotated, Any

import typer

from dfg import envs
from dfg.cli import options, terminal
from dfg.experiments import Estimate, Frame, play, scores
from dfg.experiments.episodes import world_settings

Option = typer.Option


def run(
    env: options.Env,
    method: options.Method = "aif-mp",
    episodes: Annotated[int | None, Option(help="100, or 1 with --render.")] = None,
    layout_seed: options.LayoutSeed = 0,
    size: options.Size = None,
    rocks: options.Rocks = None,
    horizon: options.Horizon = None,
    iterations: options.Iterations = None,
    damping: Annotated[float | None, Option(help="The weight of a channel's new value.")] = None,
    joint: Annotated[
        bool | None, Option("--joint/--marginal", help="The belief to plan from; joint in doorkey.")
    ] = None,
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
    estimates, extras = scores(played), world.extra_scores(played.last_state, played.theta)
    if not as_json:
        solved = "outright" if settings.outright else f"{settings.iterations} iterations"
        title = f"{world.name}, {method}, {solved}"
        shown = estimates | {name: Estimate(value, None) for name, value in extras.items()}
        rows = [
            [
                terminal.label(name),
                terminal.number(name, score.mean),
                terminal.interval(name, score),
            ]
            for name, score in shown.items()
        ]
        caption = f"{episodes:,} episode{'s' * (episodes > 1)} in {seconds:.2f} s"
        terminal.print_table(title, ["score", "mean", "95% interval"], rows, caption)
        return
    document: dict[str, Any] = {"env": world.name, "method": method, "backend": backend}
    document |= {"layout_seed": layout_seed, "size": world.size, "horizon": settings.horizon}
    document |= {"iterations": settings.iterations, "episodes": episodes, "seconds": seconds}
    terminal.print_json(document | terminal.score_fields(estimates, extras))
