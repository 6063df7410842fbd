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
    states = {name: labels[name][best[name]] for name in marginals} if best else {}
    log10_z = result.log_z / math.log(10)

    if as_json:
        report: dict[str, Any] = {"marginals": {n: m.probs.tolist() for n, m in marginals.items()}}
        report |= {"log10_z": log10_z, "exact": result.exact, "method": result.method}
        report |= {"converged": result.converged, "iterations": result.iterations}
        if best:
            report |= {"map": {name: int(best[name]) for name in marginals}, "map_states": states}
            report |= {"log10_map": best.log_weight / math.log(10), "map_exact": best.exact}
        terminal.print_json(report)
    else:
        header = ["variable", "marginal", "best"] if best else ["variable", "marginal"]
        rows = []
        for name, marginal in marginals.items():
            shares = zip(labels[name], marginal.probs, strict=True)
            text = "  ".join(f"{state}: {share:.4f}" for state, share in shares)
            rows.append([name, text, states[name]] if best else [name, text])
        terminal.print_table(file.name, header, rows, f"log10 Z = {log10_z:.6f}; {result.ending()}")
    if plot:
        dfg.plot.save(dfg.plot.posteriors(result, graph.names), plot)
        print(f"Saved {plot}", file=sys.stderr)
