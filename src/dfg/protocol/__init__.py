"""What a backend provides: for each family, its records and its `Protocol`.

The reference backend's docstrings give each primitive's equation. Primitives are pure and
unchecked; `dfg.ops` is their checked, public face. Floats are logarithms unless said otherwise,
and a distribution lies along axis 1.
"""

from typing import Protocol

from dfg.protocol.circuits import CircuitBackend
from dfg.protocol.factored import FactoredBackend
from dfg.protocol.filtering import FilterBackend
from dfg.protocol.graphs import GraphBackend
from dfg.protocol.policy import PolicyBackend


class Backend(
    PolicyBackend, CircuitBackend, FilterBackend, FactoredBackend, GraphBackend, Protocol
):
    """A module with all the families that every backend has."""
