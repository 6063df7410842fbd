"""``dfg run``."""

import time
from typing import Annotated, Any

import numpy as np
import typer

import dfg
from dfg import envs
from dfg.cli import options, terminal
from dfg.errors import InvalidInputError
from dfg.experiments import Episodes, Estimate, Frame, scores
from dfg.experiments.episodes import Player

Option = typer.Option

NAMES = ", ".join([*envs.WORLDS, "tmaze"])
FOR_TMAZE = {"objective", "learn"}
FOR_ALL = {"env", "episodes", "first_episode", "backend", "as_json"}


def run(
    context: typer.Context,
    env: Annotated[str, typer.Argument(metavar="ENV", help=f"One of {NAMES}; or {options.FILES}.")],
    method: options.Method = None,
    episodes: Annotated[int | None, Option(help="100; 30 in tmaze; 1 with --render.")] = None,
    layout_seed: options.LayoutSeed = 0,
    size: options.Size = None,
    rocks: options.Rocks = None,
    things: options.Things = None,
    horizon: options.Horizon = None,
    iterations: options.Iterations = None,
    damping: Annotated[float | None, Option(help="The weight of a channel's new value.")] = None,
    joint: Annotated[
        bool | None, Option("--joint/--marginal", help="The belief to plan from; joint in doorkey.")
    ] = None,
    seconds: options.Seconds = None,
    solution: options.Saved = None,
    max_steps: Annotated[int | None, Option(help="For a file; as saved, or else 100.")] = None,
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
    _refuse_unused(context, env)
    if env == "tmaze":
        _run_tmaze(30 if episodes is None else episodes, objective, learn, first_episode, as_json)
        return
    world = options.open_world(env, layout_seed, size, rocks, things, max_steps)
    choices: dict[str, Any] = {"seconds": seconds, "horizon": horizon, "joint": joint}
    choices["solution"] = solution and dfg.io.load_solution(solution)
    player = Player(world, method, choices | {"iterations": iterations, "damping": damping})
    if episodes is None:
        episodes = 1 if render else 100

    frames: list[Frame] = []
    started = time.perf_counter()
    with terminal.progress("Planning", 1) as advance:
        player.start(advance)
    with terminal.progress(world.name, episodes) as advance:
        on_frame = frames.append if render else None
        played = player.play(episodes, first_episode, batch_size, on_frame, advance)
    elapsed = time.perf_counter() - started

    if render:
        from dfg.cli.render import show_episode

        show_episode(world, frames, to_stderr=as_json)
    extras = world.extra_scores(played.last_state, played.theta)
    facts: dict[str, Any] = {"env": world.name, "method": player.method, "backend": backend}
    if env in envs.WORLDS:
        facts |= {"layout_seed": layout_seed} | envs.counts(world)
    facts |= {
        "planner": player.method,
        "horizon": None,
        "iterations": None,
    } | player.planner.facts()
    title = ", ".join(filter(None, [world.name, facts["planner"], facts.pop("summary", "")]))
    _report(title, facts, played, extras, elapsed, as_json)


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
    caption = f"{n:,} {'episode' if n == 1 else 'episodes'} in {seconds:.2f} s"
    terminal.print_table(title, ["score", "mean", "95% interval"], rows, caption)
