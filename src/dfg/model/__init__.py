"""A planning problem's tables: validated once, and kept in the compact form the kernels use."""

from dfg.model.compact import Shared, SparseTransition
from dfg.model.model import Model

__all__ = ["Model", "Shared", "SparseTransition"]
