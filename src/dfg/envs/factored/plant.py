"""A plant whose parts wear unseen. Inspect them, and renew them before they fail."""

import random
from functools import partial

from dfg.core import checks, limits
from dfg.envs.factored.bundled import Chances, State, chance
from dfg.envs.factored.fleet import Fleet
from dfg.model import FactoredModel, Variable

NEW, FAILED = 0, 3  # the first and the last level of wear
HASTENING = (1, 1.5, 2)  # of a part's rate of wear, at each level
VERDICTS = ("fine", "worn", "broken")
LOOKS = ((0.85, 0.15, 0), (0.5, 0.45, 0.05), (0.1, 0.75, 0.15), (0, 0.05, 0.95))  # at each level
COSTS = {"wait": 0, "inspect": 1, "renew": 5}


class Plant(Fleet):
    """A failed part costs 10 a step. Parts 2i and 2i + 1 are a pair, which costs 30 more.

    Attributes:
        rates: each new part's chance of wearing in a step. Seeds other than 0 draw them.
    """

    name = "plant"
    jobs = ("inspect", "renew")
    fault, fault_name = FAILED, "failed"

    def __init__(self, size: int = 4, layout_seed: int = 0) -> None:
        self.size = size = limits.UNITS.read("size", size)
        seed = checks.count("layout_seed", layout_seed, 0, 2**63)
        self.rates = tuple(_rate(i, seed) for i in range(size))
        parts = range(size)
        model = FactoredModel(
            variables={
                f"part {i}": Variable(range(FAILED + 1), start=NEW, step=partial(self._wear, i))
                for i in parts
            },
            actions=self._actions(),
            sensors={"inspection": _inspection},
            rewards=[
                lambda state, action: -COSTS[action.split()[0]],
                *(partial(_failure, 10, [i]) for i in parts),
                *(partial(_failure, 30, [i, i + 1]) for i in parts[:-1:2]),
            ],
            discount=0.95,
        )
        super().__init__(model)

    def _wear(self, i: int, state: State, action: str) -> Chances | int:
        if action == f"renew {i}":
            return NEW
        if (level := state[f"part {i}"]) == FAILED:
            return FAILED
        return chance(self.rates[i] * HASTENING[level], level + 1, level)


def _rate(i: int, seed: int) -> float:
    return random.Random(100 * seed + i).uniform(0.02, 0.1) if seed else 0.04 + 0.02 * (i % 4)


def _inspection(state: State, action: str | None) -> Chances | None:
    if action is None or not action.startswith("inspect"):
        return None
    return dict(zip(VERDICTS, LOOKS[state[f"part {action.split()[1]}"]], strict=True))


def _failure(cost: float, parts: list[int], state: State, action: str) -> float:
    return -cost if all(state[f"part {i}"] == FAILED for i in parts) else 0
