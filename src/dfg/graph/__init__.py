"""General factor graphs, stated as arrays of variables linked by slices."""

from dfg.graph.graph import Graph
from dfg.graph.hidden_markov import Smoothed, smooth
from dfg.graph.language.expressions import (
    Bernoulli,
    Categorical,
    Normal,
    lookup,
    maximum,
    run_length,
)
from dfg.graph.language.shapes import Jagged
from dfg.graph.result import Assignment, Result

__all__ = [
    "Assignment",
    "Bernoulli",
    "Categorical",
    "Graph",
    "Jagged",
    "Normal",
    "Result",
    "Smoothed",
    "lookup",
    "maximum",
    "run_length",
    "smooth",
]
