"""Choosing among equally good actions. With steps to spare, waiting is often one of them."""

from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.planning.lookahead.backups import Backups
from dfg.planning.lookahead.bounds import Stage
from dfg.planning.lookahead.scale import Scale
from dfg.protocol.lookahead import Branches


class Ties(NamedTuple):
    """Ties go to the action that is best once rewards are discounted, and then to the lowest."""

    scale: Scale
    informed: Array  # (Z, A) the discounted action values, if the state were seen
    solved: tuple[Backups, Stage] | None = None  # the discounted problem, if it was easy to solve

    def haste(self, beliefs: Array, branches: Branches) -> Array:
        if self.solved is None:
            return beliefs @ self.informed
        backups, stage = self.solved
        return backups.lower_values(stage, beliefs, branches)

    def choose(self, values: Array, haste: Array) -> Array:
        best = values.max(axis=1, keepdims=True)
        haste = np.where(values >= best - self.scale.tie(best), haste, -np.inf)
        top = haste.max(axis=1, keepdims=True)
        return (haste >= top - 1e-5 * np.abs(top)).argmax(axis=1)
