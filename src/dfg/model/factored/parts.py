"""A factored model as it was stated: a diagram for each function, and each table as it is."""

from typing import NamedTuple

from dfg.model.factored.diagram import Diagram
from dfg.model.factored.tables import Table

Part = Diagram | Table


def diagram_of(part: Part) -> Diagram:
    return part.diagram if isinstance(part, Table) else part


class Parts(NamedTuple):
    starts: tuple[Part, ...]  # they read the slots of the next state
    steps: tuple[Part, ...]
    sensors: tuple[Part, ...]  # they read the state that they see, in the first slots
    rewards: tuple[Part, ...]
    preferences: tuple[Table | None, ...]  # for each sensor
    allowed: Part | None
    terminal: Part | None
    success: Part | None
    goal_name: str | None  # the argument that it came from
    goal: tuple[Part, ...]  # weights that multiply
