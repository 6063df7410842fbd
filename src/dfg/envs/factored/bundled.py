"""What the five worlds share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from dfg.envs.world import FactoredWorld
from dfg.model import FactoredModel

State = Mapping[str, Any]
Chances = dict[Any, float]

NEGLIGIBLE = 1e-3  # the discount at which an episode is cut short


def chance(p: float, yes: Any, no: Any) -> Chances:
    return {yes: p, no: 1 - p}


class BundledWorld(FactoredWorld, ABC):
    """A discounted task. It has no last step to plan for, but playing has to stop somewhere."""

    size: int

    def __init__(self, model: FactoredModel) -> None:
        super().__init__(model)
        self.max_steps = round(math.log(NEGLIGIBLE) / math.log(model.discount))

    @abstractmethod
    def sketch(self, values: State) -> list[list[str]]:
        """The true state, as rows of letters and dots."""
