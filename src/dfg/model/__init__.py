"""A planning problem's tables: validated once, and kept in the compact form the kernels use."""

from dfg.model.builder import build_model
from dfg.model.compact import Noiseless, Shared, SparseTransition
from dfg.model.flat import Model
from dfg.model.names import Names
from dfg.model.pomdp import Pomdp, as_model
from dfg.model.rules import Rules

__all__ = [
    "Model",
    "Names",
    "Noiseless",
    "Pomdp",
    "Rules",
    "Shared",
    "SparseTransition",
    "as_model",
    "build_model",
]
