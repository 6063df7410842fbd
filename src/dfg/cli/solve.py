"""``dfg solve``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import dfg
from dfg.cli import options, terminal
from dfg.core.files import writable
from dfg.errors import InvalidInputError
from dfg.planning.lookahead.solver import TOLERANCE

Option = typer.Option


def solve(
    file: Annotated[Path, typer.Argument(help=f"The problem: {options.FILES}.")],
    seconds: options.Seconds = None,
    horizon: Annotated[int | None, Option(help="The number of actions, if it is finite.")] = None,
    tolerance: Annotated[float, Option(help="A relative gap that ends the search.")] = TOLERANCE,
    solution: options.Saved = None,
    out: Annotated[Path | None, Option(help="Where to save the solution.")] = None,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Find a policy, and give its expected reward from the start and its first action."""
    terminal.use(backend)
    if (
        out is not None
        and writable("--out", out).exists()
        and out.expanduser().samefile(file.expanduser())
    ):
        raise InvalidInputError(f"--out would replace the problem {file}. Give another name.")
    with terminal.progress("Solving", 1) as advance:
        problem = options.read_problem(file)
        earlier = None if solution is None else dfg.io.load_solution(solution)
        budget: dict[str, Any] = {
            "seconds": seconds,
            "tolerance": tolerance,
            "on_progress": advance,
        }
        found = dfg.solve(problem, horizon=horizon, solution=earlier, **budget)
    if out is not None:
        dfg.io.save_solution(found, out)
    if as_json:
        keys = "value", "interval", "upper_bound", "converged", "horizon", "discount", "seconds"
        # A factored model's `names` would list its joint values.
        is_named = isinstance(problem, dfg.FactoredModel) or problem.names.actions.given
        action = found.action_name if is_named else found.action
        facts = {"planner": found.method} | {key: getattr(found, key) for key in keys}
        terminal.print_json(facts | {"action": action, "action_index": found.action})
        return
    row = [f"{found.value:.6g}", f"{found.upper_bound:.6g}", found.action_name]
    ending = "the bounds met in" if found.converged else "stopped after"
    header = ["value, at least", "at most", "first action"]
    if found.interval:
        header[:1] = "value, estimated", "95% interval"
        row.insert(1, "{:.4g} to {:.4g}".format(*found.interval))
    terminal.print_table(
        f"{file.name}, {found.method}", header, [row], f"{ending} {found.seconds:.2f} s"
    )
