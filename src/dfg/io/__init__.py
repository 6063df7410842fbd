"""Model files, and other libraries' models."""

from dfg.io.bif import read_bif
from dfg.io.graphs import read_graph
from dfg.io.model_file import load_model, save_model
from dfg.io.pomdp import read_pomdp
from dfg.io.pomdpx import read_pomdpx, write_pomdpx
from dfg.io.pymdp import from_pymdp
from dfg.io.solution_file import load_solution, save_solution
from dfg.io.uai import read_evidence, read_uai

__all__ = [
    "from_pymdp",
    "load_model",
    "load_solution",
    "read_bif",
    "read_evidence",
    "read_graph",
    "read_pomdp",
    "read_pomdpx",
    "read_uai",
    "save_model",
    "save_solution",
    "write_pomdpx",
]
