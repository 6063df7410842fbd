"""Machines in a ring crash more often behind a crashed one. Watch their lights, and restart."""

from functools import partial

from dfg.core import limits
from dfg.envs.factored.bundled import Chances, State, chance
from dfg.envs.factored.fleet import Fleet
from dfg.model import FactoredModel, Variable


class Ring(Fleet):
    """A running machine earns 1 a step, and a restart costs 2. A light is right 80% of the time."""

    name = "ring"
    jobs = ("restart",)
    fault = fault_name = "down"

    def __init__(self, size: int = 6) -> None:
        self.size = size = limits.UNITS.read("size", size, 2)
        machines = range(size)
        model = FactoredModel(
            variables={
                f"machine {i}": Variable(["up", "down"], start="up", step=partial(self._runs, i))
                for i in machines
            },
            actions=self._actions(),
            sensors={f"light {i}": partial(_light, i) for i in machines},
            rewards=[
                lambda state, action: 0 if action == "wait" else -2,
                *(partial(_earns, i) for i in machines),
            ],
            discount=0.95,
        )
        super().__init__(model)

    def _runs(self, i: int, state: State, action: str) -> Chances | str:
        if action == f"restart {i}":
            return "up"
        if not _is_up(state, i):
            return "down"
        return chance(0.02 if _is_up(state, (i - 1) % self.size) else 0.25, "down", "up")


def _is_up(state: State, i: int) -> bool:
    return state[f"machine {i}"] == "up"


def _light(i: int, state: State, action: str | None) -> Chances:
    return chance(0.8 if _is_up(state, i) else 0.2, "green", "red")


def _earns(i: int, state: State, action: str) -> float:
    return 1 if _is_up(state, i) else 0
