"""Five worlds that are stated variable by variable, and so can be too large to list."""

from dfg.envs.factored.bundled import BundledWorld
from dfg.envs.factored.fleet import Fleet
from dfg.envs.factored.hunt import Hunt
from dfg.envs.factored.lake import Lake
from dfg.envs.factored.plant import Plant
from dfg.envs.factored.ring import Ring
from dfg.envs.factored.rocks import Rocks

__all__ = ["BundledWorld", "Fleet", "Hunt", "Lake", "Plant", "Ring", "Rocks"]
