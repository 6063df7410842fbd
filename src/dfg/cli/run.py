"""``dfg run``."""

import time
from typing import Annotated, Any

import numpy as np
import typer

from dfg import envs
from dfg.cli import options, terminal
from dfg.errors import InvalidInputError
from dfg.experiments import Episodes, Estimate, Frame, play, scores
from dfg.experiments.episodes import world_settings

Option = typer.Option

NAMES = (*envs.WORLDS, "tmaze")
FOR_TMAZE = {"objective", "learn"}
FOR_ALL = {"env", "episodes", "first_episode", "backend", "as_json"}


def run(
    context: typer.Context,
    env: Annotated[str, typer.Argument(metavar="ENV", help=f"One of {', '.join(NAMES)}.")],
    method: options.Method = "aif-mp",
    episodes: Annotated[int | None, Option(help="100; 30 in tmaze; 1 with --render.")] = None,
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
    objective: options.Objective = "generalised",
    learn: Annotated[bool, Option("--learn", help="In tmaze, learn A over the episodes.")] = False,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Play episodes in a world, and report the scores with 95% confidence intervals."""
    terminal.use(backend)
    if env not in NAMES:
        raise InvalidInputError(f"Unknown world {env!r}. Choose from {', '.join(NAMES)}.")
    _refuse_unused(context, env)
    if env == "tmaze":
        _run_tmaze(30 if episodes is None else episodes, objective, learn, first_episode, as_json)
        return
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
    solved = "outright" if settings.outright else f"{settings.iterations} iterations"
    facts = {"env": world.name, "method": method, "backend": backend, "layout_seed": layout_seed}
    facts |= {"size": world.size, "horizon": settings.horizon, "iterations": settings.iterations}
    extras = world.extra_scores(played.last_state, played.theta)
    _report(f"{world.name}, {method}, {solved}", facts, played, extras, seconds, as_json)


def _refuse_unused(context: typer.Context, env: str) -> None:
    for option in context.command.params:
        given = context.params[str(option.name)] != option.default
        if given and option.name not in FOR_ALL and (option.name in FOR_TMAZE) != (env == "tmaze"):
            scope = "not for" if env == "tmaze" else "only for"
            raise InvalidInputError(f"{option.opts[0]} is {scope} tmaze.")


def _run_tmaze(trials: int, objective: str, learn: bool, seed: int, as_json: bool) -> None:
    started = time.perf_counter()
    with terminal.progress("tmaze", trials) as advance:
        wins = envs.tmaze.play(
            trials, objective=objective, learn=learn, seed=seed, on_progress=advance
        )
    played = Episodes(np.arange(trials), None, None, wins, wins, np.full(trials, 2))
    facts = {"env": "tmaze", "objective": objective, "learn": learn, "wins": wins.tolist()}
    title = f"tmaze, {objective}, {'learning' if learn else 'knowing'} A"
    _report(title, facts, played, {}, time.perf_counter() - started, as_json)


def _report(
    title: str,
    facts: dict[str, Any],
    played: Episodes,
    extras: dict[str, float],
    seconds: float,
    as_json: bool,
) -> None:
    estimates, n = scores(played), len(played.number)
    if as_json:
        facts = facts | {"episodes": n, "seconds": seconds}
        terminal.print_json(facts | terminal.score_fields(estimates, extras))
        return
    shown = estimates | {name: Estimate(value, None) for name, value in extras.items()}
    rows = [
        [terminal.label(name), terminal.number(name, score.mean), terminal.interval(name, score)]
        for name, score in shown.items()
    ]
    caption = f"{n:,} episode{'s' * (n > 1)} in {seconds:.2f} s"
    terminal.print_table(title, ["score", "mean", "95% interval"], rows, caption)
