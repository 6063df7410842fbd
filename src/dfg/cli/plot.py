"""``dfg plot``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import dfg
from dfg import envs
from dfg.cli import options, terminal
from dfg.core.files import unused
from dfg.experiments import record, results
from dfg.experiments.episodes import Player
from dfg.model.dirichlet import OBJECTIVES
from dfg.planning.planner import AUTO
from dfg.schemes.messages.methods import DEFAULT_METHOD

app = typer.Typer(
    no_args_is_help=True, help="Draw an episode, a plan, a policy, scores or the T-maze."
)

Out = Annotated[Path | None, typer.Option(help="The picture to write; by default, a new PNG.")]


def _path(out: Path | None, name: str, moving: bool = False) -> Path:
    return dfg.plot.canvas.picture_path(out or unused(Path(f"{name}.png")), moving)


def _by_messages(method: str | None, world: envs.World) -> str:
    """These pictures are of messages, which "auto" does not pass."""
    return method or (DEFAULT_METHOD if world.method == AUTO else world.method)


def _save(picture: Any, path: Path, as_json: bool) -> None:
    dfg.plot.save(picture, path)
    if as_json:
        terminal.print_json({"out": str(path)})
    else:
        print(f"Saved {path}")


@app.command()
def episode(
    env: options.Env,
    out: Out = None,
    number: Annotated[int, typer.Option("--episode", help="Which episode.")] = 0,
    method: options.Method = None,
    layout_seed: options.LayoutSeed = 0,
    size: options.Size = None,
    rocks: options.Rocks = None,
    things: options.Things = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """An episode with the agent's beliefs. A .gif is an animation."""
    moving = out is not None and out.suffix.lower() == ".gif"
    path = _path(out, "episode", moving)
    world = options.open_world(env, layout_seed, size, rocks, things)
    draw = dfg.plot.animation if moving else dfg.plot.episode
    _save(draw(world, record(world, number, method=method)), path, as_json)


@app.command()
def marginals(
    env: options.Env,
    out: Out = None,
    method: options.Method = None,
    horizon: options.Horizon = None,
    iterations: options.Iterations = None,
    layout_seed: options.LayoutSeed = 0,
    size: options.Size = None,
    rocks: options.Rocks = None,
    things: options.Things = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Where the first plan expects to be at each step."""
    path = _path(out, "marginals")
    world = options.open_world(env, layout_seed, size, rocks, things)
    player = Player(
        world, _by_messages(method, world), {"horizon": horizon, "iterations": iterations}
    )
    facts = player.planner.facts()
    chosen: Any = {name: facts.get(name) for name in ("horizon", "iterations", "damping")}
    plan = dfg.plan(world.model, method=player.method, **chosen)
    _save(dfg.plot.marginals(plan, world), path, as_json)


@app.command()
def convergence(
    env: options.Env,
    out: Out = None,
    method: options.Method = None,
    damping: Annotated[list[str] | None, typer.Option(help="Dampings.", metavar="A,B,…")] = None,
    horizon: options.Horizon = None,
    iterations: Annotated[int, typer.Option(help="How many to follow.")] = 100,
    layout_seed: options.LayoutSeed = 0,
    size: options.Size = None,
    rocks: options.Rocks = None,
    things: options.Things = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """The first plan's free energy and residual against iteration, for several dampings."""
    path = _path(out, "convergence")
    world = options.open_world(env, layout_seed, size, rocks, things)
    chosen: dict[str, Any] = {"method": _by_messages(method, world), "iterations": iterations}
    chosen["horizon"] = world.horizon if horizon is None else horizon
    if damping:
        chosen["dampings"] = terminal.values("--damping", damping, float, default=False)
    figure = dfg.plot.convergence(world.model, **chosen)
    _save(figure, path, as_json)


@app.command()
def policy(
    file: Annotated[Path, typer.Argument(help="A solution that dfg solve saved with --out.")],
    out: Out = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """What a solution does, from its start."""
    path = _path(out, "policy")
    _save(dfg.plot.policy_graph(dfg.io.load_solution(file)), path, as_json)


@app.command()
def scores(
    file: Annotated[Path, typer.Argument(help="A result file from dfg sweep.")],
    out: Out = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """A sweep's scores with their intervals."""
    path = _path(out, "scores")
    _save(dfg.plot.scores(results.read(file)), path, as_json)


@app.command()
def controls(out: Out = None, as_json: terminal.JsonOption = False) -> None:
    """The T-maze's beliefs over controls."""
    path, policy = _path(out, "controls"), dfg.infer_policy(**envs.tmaze.tables())
    _save(dfg.plot.controls(policy, envs.tmaze.POSITIONS), path, as_json)


@app.command()
def learning(
    out: Out = None,
    runs: Annotated[int, typer.Option(min=1, help="Agents for each objective.")] = 30,
    trials: Annotated[int, typer.Option(help="For each agent.")] = 30,
    as_json: terminal.JsonOption = False,
) -> None:
    """The T-maze's win rate as agents learn, under both objectives."""
    path = _path(out, "learning")
    with terminal.progress("tmaze", len(OBJECTIVES) * runs * trials) as advance:
        play = partial(envs.tmaze.play, trials, learn=True, on_progress=advance)
        wins = {name: [play(objective=name, seed=i) for i in range(runs)] for name in OBJECTIVES}
    _save(dfg.plot.learning_curve(wins), path, as_json)
