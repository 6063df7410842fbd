"""``dfg infer``."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import dfg
from dfg.cli import terminal
from dfg.errors import InvalidInputError

Option = typer.Option


def _observe(graph: "dfg.Graph", text: str) -> None:
    name, equals, state = (part.strip() for part in text.partition("="))
    if not equals:
        raise InvalidInputError(f"--observe takes NAME=STATE; got {text!r}.")
    graph.observe(graph[name], state)


def infer(
    file: Annotated[Path, typer.Argument(help="A .uai or .bif model.")],
    evidence: Annotated[Path | None, Option(help="An evidence file in the UAI format.")] = None,
    observe: Annotated[
        list[str] | None, Option(metavar="NAME=STATE", help="May be repeated.")
    ] = None,
    method: Annotated[str, Option(help="auto, exact or loopy.")] = "auto",
    iterations: Annotated[int | None, Option(help="The most, if loopy.")] = None,
    damping: Annotated[float | None, Option(help="The weight of a new message, if loopy.")] = None,
    max_memory: Annotated[float, Option(help="GiB that exact inference may use.")] = 4.0,
    most_probable: Annotated[bool, Option("--map", help="Also find the best assignment.")] = False,
    plot: Annotated[Path | None, Option(help="Save a picture of the marginals.")] = None,
    backend: terminal.BackendOption = "numba",
    as_json: terminal.JsonOption = False,
) -> None:
    """Find the marginals and the probability of the evidence in a model file."""
    terminal.use(backend)
    plot = plot and dfg.plot.canvas.picture_path(plot)
    options: dict[str, Any] = {"method": method, "iterations": iterations, "damping": damping}
    options["max_memory"] = max_memory * 2**30
    with terminal.progress("Inferring", None):
        graph = dfg.io.read_graph(file, evidence)
        for text in observe or ():
            _observe(graph, text)
        result = graph.infer(**options)
        best = graph.most_probable(**options) if most_probable else None
    marginals = {name: result[name] for name in graph.names}
    labels = {name: m.states or tuple(map(str, range(m.sizes))) for name, m in marginals.items()}

    if as_json:
        document = {"marginals": {name: m.probs.tolist() for name, m in marginals.items()}}
        report: dict[str, Any] = {"log10_z": result.log_z / math.log(10), "exact": result.exact}
        report |= {
            "method": result.method,
            "converged": result.converged,
            "iterations": result.iterations,
        }
        if best:
            report["map"] = {name: int(best[name]) for name in marginals}
            report["map_states"] = {name: labels[name][best[name]] for name in marginals}
            report |= {"log10_map": best.log_weight / math.log(10), "map_exact": best.exact}
        terminal.print_json(document | report)
    else:
        rows = [
            [name, "  ".join(f"{s}: {p:.4f}" for s, p in zip(labels[name], m.probs, strict=True))]
            + ([labels[name][best[name]]] if best else [])
            for name, m in marginals.items()
        ]
        header = ["variable", "marginal"] + ["best"] * bool(best)
        terminal.print_table(
            file.name,
            header,
            rows,
            f"log10 Z = {result.log_z / math.log(10):.6f}; {result.ending()}",
        )
    if plot:
        dfg.plot.save(dfg.plot.posteriors(result, graph.names), plot)
        print(f"Saved {plot}", file=sys.stderr)
