"""``dfg solve``."""

from pathlib import Path
from typing import Annotated

import typer

import dfg
from dfg.cli import options, terminal
from dfg.planning.lookahead.api import TOLERANCE

Option = typer.Option


def solve(
    file: Annotated[Path, typer.Argument(help="A .pomdp file, or a saved model.")],
    seconds: options.Seconds = None,
    horizon: Annotated[int | None, Option(help="The number of actions, if it is finite.")] = None,
    tolerance: Annotated[float, Option(help="A relative gap that ends the search.")] = TOLERANCE,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Bound the best expected reward from the start, and give the first action."""
    terminal.use(backend)
    with terminal.progress("Solving", 1) as advance:
        problem = options.read_problem(file)
        solution = dfg.solve(
            problem, horizon=horizon, seconds=seconds, tolerance=tolerance, on_progress=advance
        )
    actions = problem.actions if isinstance(problem, dfg.Pomdp) else problem.names.actions
    if as_json:
        keys = "value", "upper_bound", "converged", "horizon", "discount", "seconds"
        action = solution.action_name if actions.given else solution.action
        facts = {key: getattr(solution, key) for key in keys}
        terminal.print_json(facts | {"action": action, "action_index": solution.action})
        return
    row = [f"{solution.value:.6g}", f"{solution.upper_bound:.6g}", solution.action_name]
    ending = "the bounds met in" if solution.converged else "stopped after"
    header = ["value, at least", "at most", "first action"]
    terminal.print_table(file.name, header, [row], f"{ending} {solution.seconds:.2f} s")
