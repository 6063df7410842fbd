"""Reading a graph in whichever format its name says."""

from pathlib import Path

from dfg.errors import FileFormatError
from dfg.graph import Graph
from dfg.io.bif import read_bif
from dfg.io.text import PathLike
from dfg.io.uai import read_evidence, read_uai


def read_graph(path: PathLike, evidence: PathLike | None = None) -> Graph:
    """A .uai or .bif file, with any evidence file in the UAI format."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".uai", ".bif"):
        raise FileFormatError(f"{path} must end in .uai or .bif, to say which format it has.")
    graph = read_uai(path) if suffix == ".uai" else read_bif(path)
    if evidence is not None:
        read_evidence(evidence, graph)
    return graph
