"""Reading model files."""

from dfg.io.bif import read_bif
from dfg.io.graphs import read_graph
from dfg.io.uai import read_evidence, read_uai

__all__ = ["read_bif", "read_evidence", "read_graph", "read_uai"]
