"""A factored model as the header and the arrays of an archive. See docs/files.md."""

import math
from collections.abc import Iterable
from enum import Enum
from typing import Any

import numpy as np

from dfg.core import Array, checks, limits
from dfg.graph.language.expressions import Categorical, lookup
from dfg.io.archive import Header, Shapes
from dfg.io.diagram_checks import Role, check_diagram
from dfg.model import FactoredModel, Variable
from dfg.model.dirichlet import Dirichlet
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.parts import Part
from dfg.model.factored.tables import ACTION, Holds, Table
from dfg.model.names import label

FORMAT, VERSION = "dfg-model", 4
MARK = "roots"  # a member that no flat model has
BYTES_PER_ENTRY = 60  # while a model is checked and built
MOST_AXES = 64  # NumPy's limit
MEMBERS = dict.fromkeys(("slot", "length", "target", "roots", "controls"), np.int32)
REAL_MEMBERS = dict.fromkeys(("weight", "numbers", "action_prior"), np.float64)
SETTINGS = ("max_steps", "horizon", "discount")
AGENT_SETTINGS = ("precision", "efe_terms", "fixed")  # a header may lack them
RULES = ("allowed", "terminal", "success")
GOALS = ("goal", "terminal_goal", "cautious_goal")


def check_memory(shapes: Shapes) -> None:
    limits.LOADING_BYTES.check(BYTES_PER_ENTRY * sum(map(math.prod, shapes.values())))


def stored(model: FactoredModel) -> tuple[Header, dict[str, Array]]:
    """The parts lie end to end in the arrays, in the order in which `restored` takes them."""
    scope, parts, kinds = model.scope, model.parts, MEMBERS | REAL_MEMBERS
    pieces = {name: [np.zeros(0, kind)] for name, kind in kinds.items()}
    pieces["action_prior"].append(model.action_prior)
    ties: dict[int, int] = {}

    def described(part: Part | None) -> Header | None:
        if part is None:
            return None
        description, own = _table(part) if isinstance(part, Table) else _diagram(part)
        if isinstance(part, Table) and part.holds is Holds.COUNTS:
            description["tie"] = ties.setdefault(id(part.numbers), len(ties))
        for name, array in own.items():
            pieces[name].append(array)
        return description

    header = {
        "format": FORMAT,
        "version": VERSION,
        "variables": _plain(scope.variables.listed),
        "values": [_plain(values.listed) for values in scope.values],
        "seen": scope.seen,
        "actions": _plain(scope.actions.listed),
        "sensor_names": _plain(scope.sensors.listed),
        "outcomes": [_plain(outcomes.listed) for outcomes in scope.outcomes],
        "filter_only": model.filter_only,
        "goal_name": parts.goal_name,
        **{name: _plain(getattr(model, name)) for name in SETTINGS + AGENT_SETTINGS},
        **{
            group: [*map(described, getattr(parts, group))]
            for group in ("starts", "steps", "sensors", "rewards", "preferences", "goal")
        },
        **{name: described(getattr(parts, name)) for name in RULES},
    }
    arrays = {name: np.concatenate(pieces[name], dtype=kind) for name, kind in kinds.items()}
    check_memory({name: array.shape for name, array in arrays.items()})
    return header, arrays


def _diagram(diagram: Diagram) -> tuple[Header, dict[str, Array]]:
    arrays = diagram._asdict()
    arrays["length"] = np.diff(arrays.pop("start"))
    return {"nodes": len(diagram.slot)}, arrays


def _table(table: Table) -> tuple[Header, dict[str, Array]]:
    numbers = table.numbers if table.earlier is None else table.by_step
    numbers = checks.numbers("A table of the model", numbers)
    arrays = {"numbers": numbers.ravel()}
    if ACTION in table.parents:
        arrays["controls"] = table.controls
    return {"holds": table.holds.value, "shape": numbers.shape, "parents": table.parents}, arrays


def _plain(value: Any) -> Any:
    """What JSON can hold of a value, with lists for tuples."""
    if isinstance(value, np.bool_ | np.number):
        value = value.item()
    if isinstance(value, Enum) or not isinstance(value, tuple | str | int | float | None):
        return label(value)
    return [*map(_plain, value)] if isinstance(value, tuple) else value


def _value(plain: Any) -> Any:
    return tuple(map(_value, plain)) if isinstance(plain, list) else plain


def _listed(plain: Any) -> tuple[Any, ...]:
    if not isinstance(plain, list) or not plain:
        raise ValueError("its header lacks a list of values.")
    return _value(plain)


class _PartReader:
    """Hands out a file's parts in their order, each as `FactoredModel` takes it."""

    def __init__(self, header: Header, arrays: dict[str, Array]) -> None:
        self.variables, self.actions = _listed(header["variables"]), _listed(header["actions"])
        self.sensors = _value([*header["sensor_names"]])
        self.values, self.outcomes = ([*map(_listed, header[k])] for k in ("values", "outcomes"))
        for names in (self.variables, self.actions, self.sensors):
            if len({*names}) < len(names):
                raise ValueError("its header lists a name twice.")
        self._sizes = np.array([*map(len, self.values * 2 + self.outcomes)])
        self._tied: dict[Any, Dirichlet] = {}
        self._left = {
            name: arrays[name].astype(kind, casting="equiv", copy=False)
            for name, kind in (MEMBERS | REAL_MEMBERS).items()
        }

    def take(self, name: str, count: int) -> Array:
        left = self._left[name]
        if left.ndim != 1 or not 0 <= count <= len(left):
            raise ValueError(f"{name} is shorter than its header says.")
        self._left[name] = left[count:]
        return left[:count]

    def check_empty(self) -> None:
        if names := [name for name, left in self._left.items() if left.size]:
            raise ValueError(f"{names[0]} is longer than its header says.")

    def part(self, description: Header, role: Role) -> Any:
        if "nodes" not in description:
            return self._table(description, role)
        slot, lengths = (self.take(name, description["nodes"]) for name in ("slot", "length"))
        if (lengths < 1).any():
            raise ValueError(f"{role.name} has a node without entries.")
        start = np.r_[0, lengths.cumsum(dtype=np.int64)]
        target, weight = (self.take(name, start[-1]) for name in ("target", "weight"))
        diagram = Diagram(slot, start, target, weight, self.take("roots", role.n_roots))
        check_diagram(diagram, role, self._sizes)
        return diagram

    def numbers(self, description: Header) -> Array:
        shape = [*map(int, description["shape"][:MOST_AXES])]
        return self.take("numbers", math.prod(shape)).reshape(shape)

    def _table(self, description: Header, role: Role) -> Any:
        """As a user states one, so that it is checked in the same way."""
        holds, numbers = Holds(description["holds"]), self.numbers(description)
        given = [self._parent(slot, role) for slot in description["parents"][:MOST_AXES]]
        if holds is Holds.COUNTS:
            counts = self._tied.setdefault(description.get("tie", role.name), Dirichlet(numbers))
            if not np.array_equal(counts.counts, numbers):
                raise ValueError(f"{role.name} is tied to a table with other counts.")
            return Categorical(counts, given=given)
        is_random = holds is Holds.PROBABILITIES
        return Categorical(numbers, given=given) if is_random else lookup(numbers, *given)

    def _parent(self, slot: int, role: Role) -> Any:
        if slot == ACTION:
            controls = self.take("controls", len(self.actions)).tolist()
            return dict(zip(self.actions, controls, strict=True)).get
        if slot not in role.slots:
            raise ValueError(f"{role.name} has a slot that it cannot read.")
        if slot >= 2 * (n := len(self.variables)):
            return self.sensors[slot - 2 * n]
        name = self.variables[slot % n]
        return f"next {label(name)}" if slot >= n and role.slots.start == 0 else name


def restored(header: Header, arrays: dict[str, Array]) -> FactoredModel:
    reader = _PartReader(header, arrays)
    n, n_actions, sensors = len(reader.variables), len(reader.actions), reader.sensors
    state, everything = range(n), range(2 * n + len(sensors))

    def distributions(
        group: str, what: str, axes: Iterable[Any], slots: range, n_roots: int
    ) -> list[Any]:
        return [
            reader.part(part, Role(f"{what} {name}", slots, n_roots, Holds.PROBABILITIES, len(own)))
            for part, (name, own) in zip(header[group], axes, strict=True)
        ]

    variables = [*zip(reader.variables, reader.values, strict=True)]
    outcomes = [*zip(sensors, reader.outcomes, strict=True)]
    starts = distributions("starts", "The start of", variables, range(n, 2 * n), 1)
    steps = distributions("steps", "The step of", variables, range(2 * n), n_actions)
    sensed = distributions("sensors", "Sensor", outcomes, state, n_actions + 1)
    role = Role("A reward", everything, n_actions, Holds.NUMBERS)
    rest: dict[str, Any] = {"rewards": [reader.part(term, role) for term in header["rewards"]]}
    liked = zip(sensors, header["preferences"], strict=True)
    rest["preferences"] = {name: reader.numbers(table) for name, table in liked if table}
    if header["goal_name"] in GOALS:
        role = Role("The goal", state, 1, Holds.NUMBERS, least=0)
        rest[header["goal_name"]] = [reader.part(term, role) for term in header["goal"]]
    for name in filter(header.__getitem__, RULES):
        role = Role(name, state, n_actions if name == "allowed" else 1, Holds.FLAGS, 2)
        rest[name] = reader.part(header[name], role)
    prior = reader.take("action_prior", n_actions).tolist()
    is_uniform = prior == [1 / n_actions] * n_actions  # rescaling would change its last digits
    reader.check_empty()
    stated = zip(variables, starts, steps, header["seen"], strict=True)
    # Only a table that replaces a sensor may lack the outcome None, so tables go in afterwards.
    builder = DiagramBuilder()
    stand_in = builder.finished([builder.certain(0)] * (n_actions + 1))
    named = dict(zip(sensors, sensed, strict=True))
    tables = {name: part for name, part in named.items() if not isinstance(part, Diagram)}
    model = FactoredModel(
        variables={
            name: Variable(values, start=start, step=step, seen=seen)
            for (name, values), start, step, seen in stated
        },
        actions=reader.actions if is_uniform else dict(zip(reader.actions, prior, strict=True)),
        sensors=named | dict.fromkeys(tables, stand_in),
        outcomes=dict(outcomes),
        filter_only=[sensors[checks.count("filter_only", k, 0)] for k in header["filter_only"]],
        **rest,
        **{name: header[name] for name in SETTINGS},
        **{name: _value(header[name]) for name in AGENT_SETTINGS if name in header},
    )
    return model.with_tables(sensors=tables)
