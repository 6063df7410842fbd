"""A planning problem's tables: validated once, and kept in the compact form the kernels use."""

from dfg.model.builder import build_model
from dfg.model.compact import Noiseless, Shared, SparseTransition
from dfg.model.factored import FactoredModel, Variable
from dfg.model.flat import Model
from dfg.model.names import Names
from dfg.model.pomdp import Pomdp
from dfg.model.problems import AnyModel, as_model, as_played
from dfg.model.rules import Rules

__all__ = [
    "AnyModel",
    "FactoredModel",
    "Model",
    "Names",
    "Noiseless",
    "Pomdp",
    "Rules",
    "Shared",
    "SparseTransition",
    "Variable",
    "as_model",
    "as_played",
    "build_model",
]
