"""Models with several variables, whose joint values are never listed unless that is asked for."""

from dfg.model.factored.model import FactoredModel
from dfg.model.factored.statement import Variable

__all__ = ["FactoredModel", "Variable"]
