"""Reading a graph in whichever format its name says."""

from dfg.errors import FileFormatError
from dfg.graph import Graph
from dfg.io.bif import read_bif
from dfg.io.opening import PathLike, format_suffix
from dfg.io.uai import read_evidence, read_uai


def read_graph(path: PathLike, evidence: PathLike | None = None) -> Graph:
    """A .uai or .bif file, with any evidence file in the UAI format."""
    suffix = format_suffix(path)
    if suffix not in (".uai", ".bif"):
        raise FileFormatError(
            f"{path} must end in .uai or .bif, before any .gz, to say its format."
        )
    graph = read_uai(path) if suffix == ".uai" else read_bif(path)
    if evidence is not None:
        read_evidence(evidence, graph)
    return graph
