"""Reading the functions and tables that state a factored model."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from functools import cached_property, partial
from typing import Any

import numpy as np

from dfg.core import checks
from dfg.errors import InvalidInputError
from dfg.model.dirichlet import Dirichlet
from dfg.model.explorer import read_distribution, read_number, read_verdict, read_weight
from dfg.model.factored.diagram import Diagram, DiagramBuilder, renumbered
from dfg.model.factored.excuses import Excuses
from dfg.model.factored.parts import Part
from dfg.model.factored.scope import Scope, Values
from dfg.model.factored.tables import (
    ACTION,
    Entries,
    Holds,
    Probabilities,
    Table,
    read_numbers,
    read_parents,
)
from dfg.model.factored.tracing import Tracer


class Default(Enum):
    UNIFORM = "uniform"  # since None may be one of the values


@dataclass(frozen=True, eq=False)
class Variable:
    """One part of the state of a `FactoredModel`.

    Attributes:
        values: a list of hashable values, or a count.
        start: a value, or a dict or list of probabilities; uniform by default. A function of the
            first state, or a table, lets it depend on other variables.
        step: (state, action) → the next value, or a dict of probabilities; or a table. By default
            it never changes. A hidden variable's may take the next state too, and read the seen
            variables in it.
        seen: whether the agent observes it, from before the first action.
    """

    values: Any
    _: KW_ONLY
    start: Any = Default.UNIFORM
    step: Any = None
    seen: bool = False


class Statement:
    """Turns each of a model's functions and tables into a `Part`. A `Diagram` passes as it is.

    Attributes:
        excuses: told of the parts that rule calls out, as they are read.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope, self.excuses = scope, Excuses(scope)
        self._n = len(scope.variables)

    def start(self, v: int, given: Any) -> Part:
        name, values = f"The start of {self.scope.variables[v]}", self.scope.values[v]
        if given is Default.UNIFORM or (given is None and None not in values.position):
            given = np.full(len(values), 1 / len(values))
        if isinstance(given, list | Dirichlet) or (hasattr(given, "ndim") and given.ndim > 0):
            return self._table(name, given, Holds.PROBABILITIES, (), {}, 1, len(values))
        if table := self._if_table(name, given, self._first, 1, Holds.OUTCOMES, len(values)):
            return table
        if callable(given):
            tracer = Tracer(name, given, self.scope, partial(_leaf, values.of), Excuses.none)
            return tracer.diagram([(tracer.after,)])
        builder = DiagramBuilder()
        try:
            return builder.finished([_leaf(values.of, builder, given)])
        except InvalidInputError as error:
            raise InvalidInputError(f"{name} is {given!r}. {error}") from None

    def step(self, v: int, given: Any) -> Part:
        name, values = f"The step of {self.scope.variables[v]}", self.scope.values[v]
        n_actions = len(self.scope.actions)
        if given is None:
            builder = DiagramBuilder()
            return builder.finished([builder.identity(v, len(values))] * n_actions)
        part = self._if_table(name, given, self._on_a_move, n_actions, Holds.OUTCOMES, len(values))
        part = part or self._traced(name, given, 3, partial(_leaf, values.of), self.excuses.stay(v))
        for slot in part.parents if isinstance(part, Table) else part.reads():
            if slot >= self._n and (self.scope.seen[v] or not self.scope.seen[slot - self._n]):
                raise InvalidInputError(
                    f"{name} reads {self.scope.name_at(slot)}. Only a hidden variable's step may "
                    "read the next state, and only the variables that are seen."
                )
        return part

    def sensor(self, k: int, given: Any, listed: Any) -> tuple[Part, Values]:
        """Also its outcomes, which are found unless they are `listed`."""
        name, what = f"Sensor {self.scope.sensors[k]}", f"outcome of sensor {self.scope.sensors[k]}"
        outcomes, actions = None if listed is None else Values(what, listed), self.scope.actions
        size = len(outcomes) if outcomes else None
        if outcomes and isinstance(given, Diagram):
            return given, outcomes
        part = self._if_table(
            name, given, self._with_action, len(actions) + 1, Holds.OUTCOMES, size
        )
        if isinstance(part, Table):
            is_certain = part.holds is Holds.OUTCOMES
            size = size or (int(part.numbers.max()) + 1 if is_certain else part.numbers.shape[-1])
            outcomes = outcomes or Values(what, size)
            if ACTION not in part.parents:
                return part, outcomes
            outcomes = Values(what, {**outcomes.position, None: 0})
            fields = part.holds, part.numbers, part.parents, part.controls, part.sizes
            return Table(*fields, outcomes.position[None]), outcomes
        met: dict[Any, int] = {}
        find = outcomes.of if outcomes else lambda outcome: met.setdefault(outcome, len(met))
        tracer = Tracer(
            name, _function(name, given), self.scope, partial(_leaf, find), Excuses.none
        )
        diagram = tracer.diagram([(tracer.before, action) for action in (*actions.listed, None)])
        if outcomes:
            return diagram, outcomes
        outcomes = Values(what, _sorted(met))
        return renumbered(diagram, np.array([*map(outcomes.of, met)])), outcomes

    def sensor_in_place(self, k: int, given: Any) -> Part:
        """Another sensor with the same outcomes. A table may lack the one for "no reading"."""
        outcomes = self.scope.outcomes[k].listed
        lacks_blank = outcomes[-1] is None and isinstance(given, Probabilities)
        lacks_blank = lacks_blank and np.shape(getattr(given.probs, "counts", given.probs))[
            -1:
        ] != (len(outcomes),)
        part, found = self.sensor(k, given, outcomes[:-1] if lacks_blank else outcomes)
        if len(found) > len(outcomes):
            raise InvalidInputError(
                f"Sensor {self.scope.sensors[k]} has a reading before the first action, so a "
                "table that is given the action cannot replace it."
            )
        return part

    def reward(self, name: str, given: Any) -> Part:
        slots = {s: 2 * self._n + k for k, s in enumerate(self.scope.sensors.listed)}
        slots |= self._on_a_move
        part = self._if_table(name, given, slots, len(self.scope.actions), Holds.NUMBERS)
        return part or self._traced(
            name, given, 4, partial(_number, read_number), self.excuses.free
        )

    def preferences(self, k: int, given: Any) -> Table:
        name, outcomes = f"The preferences of {self.scope.sensors[k]}", self.scope.outcomes[k]
        if isinstance(given, Mapping):
            utilities = dict(zip(map(outcomes.of, given), given.values(), strict=True))
            given = [utilities.get(y, 0.0) for y in range(len(outcomes))]
        slots = {"outcome": 2 * self._n + k}
        rows = read_numbers(name, given, Holds.NUMBERS)[1]
        varies = rows.ndim == 2 and len(rows) > 0
        last = self._table(
            name, rows[-1] if varies else rows, Holds.NUMBERS, slots, slots, len(self.scope.actions)
        )
        fields = last.holds, last.numbers, last.parents, last.controls, last.sizes
        return Table(*fields, earlier=rows[:-1]) if varies else last

    def allowed(self, given: Any) -> Part:
        n_actions = len(self.scope.actions)
        part = self._if_table("allowed", given, self._with_action, n_actions, Holds.FLAGS)
        leaf = partial(_flag, read_verdict)
        return part or self._traced("allowed", given, 2, leaf, self.excuses.permit)

    def ending(self, name: str, given: Any) -> Part:
        part = self._if_table(name, given, self._variables, 1, Holds.FLAGS)
        return part or self._of_state(name, given, partial(_flag, bool))

    def goal(self, name: str, given: Any) -> Part:
        part = self._if_table(name, given, self._variables, 1, Holds.NUMBERS)
        if isinstance(part, Table) and isinstance(part.numbers, np.ndarray):
            checks.check_weights(name, part.numbers)
        return part or self._of_state(name, given, partial(_number, read_weight))

    @cached_property
    def _variables(self) -> dict[Any, int]:
        return self.scope.variables.position

    @cached_property
    def _first(self) -> dict[Any, int]:
        return {name: self._n + v for name, v in self._variables.items()}

    @cached_property
    def _with_action(self) -> dict[Any, int]:
        return {"action": ACTION} | self._variables

    @cached_property
    def _on_a_move(self) -> dict[Any, int]:
        after = {self.scope.name_at(slot): slot for slot in self._first.values()}
        return self._with_action | after | self._variables

    def _of_state(self, name: str, given: Any, leaf: Any) -> Diagram:
        tracer = Tracer(name, _function(name, given), self.scope, leaf, Excuses.none)
        return tracer.diagram([(tracer.before,)])

    def _traced(self, name: str, given: Any, most: int, leaf: Any, excuse: Any) -> Diagram:
        """A function of (state, action), and of as many as it requires of the `most` there are."""
        tracer = Tracer(name, _function(name, given), self.scope, leaf, excuse)
        if (n_required := _required(given)) > most:
            offered = ", ".join(["state", "action", "next state", "observation"][:most])
            raise InvalidInputError(
                f"{name} requires {n_required} arguments, but gets ({offered})."
            )
        rest = (tracer.after, tracer.shown)[: max(n_required - 2, 0)]
        return tracer.diagram([(tracer.before, u, *rest) for u in self.scope.actions.listed])

    def _if_table(
        self,
        name: str,
        given: Any,
        slots: Mapping[Any, int],
        n_roots: int,
        holds: Holds,
        size: int | None = None,
    ) -> Part | None:
        """None for a function. `holds` is what a lookup does here, of `size` outcomes."""
        if isinstance(given, Diagram) or callable(given):
            return given if isinstance(given, Diagram) else None
        if isinstance(given, Entries):
            return self._table(name, given.table, holds, given.inputs, slots, n_roots, size)
        if not isinstance(given, Probabilities):
            return None
        if holds in (Holds.NUMBERS, Holds.FLAGS):
            raise InvalidInputError(f"{name} is not a distribution. Give its table by dfg.lookup.")
        return self._table(
            name, given.probs, Holds.PROBABILITIES, given.given, slots, n_roots, size
        )

    def _table(
        self,
        name: str,
        numbers: Any,
        holds: Holds,
        given: Any,
        slots: Mapping[Any, int],
        n_roots: int,
        size: int | None = None,
    ) -> Table:
        holds, numbers = read_numbers(name, numbers, holds)
        parents, controls = read_parents(name, given, slots, self.scope, n_roots)
        axes = [None if slot == ACTION else self.scope.values_at(slot) for slot in parents]
        sizes = [len(axis) if axis else int(controls.max()) + 1 for axis in axes]
        shape = [*sizes]
        for i, (slot, axis, n) in enumerate(zip(parents, axes, numbers.shape, strict=False)):
            lacks_blank = slot >= 2 * self._n and axis and axis.position.get(None) == n
            if (lacks_blank and n == sizes[i] - 1) or (callable([*given][i]) and n > sizes[i]):
                shape[i] = n
        names = ["action" if slot == ACTION else self.scope.name_at(slot) for slot in parents]
        if holds in (Holds.PROBABILITIES, Holds.COUNTS):
            shape, names = [*shape, size or numbers.shape[-1]], [*names, "its values"]
        if numbers.shape != tuple(shape):
            raise InvalidInputError(
                f"{name} has shape {numbers.shape}, but needs shape {tuple(shape)}, with axes "
                f"({', '.join(names)})."
            )
        if holds is Holds.OUTCOMES and size:
            checks.indices(name, numbers, size, "a position")
        return Table(holds, numbers, parents, controls, [*map(max, sizes, shape)])


def _leaf(find: Callable[[Any], int], builder: DiagramBuilder, result: Any) -> int:
    chances: dict[int, float] = {}
    for value, chance in read_distribution("It", result).items():
        chances[find(value)] = chances.get(find(value), 0.0) + float(chance)
    return builder.leaf(chances.items())


def _number(read: Callable[[Any], float], builder: DiagramBuilder, result: Any) -> int:
    return builder.number(read(result))


def _flag(read: Callable[[Any], bool], builder: DiagramBuilder, result: Any) -> int:
    if isinstance(result, dict):
        raise ValueError("It must be true or false. For a chance, add a variable that has it.")
    return builder.certain(int(read(result)))


def _function(name: str, given: Any) -> Callable[..., Any]:
    if not callable(given):
        raise InvalidInputError(
            f"{name} must be a function, a dfg.Categorical or a dfg.lookup; got {given!r}."
        )
    return given


def _required(function: Callable[..., Any]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # it has no signature to read
        return 2
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _sorted(outcomes: Mapping[Any, int]) -> Sequence[Any]:
    """With None last. Values of several types stay in the order they were met."""
    real = [outcome for outcome in outcomes if outcome is not None]
    with suppress(TypeError):
        real = sorted(real)
    return [*real, None] if None in outcomes else real
